//! Whether replaying recorded commands can give a program what it lacks, and which to replay.

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::{
    Request,
    placement::Role,
    plan::{self, Plan, Purpose},
    recorded_build::{self, Product},
    request::DebugBuild,
    tools::Generated,
};
use crate::{
    base::paths,
    facts::copy::DebugCopy,
    project::{
        model::{Origin, Project},
        recorded::Step,
    },
    verdict::{Assessment, Program},
};

pub enum Replayed {
    Copy(Box<DebugBuild>),
    /// No copy is needed, or none can help.
    Nothing,
    /// No replay would be exact, so the folder's own tool must run.
    ByTool(Box<ByTool>),
    /// No build folder made the program.
    Unrecorded,
}

pub struct ByTool {
    pub tool: Generated,
    /// They say what the tool has to configure or generate.
    pub facts: DebugCopy,
    /// Whether the user's own build would have nothing to do.
    pub is_current: bool,
}

/// What the program lacks.
pub struct Lack {
    /// The source files that need debug info.
    pub files: Vec<PathBuf>,
    /// Whether one of them is known to need it in device code.
    pub is_on_device: bool,
    pub is_curable: bool,
    /// The files to swap device code in, if that would do.
    pub swappable: Vec<(PathBuf, Role)>,
}

pub fn attempt(
    project: &Project,
    path: &Path,
    original: Option<&Program>,
    before: &[Assessment],
    lack: &Lack,
    request: &Request,
) -> Result<Replayed> {
    let (origin, products) = products(project, path, original, before);
    let Some(Origin { build, graph, .. }) = origin else { return Ok(Replayed::Unrecorded) };
    let files = &lack.files;
    let outputs: Vec<_> = products.iter().map(|product| product.step.output()).collect();
    let behind = graph.steps_behind(outputs.iter().copied());
    let holders: Vec<_> = behind.iter().filter(|step| files.iter().any(|file| graph.reads(step, file))).collect();

    let makes_bare_code = |step: &Step| step.command().is_some_and(|command| command.makes_bare_device_code());
    let is_hidden = lack.is_on_device && !holders.iter().any(|step| step.compiles_cuda())
        || files.iter().any(|file| graph.embeds(file))
        || request.covers_every_file() && graph.steps.iter().any(makes_bare_code);
    let plan = Plan::new(graph, &outputs, &holders.iter().map(|step| step.output()).collect(), request);
    let facts = DebugCopy {
        newer_build_file: build.folder.newer_build_file(graph),
        stale_generated: plan::stale_generated(graph, &outputs),
        ..DebugCopy::default()
    };
    let is_behind = facts.newer_build_file.is_some() || !facts.stale_generated.is_empty();
    // An edit since the build may have given code to a line that had none.
    let is_stale = || {
        Plan::new(graph, &outputs, &HashSet::new(), &Request { all: false, ..request.clone() }).has(Purpose::OutOfDate)
    };
    let is_hidden = is_hidden && lack.is_curable && build.folder.has_tool();
    if !is_behind && !is_hidden && (plan.steps.is_empty() || !lack.is_curable && !is_stale()) {
        return Ok(Replayed::Nothing);
    }
    // An installed library may be older than its build.
    let is_of_build = |product: &Product| {
        let mut files = original.iter().flat_map(|program| &program.files);
        files.all(|file| file.origin.is_some() || paths::real(&file.artifact.path) != product.file)
    };
    let is_current = !lack.swappable.is_empty()
        && !is_behind
        && !is_stale()
        && !plan.has(Purpose::Adjust)
        && products.iter().all(is_of_build);
    if is_current
        && !is_hidden
        && let Some(copy) = recorded_build::swap(build, &plan, path, &lack.swappable, request)?
    {
        return Ok(Replayed::Copy(copy.into()));
    }
    // A wrapper knows only some of nvcc's options, so where it can be, the nvcc behind it is given them.
    let is_wrapped =
        |step: &Step| step.command().is_some_and(|command| command.wraps_nvcc()) && build.folder.has_tool();
    if !is_behind && !is_hidden && plan.steps.iter().all(|(step, _)| step.is_exact && !is_wrapped(step)) {
        return Ok(Replayed::Copy(recorded_build::make(build, &plan, &products, path, request)?.into()));
    }
    let links: Vec<_> = products.iter().map(|product| product.step).collect();
    let tool = Generated::users(&build.folder, &project.root, &links);
    Ok(if build.folder.has_tool() {
        Replayed::ByTool(ByTool { tool, facts, is_current }.into())
    } else {
        Replayed::Unrecorded
    })
}

/// The files of a launch that one build folder makes, with the first of their steps.
fn products<'p>(
    project: &'p Project,
    path: &Path,
    original: Option<&Program<'p>>,
    before: &[Assessment],
) -> (Option<Origin<'p>>, Vec<Product<'p>>) {
    let made_here = |file: &Path| project.steps().find(|origin| origin.step.output() == paths::real(file));
    let mut found = Vec::new();
    match original {
        Some(program) => {
            for (at, file) in program.files.iter().enumerate() {
                let role = if at == 0 { Role::Program } else { Role::Linked };
                let origin = file.origin.or_else(|| {
                    project
                        .namesake_of(&file.artifact.path)
                        .filter(|_| before.iter().any(|found| found.is_held_by(&file.artifact.path)))
                });
                found.extend(origin.map(|origin| (paths::real(&file.artifact.path), origin, role)));
            }
        }
        None => found.extend(made_here(path).map(|origin| (path.to_owned(), origin, Role::Program))),
    }
    let plugins: BTreeSet<_> = before.iter().flat_map(|found| &found.plugins).collect();
    found
        .extend(plugins.into_iter().filter_map(|plugin| Some((paths::real(plugin), made_here(plugin)?, Role::Opened))));
    let Some(first) = found.first().map(|&(_, origin, _)| origin) else { return (None, Vec::new()) };

    found.retain(|(_, origin, _)| std::ptr::eq(origin.graph, first.graph));
    let mut products: Vec<_> =
        found.into_iter().map(|(file, origin, role)| Product { file, step: origin.step, role }).collect();
    // Libraries that are not built yet, or that only a plugin needs, were not among the loaded files.
    let behind = first.graph.replayable_steps(products.iter().map(|product| product.step.output()).collect::<Vec<_>>());
    let others: Vec<_> = behind
        .into_iter()
        .filter(|step| step.makes_library() && !products.iter().any(|known| known.step.output() == step.output()))
        .collect();
    products.extend(others.into_iter().map(|step| Product { file: step.output().into(), step, role: Role::Linked }));
    (Some(first), products)
}
