//! cargo, with a target folder of our own.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail};
use cargo_metadata::{Message, Metadata, Package, Target};

use super::{BuildOutputs, BuildSite, Tool, cargo_origin, command};
use crate::{
    base::{files, paths, workspace},
    build::{Request, intercept::Compile, proof::Guess, request::Selection},
    project::cargo,
    sandbox::View,
};

/// Rust-CUDA's builder takes its debug level from the build script alone.
const RUST_CUDA_LINES: &str = ".debug(cuda_builder::DebugInfo::LineTables)";

/// What cargo's flags call a target.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sort {
    Bin,
    Example,
    Test,
    /// The unit tests of a library or of a program.
    UnitTests,
}

pub struct Cargo {
    metadata: Metadata,
    root: PathBuf,
    package: Package,
    target: Target,
    sort: Sort,
    profile: String,
    feature_flags: Vec<String>,
}

impl Cargo {
    /// The target that a request means in the workspace of `manifest`.
    pub fn choose(manifest: &Path, request: &Request) -> Result<Self> {
        let metadata = cargo::metadata(manifest)?;
        let root = paths::real(&metadata.workspace_root);
        let mut selection = request.selection.clone();
        let origin = request
            .program
            .as_deref()
            .and_then(|program| cargo_origin::of(program, &[metadata.target_directory.as_ref(), &root]));
        let named = match (&selection.bin, &selection.example, &selection.test, &origin) {
            (Some(name), ..) => Some((Some(Sort::Bin), name.clone())),
            (_, Some(name), ..) => Some((Some(Sort::Example), name.clone())),
            (_, _, Some(name), _) => Some((Some(Sort::Test), name.clone())),
            (.., Some(origin)) => named_by_fingerprint(&origin.target),
            _ => request.program.as_deref().map(|program| (None, paths::name(program))),
        };
        let is_release = request
            .program
            .as_ref()
            .is_some_and(|program| program.parent().is_some_and(|folder| folder.ends_with("release")));
        let mut profile = if is_release { "release".into() } else { "dev".to_owned() };
        if let Some(origin) = origin {
            selection.package.get_or_insert(origin.package);
            profile = origin.profile;
            if selection.feature_flags().is_empty() {
                (selection.features, selection.no_default_features) = (origin.features, true);
            }
        }
        let (package, target, sort) = choose_target(&metadata, manifest, &selection, named)?;
        let (package, target) = (package.clone(), target.clone());
        let profile = selection.profile.clone().unwrap_or(profile);
        Ok(Self { metadata, root, package, target, sort, profile, feature_flags: selection.feature_flags() })
    }

    /// Where the user's own cargo would put the program.
    pub fn program(&self) -> PathBuf {
        self.program_in(self.metadata.target_directory.as_ref())
    }

    fn program_in(&self, target_folder: &Path) -> PathBuf {
        let profile = match &*self.profile {
            "dev" | "test" => "debug",
            "bench" => "release",
            other => other,
        };
        let folder = match self.sort {
            Sort::Bin => "",
            Sort::Example => "examples",
            Sort::Test | Sort::UnitTests => "deps",
        };
        target_folder.join(profile).join(folder).join(&self.target.name)
    }

    fn users_of(&self, dependency: &str) -> impl Iterator<Item = &Package> {
        self.metadata
            .packages
            .iter()
            .filter(move |package| package.dependencies.iter().any(|used| used.name == dependency))
    }

    /// Settings that make Rust code debuggable in the packages that hold a breakpoint, whatever the profile.
    fn overrides(&self, site: &BuildSite) -> Vec<String> {
        let holder = |file: &PathBuf| {
            let around = self.metadata.packages.iter().filter(|package| file.starts_with(folder_of(package)));
            around.max_by_key(|package| package.manifest_path.as_str().len())
        };
        let in_rust =
            site.wanted.files.iter().filter(|file| file.extension().is_some_and(|extension| extension == "rs"));
        // Generic code is compiled in the package that uses it.
        let holders = in_rust.filter_map(holder).flat_map(|package| [package, &self.package]);
        let whole = (site.request.covers_every_file() || site.wanted.is_vague).then_some(&self.package);
        let names: BTreeSet<_> = holders.chain(whole).map(|package| package.name.to_string()).collect();
        let own = names.iter().flat_map(|name| {
            ["debug=2", "opt-level=0", "strip=false"].map(|setting| format!("package.\"{name}\".{setting}"))
        });
        let shared = ["strip=false".into()].into_iter().chain((!names.is_empty()).then(|| "lto=false".into()));
        shared.chain(own).map(|setting| format!("profile.{}.{setting}", self.profile)).collect()
    }
}

fn folder_of(package: &Package) -> PathBuf {
    paths::real(package.manifest_path.parent().unwrap_or(&package.manifest_path))
}

