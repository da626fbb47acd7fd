//! The link above a bare `compile_commands.json`, which no build recorded. It is then replayed like any other.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use object::{Object, ObjectSymbol};

use crate::{
    artifact::{Artifact, Kind},
    base::{paths, text},
    machine::tools,
    nvcc::{CompilerCommand, Dialect},
    project::{
        model::{Build, definitions_of},
        recorded::{Action, BuildFolder, Graph, Step},
    },
};

/// Libraries that every link gets by itself.
const IMPLIED: [&str; 5] = ["libc.so", "ld-linux", "libgcc_s.", "libstdc++.", "libcudart."];

pub fn defines_main(source: &Path) -> bool {
    text::read(source).is_ok_and(|text| !definitions_of("main", &text).is_empty())
}

/// The compiles of a database, and a link of those that belong to `program`.
pub fn with_link(folder: &BuildFolder, program: &Path) -> Result<Build> {
    let mut steps = folder.graph()?.steps;
    if !steps.iter().any(|step| step.output() == program) {
        steps.push(link(&steps, program, &folder.path)?);
    }
    Ok(Build::with_graph(folder.clone(), Graph::new(&folder.path, steps)))
}

fn link(steps: &[Step], program: &Path, folder: &Path) -> Result<Step> {
    let built = Artifact::open(program).ok();
    let inside = built.as_ref().map(strong_symbols).filter(|symbols| !symbols.is_empty());
    let belongs = |step: &&Step| match (&inside, Artifact::open(step.output())) {
        (Some(inside), Ok(object)) => strong_symbols(&object).iter().all(|symbol| inside.contains(symbol)),
        _ => true,
    };
    let mut members: Vec<_> = steps.iter().filter(|step| step.compiles() && !step.links()).filter(belongs).collect();
    let has_main = |step: &Step| step.sources().any(|source| defines_main(&source));
    if members.iter().filter(|step| has_main(step)).count() > 1 {
        members
            .retain(|step| !has_main(step) || step.sources().any(|source| source.file_stem() == program.file_stem()));
    }
    let is_library = built.as_ref().is_some_and(|built| built.kind == Kind::SharedLibrary);
    let cuda = members.iter().filter_map(|step| step.command()).find(|command| command.compiles_cuda());
    ensure!(
        cuda.is_some() && (is_library || members.iter().filter(|step| has_main(step)).count() == 1),
        "compile_commands.json has no links, and which of its objects make {} cannot be told; give --build-command 'CMD'",
        paths::shown(program)
    );
    let objects: Vec<PathBuf> = members.iter().map(|step| step.output().into()).collect();
    let mut words: Vec<String> = objects.iter().map(|object| object.to_string_lossy().into()).collect();
    words.extend(["-o".into(), program.to_string_lossy().into()]);
    words.extend(is_library.then(|| "-shared".into()));
    words.extend(built.iter().flat_map(libraries_of));
    let by_nvcc = cuda.filter(|command| command.dialect == Dialect::Nvcc);
    let shared = by_nvcc
        .iter()
        .flat_map(|command| &command.arguments)
        .filter(|argument| ["-gencode", "-arch", "-code", "-ccbin"].contains(&&*argument.name));
    words.extend(shared.flat_map(|argument| argument.words.clone()));
    let nvcc = by_nvcc.map_or_else(
        || tools::nvcc().map(|nvcc| nvcc.to_string_lossy().into()),
        |command| Ok(command.program.clone()),
    )?;
    let action = Action::Compiler(CompilerCommand::new(&nvcc, Dialect::Nvcc, &words));
    Ok(Step { outputs: vec![program.into()], inputs: objects, folder: folder.into(), action, is_exact: true })
}

/// What a file defines that no other file of the same link may.
fn strong_symbols(artifact: &Artifact) -> HashSet<String> {
    let Ok(file) = object::File::parse(artifact.bytes()) else { return HashSet::new() };
    let is_object = artifact.kind == Kind::Object;
    let defined = file
        .symbols()
        .filter(|symbol| symbol.is_definition() && (!is_object || symbol.is_global() && !symbol.is_weak()));
    // nvcc names these anew in each compile.
    let names = defined
        .filter_map(|symbol| symbol.name().ok())
        .filter(|name| !name.starts_with("__fatbinwrap") && !name.starts_with("__nv_"));
    names.map(String::from).collect()
}

/// nvcc's options for the shared libraries that a program was linked with.
pub fn libraries_of(program: &Artifact) -> Vec<String> {
    let loading = crate::artifact::loader::load(program, &Default::default());
    let mut words = Vec::new();
    for name in program.dynamic.needed.iter().filter(|name| !IMPLIED.iter().any(|start| name.starts_with(start))) {
        let found = loading.libraries.iter().find(|library| library.path.ends_with(name));
        words.extend([
            "-Xlinker".into(),
            found.map_or_else(|| format!("-l:{name}"), |library| library.path.to_string_lossy().into()),
        ]);
    }
    let search = program.dynamic.runpath.as_ref().or(program.dynamic.rpath.as_ref());
    let origin =
        paths::real(&program.path).parent().map(|folder| folder.to_string_lossy().into_owned()).unwrap_or_default();
    words.extend(
        search
            .into_iter()
            .flat_map(|folders| ["-Xlinker".into(), format!("-rpath={}", folders.replace("$ORIGIN", &origin))]),
    );
    words
}
