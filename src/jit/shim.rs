//! Putting `capture.c` between a program and NVRTC.

use std::path::Path;

use anyhow::{Context, Result};

use super::variant;
use crate::{
    artifact::{Artifact, loader::Environment},
    base::{paths, process, text},
    build,
    debugger::{ANCHOR, Hook, LaunchSpec},
    interpose::Library,
    verdict::{Program, Target},
};

/// NVRTC's functions that take a program. The variant answers those from `GetLoweredName` on.
const FUNCTIONS: [&str; 17] = [
    "CreateProgram",
    "DestroyProgram",
    "AddNameExpression",
    "CompileProgram",
    "GetProgramLogSize",
    "GetProgramLog",
    "GetLoweredName",
    "GetPTXSize",
    "GetPTX",
    "GetCUBINSize",
    "GetCUBIN",
    "GetLTOIRSize",
    "GetLTOIR",
    "GetNVVMSize",
    "GetNVVM",
    "GetOptiXIRSize",
    "GetOptiXIR",
];
/// The driver's functions that take code.
const LOADERS: [&str; 7] = [
    "cuModuleLoad",
    "cuModuleLoadData",
    "cuModuleLoadDataEx",
    "cuLibraryLoadData",
    "cuLibraryLoadFromFile",
    "cuLinkAddData_v2",
    "cuLinkAddFile_v2",
];
/// `push %rbp; mov %rsp,%rbp`, which gdb skips when it sets a breakpoint on a function.
const PROLOGUE: &str = "0xe5894855";

/// Whether a file names NVRTC's compiler, be it to link it or to look it up.
pub fn names_nvrtc(file: &Artifact) -> bool {
    memchr::memmem::find(file.bytes(), b"nvrtcCompileProgram").is_some()
}

pub fn may_use_nvrtc(program: &Program) -> bool {
    program.files.iter().any(|file| is_nvrtc(&file.artifact) || file.is_own && names_nvrtc(&file.artifact))
}

fn is_nvrtc(file: &Artifact) -> bool {
    paths::name(&file.path).starts_with("libnvrtc")
}

/// The functions of an NVRTC that is linked statically, whose calls the loader never sees.
pub fn static_functions(program: &Program) -> Vec<&'static str> {
    let own = program.files.iter().filter(|file| file.is_own && !is_nvrtc(&file.artifact));
    let defined: Vec<_> = own.flat_map(|file| file.host().functions(|symbol| symbol.starts_with("nvrtc"))).collect();
    let is_defined = |name: &&str| defined.iter().any(|(symbol, _)| symbol.strip_prefix("nvrtc") == Some(name));
    let can_divert = cfg!(target_arch = "x86_64") && is_defined(&"CreateProgram") && is_defined(&"CompileProgram");
    FUNCTIONS.into_iter().filter(|name| can_divert && is_defined(name)).collect()
}

/// Has the program captured, as the file `config` says, into the folder `run`.
pub fn install(
    spec: &mut LaunchSpec,
    statics: &[&str],
    config: &Path,
    run: &Path,
    workspace: &Path,
    dry_run: bool,
) -> Result<()> {
    let listed: String = FUNCTIONS.iter().map(|name| format!(" X({name}, slot)")).collect();
    let (mode, shared) =
        if statics.is_empty() { ("#define SHARED_NVRTC", include_str!("shared_nvrtc.c")) } else { ("", "") };
    let library = Library {
        name: "capture",
        driver_functions: &LOADERS,
        definitions: &format!("#define FUNCTIONS(X, slot){listed}\n{mode}"),
        source: &[include_str!("capture.c"), include_str!("load.c"), shared].concat(),
        flags: &[],
    };
    let environment = &mut spec.environment;
    library
        .preload(workspace, environment, dry_run)
        .context("cannot build the library that captures NVRTC's sources")?;
    let (own, variants) = (process::own_program()?, variant::folder(run));
    for (name, file) in [("CUBREAK_CAPTURER", &*own), ("CUBREAK_CAPTURE", config), ("CUBREAK_VARIANTS", &variants)] {
        environment.0.insert(name.into(), file.to_string_lossy().into());
    }
    spec.hooks.extend(statics.iter().map(|name| diversion(name, statics)));
    // Each compile starts a process, which gdb would announce.
    spec.setup.push("set print inferior-events off".into());
    Ok(())
}

/// Gives each of these lines a host function that never runs. gdb moves a breakpoint whose line has no
/// code anywhere, which would be into the file's next kernel for as long as its own is not loaded.
pub fn anchor<'a>(
    targets: impl Iterator<Item = &'a Target>,
    environment: &mut Environment,
    workspace: &Path,
    dry_run: bool,
) -> Result<()> {
    let function = |(at, target): (usize, &Target)| {
        let file = if target.file.ends_with(&target.recorded) { &target.file } else { Path::new(&target.recorded) };
        let file = text::c_string(&file.to_string_lossy());
        format!("#line {} {file}\nint {ANCHOR}{at}(void) {{ return {at}; }}\n", target.line)
    };
    let source: String = targets.enumerate().map(function).collect();
    if source.is_empty() {
        Ok(())
    } else {
        build::preload("anchors", &source, &["-g"], workspace, environment, dry_run)
    }
}

/// Turns a call of a static function into a call of its stand-in. Only registers and memory are
/// written: gdb before 14 cannot call a function on a processor with AMX.
fn diversion(name: &str, statics: &[&str]) -> Hook {
    let set = |assignment: String| format!("with language c -- set variable {assignment}");
    let distance = |from: &str, to: &str| format!("(unsigned long) ((char *) {to} - (char *) &{from})");
    let mut commands = vec![
        set(format!("$cubreak_framed = *(unsigned int *) ((char *) $pc - 4) == {PROLOGUE}")),
        set(format!(
            "$cubreak_diverts = {} <= 8 && {} > 128",
            distance(&format!("nvrtc{name}"), "$pc"),
            distance("cubreak_call", "((char **) $sp)[$cubreak_framed]")
        )),
        "if $cubreak_diverts".into(),
    ];
    let table = FUNCTIONS.iter().enumerate().filter(|(_, listed)| statics.contains(listed));
    let table = table.filter(|(_, listed)| name == "CreateProgram" || **listed == name);
    commands.extend(table.map(|(at, listed)| set(format!("((void **) &cubreak_nvrtc)[{at}] = &nvrtc{listed}"))));
    commands.extend([
        "if $cubreak_framed".into(),
        set("$rbp = *(void **) $sp".into()),
        set("$sp = (char *) $sp + 8".into()),
        "end".into(),
        set(format!("$pc = &cubreak_{name}")),
        "end".into(),
    ]);
    Hook { function: format!("nvrtc{name}"), commands }
}