fn named_by_fingerprint(name: &str) -> Option<(Option<Sort>, String)> {
    let sorts = [
        ("bin-", Sort::Bin),
        ("example-", Sort::Example),
        ("test-integration-test-", Sort::Test),
        ("test-lib-", Sort::UnitTests),
        ("test-bin-", Sort::UnitTests),
    ];
    sorts.iter().find_map(|&(start, sort)| Some((Some(sort), name.strip_prefix(start)?.into())))
}

/// The one target of this name or, as `cargo run` chooses, the one program of the package at hand.
fn choose_target<'m>(
    metadata: &'m Metadata,
    manifest: &Path,
    selection: &Selection,
    named: Option<(Option<Sort>, String)>,
) -> Result<(&'m Package, &'m Target, Sort)> {
    let sort_of = |target: &Target| match () {
        () if target.is_bin() => Sort::Bin,
        () if target.is_example() => Sort::Example,
        () if target.is_test() => Sort::Test,
        () => Sort::UnitTests,
    };
    let packages =
        metadata.packages.iter().filter(|package| selection.package.as_ref().is_none_or(|name| *package.name == *name));
    let targets =
        packages.flat_map(|package| package.targets.iter().map(move |target| (package, target, sort_of(target))));
    let known: Vec<_> = targets.filter(|(_, target, _)| !target.is_custom_build() && !target.is_bench()).collect();
    let mut found = known.clone();
    let mut prefer = |wanted: &dyn Fn(&(&Package, &Target, Sort)) -> bool, or_none: bool| {
        if or_none || found.iter().any(wanted) {
            found.retain(wanted);
        }
    };
    match &named {
        Some((sort, name)) => {
            let may_be = |own: Sort| {
                sort.is_none_or(|sort| {
                    sort == own
                        || matches!(sort, Sort::Test | Sort::UnitTests) && matches!(own, Sort::Bin | Sort::UnitTests)
                })
            };
            prefer(&|(_, target, own)| target.name.replace('-', "_") == name.replace('-', "_") && may_be(*own), true);
            prefer(&|(.., own)| *own == sort.unwrap_or(Sort::Bin), false);
            prefer(&|(.., own)| *own == Sort::UnitTests, false);
        }
        None => prefer(&|(.., sort)| *sort == Sort::Bin, true),
    }
    prefer(&|(package, ..)| paths::real(&package.manifest_path) == paths::real(manifest), false);
    prefer(&|(package, target, _)| package.default_run.as_ref() == Some(&target.name), false);
    let listed = |targets: &[(&Package, &Target, Sort)]| {
        let flag = |sort| ["--bin", "--example", "--test", "--test"][sort as usize];
        targets
            .iter()
            .map(|(package, target, sort)| format!("\n  -p {} {} {}", package.name, flag(*sort), target.name))
            .collect::<String>()
    };
    match (&found[..], named) {
        (&[(package, target, own)], Some((Some(Sort::Test | Sort::UnitTests), _))) if own != Sort::Test => {
            Ok((package, target, Sort::UnitTests))
        }
        ([one], _) => Ok(*one),
        ([], _) if known.is_empty() => {
            bail!("the workspace has no package {}", selection.package.as_deref().unwrap_or("with a target"))
        }
        ([], Some((_, name))) => bail!("cargo has no such target as {name}; it has:{}", listed(&known)),
        ([], None) => bail!("cargo has no program to run; choose one of:{}", listed(&known)),
        (several, _) => bail!("cargo has several programs; choose one of:{}", listed(several)),
    }
}

impl Tool for Cargo {
    fn name(&self) -> String {
        "cargo".into()
    }

    fn folder(&self) -> &Path {
        &self.root
    }

    fn is_recorded(&self) -> bool {
        true
    }

    fn inputs(&self, _site: &BuildSite, _guess: &Guess, sources: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let manifests = self.metadata.packages.iter().map(|package| paths::real(&package.manifest_path));
        let written = sources.iter().filter(|file| !file.starts_with(&self.metadata.target_directory));
        Ok(written.cloned().chain(manifests).collect())
    }

    /// A build script has to be linked and run.
    fn can_list_compiles(&self) -> bool {
        false
    }

    fn tracks_changes(&self) -> bool {
        true
    }

    fn adapt(&self, view: &mut View) -> Result<()> {
        let scripts = self
            .users_of("cuda_builder")
            .flat_map(|package| &package.targets)
            .filter(|target| target.is_custom_build());
        for script in scripts.map(|target| paths::real(&target.src_path)) {
            let source = String::from_utf8(view.read(&script)?)?;
            if !source.contains(RUST_CUDA_LINES) {
                let mut parts: Vec<_> = source.split("CudaBuilder::new").map(String::from).collect();
                parts
                    .iter_mut()
                    .skip(1)
                    .for_each(|part| *part = part.replacen(".build()", &format!("{RUST_CUDA_LINES}.build()"), 1));
                view.write(&script, parts.join("CudaBuilder::new").as_bytes())?;
            }
        }
        Ok(())
    }

