//! Which recorded steps must run again, and why.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::Request;
use crate::{
    artifact::{Artifact, Inventory},
    base::{arch::Arch, level::DebugLevel, paths},
    device::{ImageKind, PtxPolicy},
    project::recorded::{Action, Graph, Step},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// To give it debug info.
    Debug,
    /// Its inputs or its command are newer than it, or it was never built.
    OutOfDate,
    /// It keeps its flags but for the architecture or `NDEBUG`.
    Adjust,
    /// Something that it is made from runs again.
    Follow,
}

pub struct ReplayPlan<'g> {
    pub graph: &'g Graph,
    /// Each after all that it needs.
    pub steps: Vec<(&'g Step, Purpose)>,
    /// The outputs of the steps that compile the files which were asked for, or that a hunt needs.
    pub holders: HashSet<&'g Path>,
}

impl<'g> ReplayPlan<'g> {
    /// The least that gives `holders` debug info in up-to-date `products`.
    pub fn new(graph: &'g Graph, products: &[&Path], holders: &HashSet<&'g Path>, request: &Request) -> Self {
        let (mut holders, mut steps) = (holders.clone(), Vec::new());
        if request.instruments_every_file() {
            let all = graph.replayable_steps(products.iter().copied());
            holders.extend(all.into_iter().filter(|step| step.compiles_cuda()).map(Step::output));
        }
        let (mut changed, mut changed_libraries) = (HashSet::new(), HashSet::new());
        let is_for_cpu = request.settings.cpu_runtime.is_some();
        for step in graph.replayable_steps(products.iter().copied()) {
            let takes = |files: &HashSet<&PathBuf>| step.inputs.iter().any(|input| files.contains(input));
            let purpose = if step.action == Action::Alias {
                let (follows, follows_library) = (takes(&changed), takes(&changed_libraries));
                changed.extend(step.outputs.iter().filter(|_| follows));
                changed_libraries.extend(step.outputs.iter().filter(|_| follows_library));
                continue;
            } else if step.compiles()
                && (holders.contains(step.output())
                    || is_for_cpu && step.compiles_cuda()
                    || request.covers_every_file() && !is_debuggable(step, request))
            {
                Purpose::Debug
            } else if is_out_of_date(step, graph) {
                Purpose::OutOfDate
            } else if step.compiles() && needs_adjusting(step, request) {
                Purpose::Adjust
            } else if takes(&changed)
                || is_for_cpu && step.links()
                || takes(&changed_libraries) && ignores_library_path(step)
            {
                Purpose::Follow
            } else {
                continue;
            };
            if step.links() { &mut changed_libraries } else { &mut changed }.extend(&step.outputs);
            steps.push((step, purpose));
        }
        Self { graph, steps, holders }
    }

    pub fn has(&self, purpose: Purpose) -> bool {
        self.steps.iter().any(|&(_, own)| own == purpose)
    }
}

/// Whether the user's own build would compile or link anything for `products`.
pub fn has_work(graph: &Graph, products: &[&Path]) -> bool {
    let steps = graph.replayable_steps(products.iter().copied());
    steps.iter().any(|step| step.action != Action::Alias && is_out_of_date(step, graph))
}

/// The files behind `products` that a command of the project's own must make, or make again. None is ever replayed.
pub fn stale_generated(graph: &Graph, products: &[&Path]) -> Vec<PathBuf> {
    let behind = graph.steps_behind(products.iter().copied());
    let is_custom = |file: &&PathBuf| graph.producer(file).is_some_and(|maker| maker.action == Action::Custom);
    let direct = behind.iter().filter(|step| step.command().is_some()).flat_map(|step| &step.inputs);
    let missing = direct.filter(is_custom).filter(|file| !file.exists()).cloned();
    // Headers are tied to their makers only by order, which the graph does not keep.
    let has_makers = graph.steps.iter().any(|step| step.action == Action::Custom && !step.inputs.is_empty());
    let headers: Vec<_> = behind.iter().filter(|_| has_makers).flat_map(|step| graph.headers(step)).collect();
    let headers: Vec<_> = headers.iter().map(|header| paths::resolve(Path::new("/"), header)).collect();
    let makers =
        graph.steps_behind(products.iter().copied().chain(headers.iter().filter(is_custom).map(|file| &**file)));
    let is_stale = |maker: &&&Step| {
        let Some(made) = paths::modified(maker.output()).filter(|_| maker.action == Action::Custom) else {
            return false;
        };
        maker.inputs.iter().any(|input| paths::modified(input) > Some(made))
            || has_work(graph, &Vec::from_iter(maker.inputs.iter().map(PathBuf::as_path)))
    };
    missing.chain(makers.iter().filter(is_stale).map(|maker| maker.output().into())).collect()
}

fn is_out_of_date(step: &Step, graph: &Graph) -> bool {
    let Some(made) = paths::modified(step.output()) else { return true };
    let is_newer = |file: &PathBuf| paths::modified(file) > Some(made);
    if graph.was_made_otherwise(step) {
        return true;
    }
    if step.compiles() {
        return step.inputs.iter().any(is_newer)
            || graph.headers(step).iter().any(|header| is_newer(header) || !header.exists());
    }
    // A shared library that is newer is loaded all the same.
    let is_linked_in =
        |input: &&PathBuf| input.extension().is_some_and(|extension| extension == "o" || extension == "a");
    step.inputs.iter().filter(is_linked_in).any(is_newer)
}

/// Whether a step's flags and its object agree that it already has what is asked for.
fn is_debuggable(step: &Step, request: &Request) -> bool {
    let Some(effect) = step.command().map(|command| command.effect()) else { return true };
    let has_device_level = || {
        let inventory = Artifact::open(step.output()).and_then(|object| Inventory::take(&object, request.settings.gpu));
        let level = |inventory: Inventory| {
            inventory.images.iter().flat_map(|image| &image.functions).map(|function| function.level).min()
        };
        inventory.is_ok_and(|inventory| level(inventory).is_none_or(|level| level >= request.settings.level))
    };
    effect.host == DebugLevel::Full
        && !effect.host_optimized
        && (!step.compiles_cuda() || effect.device >= request.settings.level && has_device_level())
        && !needs_adjusting(step, request)
}

/// A kernel that cannot launch may end the program before the breakpoint, so all code must fit the GPU.
fn needs_adjusting(step: &Step, request: &Request) -> bool {
    let Some(command) = step.command() else { return false };
    request.settings.asserts && command.defines("NDEBUG")
        || command.compiles_cuda()
            && request.settings.gpu.is_some_and(|gpu| lacks_code_for(step, gpu, request.settings.ptx_policy()))
}

fn lacks_code_for(step: &Step, gpu: Arch, policy: PtxPolicy) -> bool {
    let Ok(object) = Artifact::open(step.output()) else { return false };
    object.parts.iter().map(|part| &part.module).any(|module| {
        let is_lto_input =
            module.images.iter().any(|image| image.kind == ImageKind::LtoIr && image.arch.code_runs_on(gpu));
        !is_lto_input && module.image_for(gpu, policy).is_none()
    })
}

/// Whether what a step linked finds its libraries where `LD_LIBRARY_PATH` cannot lead it elsewhere.
fn ignores_library_path(step: &Step) -> bool {
    Artifact::open(step.output()).is_ok_and(|linked| super::linkage::ignores_library_path(&linked.dynamic))
}
