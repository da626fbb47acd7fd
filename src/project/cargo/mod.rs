//! cargo workspaces whose build scripts compile CUDA. The scripts are read, never built or run.

mod builders;
mod cmake_crate;
mod host;
mod macros;
mod nesting;
mod profile;
mod syntax;

use std::{
    cmp::Reverse,
    env,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use builders::Builders;
use cargo_metadata::{MetadataCommand, Package};
use host::Script;
use profile::Settings;

use super::{
    flow::{Evaluation, Flag, Inquiry, Reader, Switch},
    script::{self, Effects, Expr},
};
use crate::{
    base::{files, paths, place::Place, process},
    facts::unit::{CauseKind, System},
};

pub const MANIFEST: &str = "Cargo.toml";
const METADATA_LIMIT: Duration = Duration::from_secs(30);
/// The name of the switch whose value is a profile.
const PROFILE: &str = "the profile";

pub struct Workspace<'a> {
    /// The packages that have a build script, with that script and its files.
    packages: Vec<(Package, Expr, Vec<PathBuf>)>,
    settings: Settings,
    profile: String,
    /// The folder, such as `target/debug`, that the program was built in.
    built_in: Option<PathBuf>,
    inquiry: Inquiry<'a>,
}

impl<'a> Workspace<'a> {
    /// The packages under a manifest's folder; for one source, all those of its workspace.
    pub fn open(manifest: &Path, inquiry: Inquiry<'a>) -> Result<Self> {
        let metadata = metadata(manifest)?;
        let root = paths::real(&metadata.workspace_root);
        let is_wanted = |package: &Package| {
            inquiry.source.is_some()
                || paths::real(&package.manifest_path).starts_with(manifest.parent().unwrap_or(manifest))
        };
        let mut packages = Vec::new();
        for package in metadata.packages.into_iter().filter(is_wanted) {
            if let Some(target) = package.targets.iter().find(|target| target.is_custom_build()) {
                let (script, files) = syntax::script(&paths::real(&target.src_path))?;
                packages.push((package, script, files));
            }
        }
        let built_in = inquiry.program.and_then(|program| profile::folder_of(program, &root));
        let profile = built_in.as_deref().map_or("dev".into(), profile::of_folder);
        Ok(Self { packages, settings: Settings::read(&root)?, profile, built_in, inquiry })
    }

    /// The build folders that the cmake crate made on the way to the program, the newest first.
    pub fn cmake_build_folders(&self) -> Vec<PathBuf> {
        let inside =
            |top: &PathBuf| files::glob(top, "build/*/out/build").iter().map(|name| top.join(name)).collect::<Vec<_>>();
        let mut folders: Vec<_> = self.built_in.iter().flat_map(inside).collect();
        folders.sort_by_key(|folder| Reverse(paths::modified(folder)));
        folders
    }
}

fn folder_of(package: &Package) -> PathBuf {
    paths::real(package.manifest_path.parent().unwrap_or(&package.manifest_path))
}

pub fn metadata(manifest: &Path) -> Result<cargo_metadata::Metadata> {
    let shown = paths::shown(manifest);
    let cargo = process::outside_checkout("cargo");
    let mut cargo = cargo.with_context(|| format!("{shown} is not checked: cargo is not on PATH"))?;
    cargo.args(["metadata", "--format-version=1", "--no-deps", "--offline", "--manifest-path"]).arg(manifest);
    let finished = process::capture(&mut cargo, Some(METADATA_LIMIT))?;
    // Its paths start from the root folder.
    let complaint = || finished.output.trim().replace(" --> ", " --> /").replace(" --> //", " --> /");
    ensure!(finished.status.success(), "cargo cannot read {shown}: {}", complaint());
    let json = finished.output.lines().find(|line| line.starts_with('{')).unwrap_or_default();
    MetadataCommand::parse(json).with_context(|| format!("cargo's account of {shown} cannot be read"))
}

impl Reader for Workspace<'_> {
    fn system(&self) -> System {
        System::Cargo
    }

    fn evaluate(&self, switches: &[Switch]) -> Result<Evaluation> {
        let profile = Switch::value_of(switches, PROFILE).unwrap_or(&self.profile);
        let mut evaluation = Evaluation { configuration: Some(profile.into()), ..Evaluation::default() };
        for (package, code, files) in &self.packages {
            let folder = folder_of(package);
            let mut script = Script::new(package, &folder, profile, &self.settings, switches);
            let Effects { objects, strays } = script::run(code, &mut script)?;
            evaluation.strays.extend(strays);
            let builders = Builders { script: &script, asked: self.inquiry.source };
            for mut compile in objects.iter().filter_map(|object| builders.compile(object)) {
                compile.flags.extend(self.injected_flags());
                compile.target = Some(package.name.to_string());
                // A script that asks for debug info from cargo is right, if the profile has none.
                let turned_off = script.setting("debug").at.filter(|_| !script.has_debug_info());
                evaluation
                    .switches
                    .extend(script.asks_profile.iter().flat_map(|at| other_profiles(profile, at, &turned_off)));
                evaluation.compiles.push(compile);
            }
            evaluation.cmake_calls.extend(objects.iter().filter_map(|object| cmake_crate::call(object, &script)));
            evaluation.links.push(builders::link(&objects, &folder, &files[0]));
            evaluation.switches.append(&mut script.environment.offered);
            evaluation.files.extend(files.iter().cloned());
        }
        Ok(evaluation)
    }

    fn rebuild_advice(&self) -> &'static str {
        "run `cargo clean`, then build in the dev profile"
    }
}

impl Workspace<'_> {
    /// What nvcc itself reads from the environment that cargo gives it.
    fn injected_flags(&self) -> Vec<Flag> {
        let mut flags = Vec::new();
        for name in ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"] {
            let configured = || self.settings.variable(name).map(|setting| (setting.value, setting.at));
            let (value, at) = env::var(name).ok().map(|value| (value, None)).or_else(configured).unwrap_or_default();
            flags.extend(value.split_whitespace().map(|word| Flag::new(word, at.clone())));
        }
        flags
    }
}

/// The changes of profile that a script which asks about it `at` a line might react to.
fn other_profiles(current: &str, at: &Place, debug_turned_off: &Option<Place>) -> Vec<Switch> {
    let switch = |name: &str, value: &str, at: &Place, kind, advice: &str| Switch {
        kind,
        ..Switch::option(name, value, at.clone(), advice.into())
    };
    let with_debug = debug_turned_off
        .iter()
        .map(|off| switch(host::DEBUG, "true", off, CauseKind::ProfileWithoutDebug, "set `debug = true` there"));
    let other = match current {
        "dev" => switch(PROFILE, "release", at, CauseKind::WrongConfiguration, "give -G in the dev profile instead"),
        _ => switch(PROFILE, "dev", at, CauseKind::WrongConfiguration, "build in the dev profile: `cargo build`"),
    };
    with_debug.chain([other]).collect()
}

#[cfg(test)]
mod tests;
