//! Device code without line info, which may hold a function that nothing shows.

use std::path::{Path, PathBuf};

use super::{
    evidence::{self, Evidence},
    program::Standing,
};
use crate::{
    artifact::{Artifact, Inventory, symbol},
    base::{level::DebugLevel, paths, text},
    project::{layout, model::Origin},
    source::{Outline, Side, includes},
};

/// Whether the line's function could be on the GPU in code that has no line info.
pub fn may_hide_on_device(evidence: &Evidence) -> bool {
    if evidence.records.is_empty() {
        let steps = &evidence.source.steps;
        return if steps.is_empty() { has_blind_code(evidence) } else { steps.iter().any(is_blind_step) };
    }
    !callers(evidence).is_empty()
}

fn has_blind_code(evidence: &Evidence) -> bool {
    let own = evidence.images.iter().filter(|image| image.file.is_own && image.standing != Standing::Superseded);
    own.flat_map(|image| &image.code.functions)
        .any(|function| function.level == DebugLevel::None && !function.is_builtin())
}

/// Whether a step made device code without line info. Its object is believed over its flags.
fn is_blind_step(origin: &Origin) -> bool {
    match Artifact::open(origin.step.output()).and_then(|object| Inventory::take(&object, None)) {
        Ok(inventory) if inventory.images.iter().all(|image| !image.functions.is_empty()) => inventory
            .images
            .iter()
            .any(|image| image.functions.iter().all(|function| function.level == DebugLevel::None)),
        _ => origin
            .step
            .command()
            .is_some_and(|command| command.compiles_cuda() && command.effect().device == DebugLevel::None),
    }
}

/// The sources without line info that use the line's function, and so may have inlined it.
pub fn callers(evidence: &Evidence) -> Vec<PathBuf> {
    let is_inlinable = evidence.side != Side::Kernel && evidence.is_compiled_repeatedly() && has_blind_code(evidence);
    let Some(definition) = evidence.definition.filter(|_| is_inlinable) else { return Vec::new() };
    let root = &evidence.source.program.project.root;
    let uses = |file: &Path| {
        let own = Some(definition).filter(|_| file == evidence.file());
        definition.is_called_unnamed()
            || text::read(file).is_ok_and(|text| Outline::of(&text).mentions(&definition.name, own))
    };
    let recorded = evidence.source.steps.iter().filter(|origin| is_blind_step(origin)).filter(|origin| {
        let headers =
            origin.graph.headers(origin.step).into_iter().filter(|header| header.starts_with(root)).map(paths::real);
        origin.step.sources().chain(headers).any(|file| uses(&file))
    });
    if !evidence.source.steps.is_empty() || layout::is_compiled(evidence.file()) {
        return recorded.flat_map(|origin| origin.step.sources()).collect();
    }
    let functions = evidence
        .images
        .iter()
        .filter(|image| image.standing == Standing::Chosen)
        .flat_map(|image| &image.code.functions);
    let blind: Vec<_> = functions.filter(|function| function.is_kernel && function.level == DebugLevel::None).collect();
    let defines_blind_kernel = |source: &PathBuf| {
        let definitions = Outline::of(&text::read(source).unwrap_or_default()).definitions;
        definitions.iter().any(|found| blind.iter().any(|kernel| symbol::is_named(&kernel.symbol, &found.name)))
    };
    let has_lines =
        |source: &PathBuf| evidence.images.iter().flat_map(|image| &image.code.files).any(|file| file.path == *source);
    let mut sources = unrecorded_includers(evidence);
    sources
        .retain(|source| !has_lines(source) && defines_blind_kernel(source) && (uses(source) || uses(evidence.file())));
    sources
}

/// The project's sources that are or include the file, for a program with no recorded commands.
pub fn unrecorded_includers(evidence: &Evidence) -> Vec<PathBuf> {
    let (file, project) = (evidence.file(), evidence.source.program.project);
    if layout::is_compiled(file) {
        return vec![file.into()];
    }
    let folders = evidence::likely_include_folders(file, &project.root);
    let sources = project.source_files().iter().filter(|source| layout::is_compiled(source));
    sources
        .filter(|source| includes::reachable(source, &folders).iter().any(|header| header == file))
        .cloned()
        .collect()
}