    fn ways(&self, site: &BuildSite, _guess: &Guess) -> Result<Vec<Vec<Command>>> {
        let mut cargo = command("cargo", &folder_of(&self.package))?;
        let is_test = matches!(self.sort, Sort::Test | Sort::UnitTests);
        let verb = if is_test { "test" } else { "build" };
        let is_oxide = self.users_of("cuda-device").next().is_some();
        if is_oxide {
            cargo.args(["oxide", verb, "--"]).env("CUDA_OXIDE_DEBUG", "full");
        } else {
            cargo.arg(verb);
        }
        match self.sort {
            Sort::UnitTests if !self.target.is_bin() => cargo.arg("--lib"),
            Sort::Bin | Sort::UnitTests => cargo.args(["--bin", &self.target.name]),
            Sort::Example => cargo.args(["--example", &self.target.name]),
            Sort::Test => cargo.args(["--test", &self.target.name]),
        };
        cargo.args(["--profile", &self.profile]).args(is_test.then_some("--no-run"));
        cargo.arg("--manifest-path").arg(&self.package.manifest_path);
        cargo.args(&self.feature_flags).arg("--message-format=json-render-diagnostics");
        cargo.args(self.overrides(site).iter().flat_map(|setting| ["--config", setting]));
        cargo.env("CARGO_TARGET_DIR", &site.out).env("CARGO_BUILD_BUILD_DIR", &site.out).env("RUSTC_WRAPPER", "");
        // cudaforge and bindgen_cuda would ask a GPU, which need not be here.
        if let (None, Some(gpu)) = (site.request.variables.get("CUDA_COMPUTE_CAP"), site.request.settings.gpu) {
            cargo.env("CUDA_COMPUTE_CAP", gpu.number.to_string());
        }
        Ok(vec![vec![cargo]])
    }

    /// Build scripts keep what they once made, so only an empty `OUT_DIR` has them compile again.
    fn forget(&self, compile: &Compile) {
        let run = compile.out_dir.as_deref().and_then(Path::parent).filter(|run| workspace::holds(run));
        if let Some((run, profile)) = run.and_then(|run| Some((run, run.parent()?.parent()?))) {
            fs::remove_dir_all(profile.join(".fingerprint").join(paths::name(run))).ok();
            fs::remove_dir_all(run).ok();
        }
    }

    fn outputs(&self, site: &BuildSite, output: &str) -> Result<BuildOutputs> {
        let (mut outputs, mut made) = (BuildOutputs::default(), None);
        for message in Message::parse_stream(output.as_bytes()).flatten() {
            match message {
                Message::CompilerArtifact(artifact) if artifact.target.name == self.target.name => {
                    let is_test = matches!(self.sort, Sort::Test | Sort::UnitTests);
                    made = artifact.executable.filter(|_| artifact.profile.test == is_test).map(PathBuf::from).or(made);
                }
                // As `cargo run` does, for the shared libraries that build scripts make.
                Message::BuildScriptExecuted(script) => {
                    let folders = script
                        .linked_paths
                        .iter()
                        .filter_map(|path| path.as_str().rsplit('=').next())
                        .map(PathBuf::from);
                    let own = folders.filter(|folder| folder.starts_with(&site.out) && has_shared_library(folder));
                    outputs.search_paths.extend(own.map(|folder| ("LD_LIBRARY_PATH".into(), folder)));
                }
                _ => {}
            }
        }
        let made =
            made.or(Some(self.program_in(&site.out)).filter(|file| file.is_file())).context("cargo made no program")?;
        let original = paths::real(site.wanted.program.clone().unwrap_or_else(|| self.program()));
        if matches!(self.sort, Sort::Test | Sort::UnitTests) && site.request.program.is_none() {
            outputs.folder = Some(folder_of(&self.package));
        }
        if site.request.program.is_none() {
            outputs.variables.insert("CARGO_MANIFEST_DIR".into(), folder_of(&self.package).to_string_lossy().into());
        }
        Ok(BuildOutputs { files: vec![(original.clone(), made)], program: Some(original), ..outputs })
    }

    fn limited_toolchain(&self) -> Option<String> {
        self.users_of("cuda_builder").next().map(|_| "Rust-CUDA".into())
    }
}

fn has_shared_library(folder: &Path) -> bool {
    files::entries(folder).any(|file| paths::name(&file).contains(".so"))
}
