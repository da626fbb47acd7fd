//! Why a line has no code where the debugger would look for it.

use std::collections::BTreeSet;

use super::{
    blind,
    evidence::Evidence,
    line::Ruling,
    program::{Loaded, Standing},
};
use crate::{
    artifact::{Artifact, HostCode, Inventory, symbol},
    base::{level::DebugLevel, paths, text},
    device::Function,
    facts::breakpoint::Reason,
    project::{layout, model::Origin},
    source::{Branch, LineKind, Side},
};

pub fn explain(evidence: &Evidence, device: bool) -> Ruling {
    let Some(holder) = holder(evidence) else {
        let reason = if evidence.source.steps.is_empty() { Reason::NotInProgram } else { Reason::NotLinked };
        let archives = evidence.source.steps.iter().flat_map(archives_with);
        return Ruling { details: archives.collect(), ..Ruling::misses(reason) };
    };
    let mut ruling = Ruling { artifact: Some(holder.artifact.path.clone()), ..Ruling::default() };
    ruling.details = if device { unloadable_targets(evidence, holder) } else { Vec::new() };
    ruling.reason = match evidence.outline().map(|outline| outline.kind(evidence.line())) {
        Some(None) => Reason::PastEnd,
        Some(Some(LineKind::Empty | LineKind::Directive)) => Reason::NotCode,
        _ if branches(evidence).any(Branch::is_never_taken) => Reason::Inactive,
        _ if !ruling.details.is_empty() => Reason::NoImage,
        _ if device => on_device(evidence),
        _ => on_host(evidence),
    };
    ruling
}

/// The file of the program that the source was compiled into, by any sign of it.
fn holder<'a>(evidence: &'a Evidence) -> Option<&'a Loaded<'a>> {
    let with_lines =
        evidence.records.first().map(|(image, _)| image.file).or(evidence.host.first().map(|(file, _)| *file));
    let has_kernel = || evidence.sightings.first().map(|sighting| sighting.image.file);
    let files = || evidence.source.program.files.iter().map(|file| &**file);
    let by_step = || {
        let is_linked_in = |file: &Loaded, step: &Origin| {
            file.compile_steps().iter().any(|own| own.step.output() == step.step.output()) && was_linked(step, file)
        };
        files().find(|file| evidence.source.steps.iter().any(|step| is_linked_in(file, step)))
    };
    // Names alone mislead where a build folder says that this file is not compiled, or a namesake is.
    let is_unrecorded = |file: &&Loaded| file.origin.is_none() && evidence.namesakes.is_empty();
    // A stripped program shows nothing of a file but the names of its kernels.
    let by_other_kernel = || {
        let kernels = evidence.outline()?.definitions.iter().filter(|found| found.own_side() == Side::Kernel);
        let names: Vec<_> = kernels.map(|kernel| &kernel.name).collect();
        let is_its = |function: &Function| {
            function.rows.is_empty() && names.iter().any(|name| symbol::is_named(&function.symbol, name))
        };
        let image = evidence
            .images
            .iter()
            .find(|image| is_unrecorded(&image.file) && image.code.functions.iter().any(is_its))?;
        Some(image.file)
    };
    let by_name = || {
        let includers = blind::unrecorded_includers(evidence);
        let mut sources: Vec<_> = includers.iter().map(|source| paths::name(source)).collect();
        // C++ that is compiled as CUDA leaves the name of a `.cu` file.
        let is_real =
            |name: &String| evidence.source.program.project.source_files().iter().any(|source| source.ends_with(name));
        let as_cuda = includers.iter().map(|source| paths::name(&source.with_extension("cu")));
        sources.extend(as_cuda.filter(|name| !is_real(name)));
        files().filter(is_unrecorded).find(|file| file.host().source_names().iter().any(|name| sources.contains(name)))
    };
    let may_hold = |file: &&Loaded| file.origin.is_none_or(|origin| origin.graph.embeds(evidence.file()));
    with_lines.or_else(by_step).or_else(|| has_kernel().filter(may_hold)).or_else(by_name).or_else(by_other_kernel)
}

