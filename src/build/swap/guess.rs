//! The last resort for a program whose build cannot be run: guessing how one source was compiled.
//!
//! A guess is used only if it makes the very device code that the program has.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::{DeviceCompile, Module, Swap, modules};
use crate::{
    artifact::loader::Environment,
    base::{files, paths, text, workspace::Workspace},
    build::{Request, placement::Role, request::DebugBuild},
    machine::tools,
    nvcc::{CompilerCommand, Dialect},
    project::{layout, systems::BuildSystem},
    source::{includes, settings},
};

/// How many sources, and how many commands for each, are tried.
const MAX_SOURCES: usize = 8;
const MAX_GUESSES: usize = 18;
/// What changes no code that compiles without it.
const PERMISSIVE: [&str; 3] = ["--extended-lambda", "--expt-relaxed-constexpr", "-w"];

/// Swaps in the device code of the sources that hold `wanted`. `None` if no guess is proved.
pub fn make(
    program: &Path,
    files: &[(PathBuf, Role)],
    wanted: &[PathBuf],
    root: &Path,
    request: &Request,
) -> Result<Option<DebugBuild>> {
    let top = [layout::top_of(root), request.folder.clone()].into_iter().filter(|top| root.starts_with(top)).min();
    let top = top.as_deref().unwrap_or(root);
    let sources = layout::source_files(top);
    let built = files.iter().filter_map(|(file, _)| paths::modified(file)).max();
    let folders: BTreeSet<_> =
        wanted.iter().flat_map(|file| file.ancestors()).filter(|it| it.starts_with(top)).collect();
    let build_files =
        Vec::from_iter(folders.into_iter().flat_map(files::entries).filter(|it| BuildSystem::of(it).is_some()));
    if sources.iter().chain(wanted).chain(&build_files).any(|file| paths::modified(file) > built) {
        return Ok(None);
    }
    // An includer comes first, since a `.cu` file that is included is seldom compiled too.
    let includers = includes::includers(wanted, &sources);
    let mut compiled = Vec::from_iter(includers.iter().chain(wanted).filter(|file| layout::is_compiled(file)));
    // Only a project without one is taken to compile its C++ as CUDA.
    if compiled.iter().any(|file| files::is_cuda(file)) {
        compiled.retain(|file| files::is_cuda(file));
    }
    let installed = tools::include_folders();
    let with_folders =
        compiled.into_iter().map(|source| (source, includes::guessed_folders(source, &sources, &installed)));
    let holders = with_folders.filter(|(source, folders)| {
        wanted.contains(source) || includes::reachable(source, folders).iter().any(|file| wanted.contains(file))
    });

    let workspace = Workspace::open(root)?;
    let swap = Swap::new(files, &workspace, request)?;
    let modules = Module::all(swap.files.iter().map(|(file, _)| file));
    let (mut proved, mut taken) = (Vec::new(), Vec::<Module>::new());
    for (source, folders) in holders.take(MAX_SOURCES) {
        let id = modules::id_of(source, &modules);
        for compile in guesses(source, &folders, &modules)? {
            if let Ok(modules::Found::Modules(found)) = compile.find(&swap, &modules, id.as_deref())
                && found[0].has_functions()
            {
                proved.extend((!taken.iter().any(|other| other.is(&found[0]))).then_some(compile));
                taken.extend(found);
                break;
            }
        }
    }
    swap.copy_unless_declined(program, &proved)
}

/// The likeliest commands first.
fn guesses(source: &Path, folders: &[PathBuf], modules: &[Module]) -> Result<Vec<DeviceCompile>> {
    let nvcc = tools::nvcc()?.to_string_lossy().into_owned();
    let mut common = Vec::from_iter(PERMISSIVE.map(String::from));
    common.extend(folders.iter().map(|folder| format!("-I{}", folder.display())));
    common.extend(modules.iter().any(|module| module.part.module.relocatable).then(|| "-rdc=true".into()));
    common.extend(["-x".into(), "cu".into()].into_iter().filter(|_| !files::is_cuda(source)));
    common.push(source.to_string_lossy().into());

    let usual = ["", "-DNDEBUG", "--use_fast_math", "-DNDEBUG --use_fast_math", "-G", "-std=c++20"].map(String::from);
    let read = [source.into()].into_iter().chain(includes::reachable(source, folders));
    let texts = Vec::from_iter(read.filter_map(|file| text::read(&file).ok()));
    let macros = settings::open_macros(texts.iter().map(String::as_str));
    // C++ that also builds for the CPU has its device code behind a macro.
    let switch = ["CUDA", "GPU"].iter().find_map(|word| macros.iter().find(|name| name.contains(word)));
    let switch = switch.filter(|_| !files::is_cuda(source));
    let switched = switch.into_iter().flat_map(|name| usual.iter().map(move |flags| format!("-D{name} {flags}")));
    let others = usual.iter().cloned().chain(macros.iter().map(|it| format!("-D{it}")));
    let compiles = switched.chain(others).take(MAX_GUESSES).filter_map(|flags| {
        let words = Vec::from_iter(flags.split_whitespace().map(String::from).chain(common.iter().cloned()));
        let command = CompilerCommand::new(&nvcc, Dialect::Nvcc, &words);
        DeviceCompile::all(&command, source.parent()?, &Environment::default(), None)?.pop()
    });
    Ok(compiles.collect())
}
