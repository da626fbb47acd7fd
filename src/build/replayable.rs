//! What the commands that build folders recorded can do for a program: a swap, a replay, or neither.

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};

use super::{
    Request,
    placement::Role,
    plan::{self, Purpose, ReplayPlan},
    recorded_build::{self, Product},
    request::DebugBuild,
    tools::Generated,
};
use crate::{
    base::paths,
    facts::copy::DebugCopy,
    project::{
        layout,
        model::{Build, Origin, Project},
        recorded::{Graph, Step},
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

/// One build folder's share of a launch.
struct Share<'p> {
    build: &'p Build,
    graph: &'p Graph,
    products: Vec<Product<'p>>,
}

impl<'p> Share<'p> {
    fn outputs(&self) -> Vec<&'p Path> {
        self.products.iter().map(|product| product.step.output()).collect()
    }

    /// The steps behind the products that read one of these files.
    fn readers(&self, files: &[PathBuf]) -> Vec<&'p Step> {
        let mut steps = self.graph.steps_behind(self.outputs());
        steps.retain(|step| files.iter().any(|file| self.graph.reads(step, file)));
        steps
    }

    /// What only the folder's tool can bring up to date.
    fn backlog(&self) -> DebugCopy {
        DebugCopy {
            newer_build_file: self.build.folder.newer_build_file(self.graph),
            stale_generated: plan::stale_generated(self.graph, &self.outputs()),
            ..DebugCopy::default()
        }
    }

    fn is_out_of_date(&self) -> bool {
        plan::has_work(self.graph, &self.outputs())
    }

    /// Whether a product is older than one of its sources. Its objects may have been cleaned away.
    fn is_edited(&self) -> bool {
        self.products.iter().any(|product| {
            let (made, steps) = (paths::modified(&product.file), self.graph.steps_inside(product.step));
            let mut read = steps.into_iter().flat_map(|step| step.sources().chain(self.graph.headers(step)));
            read.any(|file| paths::modified(&file) > made)
        })
    }
}

fn is_behind(facts: &DebugCopy) -> bool {
    facts.newer_build_file.is_some() || !facts.stale_generated.is_empty()
}

pub fn attempt(
    project: &Project,
    path: &Path,
    original: Option<&Program>,
    before: &[Assessment],
    lack: &Lack,
    request: &Request,
) -> Result<Replayed> {
    let (files, mut others) = (&lack.files, shares(project, path, original, before));
    if others.is_empty() {
        return Ok(Replayed::Unrecorded);
    }
    let holding = others.iter().position(|share| !share.readers(files).is_empty());
    let share = others.remove(holding.or_else(|| others.iter().position(Share::is_edited)).unwrap_or(0));
    if let Some(stale) = others.iter().find(|other| other.is_edited()) {
        bail!(
            "{} is out of date, and a debug copy is made from one build folder, here {}; run your own build first",
            paths::shown(&stale.build.folder.path),
            paths::shown(&share.build.folder.path)
        );
    }

    let (Share { build, graph, products }, holders, facts) = (&share, share.readers(files), share.backlog());
    let plan = ReplayPlan::new(graph, &share.outputs(), &holders.iter().map(|step| step.output()).collect(), request);
    // An installed library may be older than its build.
    let is_of_build = |product: &Product| {
        let mut files = original.iter().flat_map(|program| &program.files);
        files.all(|file| file.origin.is_some() || paths::real(&file.artifact.path) != product.file)
    };
    let is_current = !lack.swappable.is_empty()
        && !is_behind(&facts)
        && !share.is_out_of_date()
        && !plan.has(Purpose::Adjust)
        && products.iter().all(is_of_build);
    let is_embedded = files.iter().any(|file| graph.embeds(file));
    if is_current && !is_embedded {
        let compiles = if holders.is_empty() { readers_elsewhere(project, graph, files) } else { holders.clone() };
        if let Some(copy) = recorded_build::swap(build, &compiles, path, &lack.swappable, request)? {
            return Ok(Replayed::Copy(copy.into()));
        }
    }

    let makes_bare_code = |step: &Step| step.command().is_some_and(|command| command.makes_bare_device_code());
    let is_hidden = is_embedded
        || lack.is_on_device && !holders.iter().any(|step| step.compiles_cuda())
        || request.covers_every_file() && graph.steps.iter().any(makes_bare_code);
    let needs_tool = is_behind(&facts) || is_hidden && lack.is_curable && build.folder.has_tool();
    // An edit since the build may have given code to a line that had none.
    if !needs_tool && (plan.steps.is_empty() || !lack.is_curable && !share.is_out_of_date()) {
        return Ok(Replayed::Nothing);
    }
    // A wrapper knows only some of nvcc's options, so where it can be, the nvcc behind it is given them.
    let is_wrapped = |step: &Step| step.command().is_some_and(|it| it.wraps_nvcc()) && build.folder.has_tool();
    if !needs_tool && plan.steps.iter().all(|(step, _)| step.is_exact && !is_wrapped(step)) {
        return Ok(Replayed::Copy(recorded_build::make(build, &plan, products, path, request)?.into()));
    }
    if !build.folder.has_tool() {
        return Ok(Replayed::Unrecorded);
    }
    // No link need depend on a file that the program reads as it runs.
    let reads_device_file = before.iter().flat_map(|found| &found.plugins).any(|file| layout::is_device_code(file));
    let links: Vec<_> = products.iter().map(|product| product.step).filter(|_| !reads_device_file).collect();
    let tool = Generated::users(&build.folder, &project.root, &links);
    Ok(Replayed::ByTool(ByTool { tool, facts, is_current }.into()))
}

/// The up-to-date compiles of `files` in other build folders, whose objects may have come in an installed archive.
fn readers_elsewhere<'p>(project: &'p Project, own: &Graph, files: &[PathBuf]) -> Vec<&'p Step> {
    let reads = |origin: &Origin| files.iter().any(|file| origin.graph.reads(origin.step, file));
    let found: Vec<_> = project.steps().filter(|origin| !std::ptr::eq(origin.graph, own)).filter(reads).collect();
    let are_current = found.iter().all(|origin| !plan::has_work(origin.graph, &[origin.step.output()]));
    found.into_iter().filter(|_| are_current).map(|origin| origin.step).collect()
}

/// The files of a launch that build folders make.
fn shares<'p>(
    project: &'p Project,
    path: &Path,
    original: Option<&Program<'p>>,
    before: &[Assessment],
) -> Vec<Share<'p>> {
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

    let mut shares = Vec::<Share>::new();
    for (file, Origin { build, graph, step }, role) in found {
        match shares.iter_mut().find(|share| std::ptr::eq(share.graph, graph)) {
            Some(share) => share.products.push(Product { file, step, role }),
            None => shares.push(Share { build, graph, products: vec![Product { file, step, role }] }),
        }
    }
    // Libraries that are not built yet, or that only a plugin needs, were not among the loaded files.
    for share in &mut shares {
        let known = HashSet::<_>::from_iter(share.outputs());
        let behind = share.graph.replayable_steps(share.outputs());
        let libraries = behind.into_iter().filter(|step| step.makes_library() && !known.contains(step.output()));
        share.products.extend(libraries.map(|step| Product { file: step.output().into(), step, role: Role::Linked }));
    }
    shares
}