/// Whether the linker took a step's object. It takes an archive's member only if something needs it.
fn was_linked(origin: &Origin, file: &Loaded) -> bool {
    let (Ok(object), false) = (Artifact::open(origin.step.output()), archives_with(origin).is_empty()) else {
        return true;
    };
    let symbols = |artifact: &Artifact| -> BTreeSet<String> {
        let images = Inventory::take(artifact, None).map(|inventory| inventory.images).unwrap_or_default();
        let on_device = images.into_iter().flat_map(|image| image.functions).filter(|function| function.kernel);
        on_device.map(|kernel| kernel.symbol).collect()
    };
    let (own_names, linked_names) = (HostCode::of(&object).source_names(), file.host().source_names());
    if own_names.first().is_some_and(|name| !name.is_empty()) && !linked_names.is_empty() {
        return linked_names.contains(&own_names[0]) || linked_names.contains(&"<artificial>".into());
    }
    let kernels = symbols(&object);
    kernels.is_empty() || !kernels.is_disjoint(&symbols(&file.artifact))
}

fn archives_with(origin: &Origin) -> Vec<String> {
    let users = origin.graph.steps.iter().filter(|step| step.inputs.iter().any(|input| input == origin.step.output()));
    users
        .filter(|step| step.output().extension().is_some_and(|found| found == "a"))
        .map(|step| paths::shown(step.output()))
        .collect()
}

/// The architectures that the line's code is built for, if none of them fits the GPU.
fn unloadable_targets(evidence: &Evidence, holder: &Loaded) -> Vec<String> {
    let is_its_function = |lines: &BTreeSet<u32>| {
        lines.is_empty()
            || evidence
                .definition
                .map_or(lines.contains(&evidence.line()), |found| lines.range(found.lines()).next().is_some())
    };
    let own: Vec<_> = evidence
        .sightings
        .iter()
        .filter(|sighting| is_its_function(&sighting.lines))
        .map(|sighting| sighting.image)
        .collect();
    // A function with no trace of its own shares the fate of the file that it is in.
    let with_code = || {
        evidence
            .images
            .iter()
            .filter(|image| std::ptr::eq(image.file, holder) && !image.code.functions.is_empty())
            .collect()
    };
    let images: Vec<_> = if own.is_empty() { with_code() } else { own };
    if images.iter().any(|image| image.standing == Standing::Chosen) {
        return Vec::new();
    }
    let unloadable = images
        .iter()
        .filter(|image| image.standing == Standing::Unloadable)
        .flat_map(|image| &image.part.module.images);
    unloadable
        .map(|image| (image.kind, image.arch))
        .collect::<BTreeSet<_>>()
        .into_iter()
        .map(|(kind, arch)| kind.target(arch))
        .collect()
}

fn on_device(evidence: &Evidence) -> Reason {
    let within: Vec<_> =
        evidence.running().filter(|sighting| evidence.definition.is_none_or(|found| sighting.touches(found))).collect();
    let has_lines = !evidence.records.is_empty();
    let is_blind = evidence.running().any(|sighting| sighting.lines.is_empty())
        && (!has_lines || evidence.is_compiled_repeatedly());
    if let Some(level) = within.iter().map(|sighting| sighting.function.level).max().filter(|_| has_lines) {
        return in_compiled_function(evidence, level < DebugLevel::Full, &evidence.device_lines());
    }
    // A kernel always has a symbol, but without line info any other function may be inlined unseen.
    let is_kernel = evidence.side == Side::Kernel && evidence.definition.is_some_and(|found| !found.is_made_by_macro());
    if is_blind || !is_kernel && blind::may_hide_on_device(evidence) {
        return Reason::NoDebugInfo;
    }
    let is_optimized = evidence.running().any(|sighting| sighting.function.level == DebugLevel::Lines);
    let is_used = evidence
        .definition
        .zip(evidence.outline())
        .is_some_and(|(found, outline)| outline.mentions(&found.name, Some(found)));
    if is_optimized && is_used && !is_kernel {
        return Reason::OptimizedAway;
    }
    let compiled = evidence.sightings.iter().flat_map(|sighting| &sighting.lines).chain(&evidence.dead_lines).copied();
    in_absent_function(evidence, &compiled.chain(evidence.host_lines()).collect())
}

