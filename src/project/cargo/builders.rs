//! The crates through which a build script reaches nvcc, and what each passes on.

use std::{path::Path, rc::Rc};

use super::{host::Script, syntax::LENT};
use crate::{
    base::{files, paths, place::Place},
    facts::unit::{Cause, CauseKind},
    nvcc::{CompilerCommand, Dialect},
    project::{
        flow::{Compile, Flag, Link, UNKNOWN},
        script::{Call, Object, sources_among},
    },
};

const CC_COMPILES: [&str; 4] = ["compile", "try_compile", "compile_intermediates", "try_compile_intermediates"];

/// Reads the objects that one package's script made.
pub struct Builders<'a> {
    pub script: &'a Script<'a>,
    /// The source that is asked about.
    pub asked: Option<&'a Path>,
}

impl Builders<'_> {
    fn folder(&self) -> &Path {
        self.script.environment.folder
    }

    pub fn compile(&self, object: &Object) -> Option<Compile> {
        let parts: Vec<_> = object.made_by.name.split("::").collect();
        match parts[..] {
            ["cc" | "gcc", "Build", _] => self.cc(object),
            ["cudaforge", .., "KernelBuilder", _] | ["bindgen_cuda", "Builder", _] => self.kernel_builder(object),
            [.., "CudaBuilder", "new"] => self.rust_cuda(&object.made_by),
            [.., "Command", "new"] => self.command(object),
            _ => self.borrowed_builder(object),
        }
    }

    /// A builder that another crate hands out, with settings that are out of sight.
    fn borrowed_builder(&self, object: &Object) -> Option<Compile> {
        object.calls_of(&CC_COMPILES).first()?;
        let mut named = object.flags_of(&["file", "files"]);
        named.retain(|file| file.text.ends_with(".cu"));
        let flags = vec![Flag::anything(object.made_by.unknown_result())];
        let sources = sources_among(&named, self.folder(), self.asked);
        let advice = "call `.cuda(true).debug(true)` on it: cc then adds -G";
        Some(Compile::by_nvcc(sources, flags, object.made_by.at.clone(), advice))
    }

    /// cc adds `-G` by itself whenever the package has debug info.
    fn cc(&self, object: &Object) -> Option<Compile> {
        object.calls_of(&CC_COMPILES).first()?;
        let last = |name| object.calls_of(&[name]).pop().filter(|call| !call.arguments.is_empty());
        let is_cuda = last("cuda").is_some_and(|call| call.arguments[0].truth() != Ok(false));
        if !is_cuda && !object.flags_of(&["compiler"]).iter().any(names_nvcc) {
            return None;
        }
        let (mut flags, mut cause) = (Vec::new(), None);
        let chosen = last("debug");
        let debug = chosen.as_ref().map_or(Ok(self.script.has_debug_info()), |call| call.arguments[0].truth());
        let unknown = debug.clone().err().or_else(|| chosen.as_ref()?.unknown.clone());
        if debug != Ok(false) || unknown.is_some() {
            let words = if is_cuda { &["-G", "-Xcompiler", "-g"][..] } else { &["-g"] };
            flags.extend(words.iter().map(|word| Flag { unknown: unknown.clone(), ..Flag::new(word, None) }));
        } else if is_cuda {
            cause = Some(chosen.map_or_else(|| self.profile_without_debug(object), |call| self.debug_turned_off(call)));
        }
        flags.extend(object.flags_of(&["flag", "flags", "flag_if_supported", LENT]));
        let removed = object.flags_of(&["remove_flag"]);
        flags.retain(|flag| flag.at.is_none() || !removed.iter().any(|gone| gone.text == flag.text));
        let sources = sources_among(&object.flags_of(&["file", "files"]), self.folder(), self.asked);
        // cc makes relocatable device code of several files.
        flags.extend((is_cuda && sources.len() > 1).then(|| Flag::new("--device-c", None)));
        let advice =
            "call `.cuda(true)` in place of `.compiler(…)`: cc then adds -G whenever the profile has debug info";
        Some(Compile { cause, ..Compile::by_nvcc(sources, flags, object.made_by.at.clone(), advice) })
    }

    fn debug_turned_off(&self, call: Call) -> Cause {
        let remedy = Some("remove it: cc then adds -G whenever the profile has debug info".into());
        Cause { kind: CauseKind::Overwritten, at: Some(call.at), remedy, ..Cause::default() }
    }

    fn profile_without_debug(&self, object: &Object) -> Cause {
        let (profile, written) = (self.script.profile, self.script.setting("debug").at);
        let remedy = match written {
            Some(_) => "set `debug = true` there".into(),
            None => format!(
                "build without --release, or set `debug = true` under [profile.{profile}.package.{}]",
                self.script.package.name
            ),
        };
        Cause {
            kind: CauseKind::ProfileWithoutDebug,
            at: written.or_else(|| self.script.settings.header(profile)).or_else(|| Some(object.made_by.at.clone())),
            remedy: Some(remedy),
            ..Cause::default()
        }
    }

    /// cudaforge and bindgen_cuda pass on their `arg`s alone, whatever the profile.
    fn kernel_builder(&self, object: &Object) -> Option<Compile> {
        object.calls_of(&["build_ptx", "build_lib"]).first()?;
        let mut named = object.flags_of(&["source_files", "source_glob", "kernel_paths", "kernel_paths_glob"]);
        let everything_in = |folder: &str| Flag::new(&format!("{folder}/**/*.cu"), None);
        named.extend(object.flags_of(&["source_dir"]).iter().map(|folder| everything_in(&folder.text)));
        if named.is_empty() {
            named.push(everything_in("src"));
        }
        let mut sources = sources_among(&named, self.folder(), self.asked);
        for pattern in object.flags_of(&["exclude"]) {
            let excluded = files::glob(self.folder(), &format!("**/{}", pattern.text.trim_start_matches("*/")));
            sources.retain(|source| !excluded.iter().any(|name| source.ends_with(name)));
        }
        let advice = "add `.arg(\"-G\")` when the variable DEBUG is \"true\", then run `cargo clean`: this crate ignores the profile and keeps its old output";
        Some(Compile::by_nvcc(sources, object.flags_of(&["arg", "args", LENT]), object.made_by.at.clone(), advice))
    }

    /// Rust-CUDA compiles a whole crate, and has no way to describe its variables.
    fn rust_cuda(&self, call: &Call) -> Option<Compile> {
        let kernels = paths::real(self.folder().join(call.text(0)?));
        let source =
            self.asked.filter(|asked| asked.starts_with(&kernels)).map_or(kernels.join("src/lib.rs"), Path::to_owned);
        let cause = Cause {
            kind: CauseKind::ToolchainLimit,
            at: Some(call.at.clone()),
            name: Some("cuda_builder".into()),
            ..Cause::default()
        };
        let advice = "`.debug(DebugInfo::LineTables)` lets breakpoints stop, without variables";
        Some(Compile { cause: Some(cause), ..Compile::by_nvcc(vec![source], Vec::new(), call.at.clone(), advice) })
    }

    fn command(&self, object: &Object) -> Option<Compile> {
        let program = object.made_by.flags().into_iter().next()?;
        let mut flags = object.flags_of(&["arg", "args", LENT]);
        let command = CompilerCommand::of_flags(Dialect::Nvcc, &flags);
        let inputs: Vec<_> = command.all("").map(|input| input.index).collect();
        let mut named: Vec<_> =
            inputs.iter().map(|&at| flags[at].clone()).filter(|input| input.text.ends_with(".cu")).collect();
        if !names_nvcc(&program) && (named.is_empty() || !program.text.contains(UNKNOWN)) || command.has("-dlink") {
            return None;
        }
        // A compile must have a source, so with none in sight one of its unknown words is that.
        let is_compile = ["-c", "-dc", "-ptx", "-cubin", "-fatbin"].iter().any(|option| command.has(option));
        if named.is_empty() && is_compile {
            let at = inputs.into_iter().rfind(|&at| flags[at].text.ends_with(UNKNOWN))?;
            named.push(flags.remove(at));
        }
        let inside = object.flags_of(&["current_dir"]).pop().map(|folder| folder.text).unwrap_or_default();
        let sources = sources_among(&named, &self.folder().join(inside), self.asked);
        let advice =
            "pass -g -G when cargo sets DEBUG to \"true\": `if env::var(\"DEBUG\").as_deref() == Ok(\"true\") { … }`";
        Some(Compile::by_nvcc(sources, flags, object.made_by.at.clone(), advice))
    }
}

fn names_nvcc(program: &Flag) -> bool {
    let is_about_nvcc = program.unknown.as_ref().is_some_and(|unknown| unknown.about.to_lowercase().contains("nvcc"));
    paths::name(Path::new(&program.text)).starts_with("nvcc") || program.could_be_anything() && is_about_nvcc
}

/// The search paths and linker flags that a script prints for cargo.
pub fn link(objects: &[Rc<Object>], folder: &Path, script: &Path) -> Link {
    let printed =
        objects.iter().filter(|object| object.made_by.name == "println").flat_map(|line| line.made_by.flags());
    let flags =
        printed.filter(|line| line.text.contains(":rustc-link-search=") || line.text.contains(":rustc-link-arg"));
    Link { output: None, folder: folder.into(), flags: flags.collect(), at: Place::file(script) }
}
