//! The debug copy of a program whose build folder recorded its commands.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::{
    Request, Settings,
    jobs::Results,
    placement::{Placement, Role},
    plan::{Purpose, ReplayPlan},
    registers,
    replay::Replay,
    request::DebugBuild,
    swap::{self, DeviceCompile},
};
use crate::{
    artifact::loader::Environment,
    base::workspace::Workspace,
    facts::copy::DebugCopy,
    project::{model::Build, recorded::Step},
};

/// A file that a launch loads, and the step that makes it.
pub struct Product<'g> {
    /// Its real path, which differs from the step's output if it was installed or copied.
    pub file: PathBuf,
    pub step: &'g Step,
    pub role: Role,
}

/// Swaps in the device code of these steps, where their commands allow it.
pub fn swap(
    build: &Build,
    steps: &[&Step],
    program: &Path,
    files: &[(PathBuf, Role)],
    request: &Request,
) -> Result<Option<DebugBuild>> {
    let compiles = |step: &&Step| {
        let mut command = step.command().filter(|_| step.is_exact)?.clone();
        command.absorb_environment();
        DeviceCompile::all(&command, &step.folder, &Environment::default(), Some(step.output()))
    };
    let Some(compiles) = steps.iter().map(compiles).collect::<Option<Vec<_>>>() else { return Ok(None) };
    let compiles = Vec::from_iter(compiles.into_iter().flatten());
    swap::make(program, files, &compiles, &Workspace::open(&build.folder.path)?, request)
}

/// Runs a plan, again with a register cap if the copy needs one to link or launch.
pub fn make(
    build: &Build,
    plan: &ReplayPlan,
    products: &[Product],
    program: &Path,
    request: &Request,
) -> Result<DebugBuild> {
    let workspace = Workspace::open(&build.folder.path)?;
    Results::in_workspace(&workspace.folder).tidy();
    let attempt = |settings| make_with(settings, plan, products, program, &workspace, request);
    let needs_no_cap = request.dry_run || !plan.has(Purpose::Debug);
    if needs_no_cap {
        attempt(request.settings)
    } else {
        let debugged = plan.steps.iter().filter(|(_, purpose)| *purpose == Purpose::Debug);
        let foreseen = registers::cap_for(debugged.map(|(step, _)| step.output()), request.settings);
        registers::within_limits(request.settings, foreseen, attempt)
    }
}

fn make_with(
    settings: Settings,
    plan: &ReplayPlan,
    products: &[Product],
    program: &Path,
    workspace: &Workspace,
    request: &Request,
) -> Result<DebugBuild> {
    let (dry_run, instrumentation) = (request.dry_run, &request.instrumentation);
    let replayed: HashSet<_> = plan.steps.iter().map(|(step, _)| step.output()).collect();
    let products: Vec<_> = products.iter().filter(|product| replayed.contains(product.step.output())).collect();
    let debugged = plan.steps.iter().filter(|(_, purpose)| *purpose == Purpose::Debug);
    let sources: Vec<_> = debugged.flat_map(|(step, _)| step.sources()).collect();
    let identity =
        products.iter().map(|product| &product.file).chain(&sources).cloned().chain([format!("{settings:?}").into()]);
    let placement = Placement::new(&workspace.folder, identity, request);

    let linked = products.iter().filter(|product| product.role == Role::Linked);
    let mut library_folders: Vec<_> =
        linked.filter_map(|product| Some(placement.path_for(product.file.parent()?))).collect();
    library_folders.dedup();
    let replayed =
        Replay { plan, settings, instrumentation, workspace: &workspace.folder, library_folders, dry_run }.run()?;
    let made = |product: &&Product| (product.file.clone(), replayed.products[product.step.output()].clone());
    let made: Vec<_> = products.iter().map(made).collect();
    let roles: Vec<_> = products.iter().map(|product| product.role).collect();
    Ok(DebugBuild {
        sources,
        commands: replayed.commands,
        facts: DebugCopy {
            register_cap: settings.register_cap,
            lines_only: replayed.lines_only,
            ..DebugCopy::default()
        },
        ..placement.launching(program, &made, &roles, dry_run)?
    })
}