fn on_host(evidence: &Evidence) -> Reason {
    let lines = evidence.host_lines();
    let is_optimized = evidence.host.iter().any(|(_, record)| record.optimized);
    let Some(definition) = evidence.definition.filter(|found| lines.range(found.lines()).next().is_none()) else {
        return if evidence.host.is_empty() {
            Reason::NoDebugInfo
        } else {
            in_compiled_function(evidence, is_optimized, &lines)
        };
    };
    let own = evidence.source.program.files.iter().filter(|file| file.is_own);
    let has_symbol =
        || own.clone().any(|file| !file.host().functions(|found| symbol::is_named(found, &definition.name)).is_empty());
    if evidence.host.is_empty()
        || evidence.is_compiled_repeatedly() && !layout::is_compiled(evidence.file()) && has_symbol()
    {
        Reason::NoDebugInfo
    } else if is_optimized
        && evidence.outline().is_some_and(|outline| outline.mentions(&definition.name, Some(definition)))
    {
        Reason::OptimizedAway
    } else {
        in_absent_function(evidence, &lines)
    }
}

fn in_compiled_function(evidence: &Evidence, is_optimized: bool, lines: &BTreeSet<u32>) -> Reason {
    let code = evidence.outline().map_or("", |outline| outline.code(evidence.line()));
    if code.strip_prefix("assert").is_some_and(|rest| rest.trim_start().starts_with('(')) {
        Reason::AssertDisabled
    } else if inactive_branch(evidence, lines)
        .is_some_and(|branch| !is_optimized || is_taken(evidence, branch) == Some(false))
    {
        Reason::Inactive
    } else if is_optimized && code.contains(char::is_alphanumeric) && evidence.definition.is_some() {
        Reason::OptimizedAway
    } else {
        Reason::NoInstructions
    }
}

fn in_absent_function(evidence: &Evidence, compiled: &BTreeSet<u32>) -> Reason {
    let Some(definition) = evidence.definition else { return Reason::NoInstructions };
    let was_compiled = compiled.range(definition.lines()).next().is_some();
    let around = inactive_branch(evidence, compiled).filter(|branch| branch.lines.start < definition.first_line);
    if around.is_some_and(|branch| !definition.is_template || is_taken(evidence, branch) == Some(false)) {
        Reason::Inactive
    } else if definition.is_template && !was_compiled {
        Reason::NotInstantiated
    } else {
        Reason::NeverCalled
    }
}

fn branches<'a>(evidence: &Evidence<'a>) -> impl Iterator<Item = &'a Branch> {
    let line = evidence.line();
    evidence.outline().into_iter().flat_map(move |outline| outline.branches_at(line))
}

/// The outermost conditional around the line that has no code in it and is not known to be taken.
pub fn inactive_branch<'a>(evidence: &Evidence<'a>, lines: &BTreeSet<u32>) -> Option<&'a Branch> {
    let is_empty = |branch: &&Branch| lines.range(branch.lines.clone()).next().is_none();
    branches(evidence).filter(is_empty).filter(|branch| is_taken(evidence, branch) != Some(true)).last()
}

/// Whether the recorded command settles a branch. A macro that it lacks may still come from a header.
fn is_taken(evidence: &Evidence, branch: &Branch) -> Option<bool> {
    let (name, wanted) = branch.switch.as_ref()?;
    let is_defined = name.starts_with("__CUDACC")
        || name == "__cplusplus"
        || evidence.source.steps.first()?.step.command()?.defines(name);
    let is_defined_here = || {
        evidence
            .source
            .macro_files()
            .iter()
            .any(|file| text::read(file).is_ok_and(|text| text.contains(&format!("define {name}"))))
    };
    (is_defined || !name.starts_with("__") && !is_defined_here()).then_some(is_defined == *wanted)
}
