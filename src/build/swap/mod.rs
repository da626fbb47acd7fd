//! The quickest debug copy: the user's own program, with the device code of some sources replaced.
//!
//! Only nvcc's device steps run, so no host code is compiled or linked and none can differ. A module is replaced
//! only if the user's command is seen to make it, and if the new one has every name that the host code asks for.

mod compile;
mod elf;
pub mod guess;
mod modules;
mod relink;
mod steps;
mod symbols;

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use anyhow::{Context, Result, ensure};
use compile::DebugCode;
pub use compile::DeviceCompile;
pub use elf::LinkedFile;
use modules::{Found, Module};
use rayon::prelude::*;
use relink::DeviceLink;

use super::{
    Architectures, Request, Settings, call_frames,
    cures::Cures,
    fingerprint,
    jobs::{Job, Results},
    linkage,
    placement::{Placement, Role},
    registers,
    request::DebugBuild,
};
use crate::{
    artifact::Artifact,
    base::{paths, progress::Progress, workspace::Workspace},
    facts::copy::DebugCopy,
    nvcc::Code,
    project::layout,
    verdict::{Assessment, Program},
};

/// The project's own files that a launch loads, if new device code in them would give it all that it lacks.
pub fn files_for(program: &Program, lacking: &[&Assessment], request: &Request) -> Result<Vec<(PathBuf, Role)>> {
    let is_whole_build = request.covers_every_file() || request.settings.asserts;
    let is_other_build = !request.definitions.is_empty() || request.build_command.is_some();
    let is_linked_in =
        |found: &&Assessment| found.facts.device && !found.plugins.iter().any(|file| layout::is_device_code(file));
    if is_whole_build || is_other_build || lacking.is_empty() || !lacking.iter().all(is_linked_in) {
        return Ok(Vec::new());
    }
    own_files(program, lacking)
}

/// The project's own files that a launch loads on its way to these locations.
fn own_files(program: &Program, locations: &[&Assessment]) -> Result<Vec<(PathBuf, Role)>> {
    let own_files = |program: &Program, first: Role| {
        let own = program.files.iter().enumerate().filter(|(_, file)| file.is_own);
        Vec::from_iter(
            own.map(|(at, file)| (paths::real(&file.artifact.path), if at == 0 { first } else { Role::Linked })),
        )
    };
    let mut files = own_files(program, Role::Program);
    for plugin in locations.iter().flat_map(|found| &found.plugins) {
        let loaded = own_files(&Program::load(plugin, &program.environment, program.project)?, Role::Opened);
        files.extend(Vec::from_iter(
            loaded.into_iter().filter(|(file, _)| files.iter().all(|(known, _)| known != file)),
        ));
    }
    Ok(files)
}

/// What the device code of these files is for, if one of the compiles makes none of that.
pub fn other_targets(files: &[(PathBuf, Role)], compiles: &[DeviceCompile]) -> Result<Option<Vec<Code>>> {
    let files = files.iter().map(|(file, _)| Artifact::open(file)).collect::<Result<Vec<_>>>()?;
    let targets = |modules: &[Module]| {
        let images = modules.iter().flat_map(|it| &it.part.module.images).filter(|image| image.kind.is_readable());
        let distinct = BTreeSet::from_iter(images.map(|image| (image.kind, image.arch)));
        Vec::from_iter(distinct.into_iter().map(fingerprint::code_of))
    };
    let mut modules = Module::all(&files);
    if !compiles.iter().any(|compile| compile.is_for_none_of(&targets(&modules))) {
        return Ok(None);
    }
    // A link adds an empty module, for whichever GPU it was told of.
    modules.retain(Module::has_functions);
    Ok(Some(targets(&modules)))
}

/// The swap cannot serve, and another route must.
#[derive(Debug)]
struct Declined;

impl std::fmt::Display for Declined {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the device code cannot be swapped")
    }
}

impl std::error::Error for Declined {}

pub struct Swap<'a> {
    files: Vec<(Artifact, Role)>,
    request: &'a Request,
    workspace: &'a Path,
    results: Results,
    progress: Progress,
    /// That of the user's build, where no record says: a guessed command may name other architectures.
    architecture_list: OnceLock<Option<String>>,
}

/// A compile whose code is in the program.
struct Held<'a> {
    compile: &'a DeviceCompile,
    modules: Vec<Module<'a>>,
    module_id: Option<String>,
}

/// Makes the copy of `program` in which these compiles have debug info. `None` if another route must.
pub fn make(
    program: &Path,
    files: &[(PathBuf, Role)],
    compiles: &[DeviceCompile],
    workspace: &Workspace,
    request: &Request,
) -> Result<Option<DebugBuild>> {
    Swap::new(files, workspace, request)?.copy_unless_declined(program, compiles)
}

/// Copies a program that lacks nothing but readable call frames. `None` if it has them.
pub fn repair(program: &Program, locations: &[Assessment], request: &Request) -> Result<Option<DebugBuild>> {
    let is_broken = match locations {
        [] => program.files.iter().any(|file| file.is_own && call_frames::are_broken(&file.artifact)),
        _ => locations.iter().any(|found| found.facts.broken_frames),
    };
    if !is_broken {
        return Ok(None);
    }
    let (files, workspace) = (own_files(program, &Vec::from_iter(locations))?, Workspace::open(&program.project.root)?);
    let copy = Swap::new(&files, &workspace, request)?.place(program.path(), &[], request.settings)?;
    Ok(Some(copy).filter(|copy| !copy.replaced.is_empty()))
}

impl<'a> Swap<'a> {
    fn new(files: &[(PathBuf, Role)], workspace: &'a Workspace, request: &'a Request) -> Result<Self> {
        let files = files.iter().map(|(file, role)| Ok((Artifact::open(file)?, *role))).collect::<Result<_>>()?;
        let results = Results::in_workspace(&workspace.folder);
        results.tidy();
        Ok(Self {
            files,
            request,
            workspace: &workspace.folder,
            results,
            progress: Progress::new(1),
            architecture_list: OnceLock::new(),
        })
    }

    fn copy_unless_declined(&self, program: &Path, compiles: &[DeviceCompile]) -> Result<Option<DebugBuild>> {
        match self.copy(program, compiles) {
            Err(error) if error.is::<Declined>() => Ok(None),
            made => made.map(Some),
        }
    }

    fn architecture_list(&self) -> Option<&str> {
        let read = || modules::architecture_list(&Module::all(self.files.iter().map(|(file, _)| file)));
        self.architecture_list.get_or_init(read).as_deref()
    }

    fn files_with_code(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().filter(|(file, _)| !file.parts.is_empty()).map(|(file, _)| &file.path)
    }

    fn copy(&self, program: &Path, compiles: &[DeviceCompile]) -> Result<DebugBuild> {
        // Calls need aligned frames, which only a route that always edits the PTX can give.
        let cures = Cures { avoids_inlining: true, ..self.request.settings.cures };
        let settings = Settings { cures, ..self.request.settings };
        let objects: Option<Vec<_>> = compiles.iter().map(|compile| compile.object.as_ref()).collect();
        let built = objects.unwrap_or_else(|| self.files_with_code().collect());
        let foreseen = registers::cap_for(built.into_iter().map(PathBuf::as_path), settings);

        let modules = Module::all(self.files.iter().map(|(file, _)| file));
        let first_try = Settings { register_cap: settings.register_cap.or(foreseen), ..settings };
        let held = compiles.par_iter().map(|compile| self.held(compile, &modules, first_try));
        let held: Vec<_> = held.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        let replaced: Vec<_> = held.iter().flat_map(|held| &held.modules).collect();
        let is_twice = |(at, module): (usize, &&Module)| replaced[..at].iter().any(|other| other.is(module));
        let can_replace = |module: &&Module| match module.part.module.relocatable {
            true => self.device_link(module.file).is_some(),
            false => LinkedFile::read(module.file).is_some_and(|file| file.can_replace(module.part)),
        };
        if held.is_empty() || replaced.iter().enumerate().any(is_twice) || !replaced.iter().all(can_replace) {
            return Err(Declined.into());
        }
        if self.request.dry_run {
            return self.place(program, &held, settings);
        }
        registers::within_limits(settings, foreseen, |settings| self.place(program, &held, settings))
    }

    /// `None` if the program has no code of this compile.
    fn held<'m>(
        &self,
        compile: &'m DeviceCompile,
        modules: &[Module<'m>],
        settings: Settings,
    ) -> Result<Option<Held<'m>>> {
        let is_guessed = compile.object.is_none();
        let early_id = is_guessed.then(|| modules::id_of(&compile.source, modules)).flatten();
        // A proof takes about as long as the compile that it allows. A failure of that is met again later.
        let (found, _) = rayon::join(
            || compile.find(self, modules, early_id.as_deref()),
            || is_guessed.then(|| compile.start(self, settings, early_id.as_deref())),
        );
        match found.context(Declined)? {
            Found::Modules(modules) => {
                let module_id = modules[0].symbols()?.module_ids().first().map(|&id| id.into());
                Ok(Some(Held { compile, modules, module_id: module_id.or(early_id) }))
            }
            Found::NoCode => Ok(None),
            // The linker leaves out a member of an archive that nothing uses.
            Found::Absent if !is_guessed => Ok(None),
            Found::Absent | Found::Ambiguous => Err(Declined.into()),
        }
    }

    fn device_link<'m>(&self, file: &'m Artifact) -> Option<DeviceLink<'m>> {
        let settings = self.request.settings;
        DeviceLink::of(file, settings.gpu.filter(|_| settings.architectures == Architectures::One)?)
    }

    fn place(&self, program: &Path, held: &[Held], settings: Settings) -> Result<DebugBuild> {
        let dry_run = self.request.dry_run;
        let compile = |held: &Held| match dry_run {
            true => Ok(DebugCode {
                fatbin: PathBuf::new(),
                command: Some(held.compile.shown(self, settings)?),
                level: settings.level,
            }),
            false => held.compile.debug_code(self, settings, held.module_id.as_deref()),
        };
        let codes = held.par_iter().map(compile).collect::<Result<Vec<_>>>()?;

        let (mut made, mut roles) = (Vec::new(), Vec::new());
        for (file, role) in &self.files {
            let all = held
                .iter()
                .zip(&codes)
                .flat_map(|(held, code)| held.modules.iter().map(|module| (*module, &*code.fatbin)));
            let own: Vec<_> = all.filter(|(module, _)| std::ptr::eq(module.file, file)).collect();
            if !own.is_empty() {
                let new = if dry_run { PathBuf::new() } else { self.swapped(file, own, held[0].compile)? };
                made.push((file.path.clone(), new));
                roles.push(*role);
            } else if call_frames::are_broken(file) {
                made.push((file.path.clone(), file.path.clone()));
                roles.push(*role);
            }
        }
        // A file that names the folder of a replaced library has to be told otherwise, in a copy.
        for (file, role) in self.files.iter().filter(|_| roles.contains(&Role::Linked)).collect::<Vec<_>>() {
            if linkage::ignores_library_path(&file.dynamic) && made.iter().all(|(original, _)| *original != file.path) {
                made.push((file.path.clone(), file.path.clone()));
                roles.push(*role);
            }
        }

        let sources = Vec::from_iter(held.iter().map(|held| held.compile.source.clone()));
        let identity = made.iter().map(|(original, _)| original).chain(&sources).cloned();
        let placement =
            Placement::new(self.workspace, identity.chain([format!("swap{settings:?}").into()]), self.request);
        let lesser = held.iter().zip(&codes).filter(|(_, code)| code.level != settings.level);
        let lines_only = lesser.map(|(held, _)| held.compile.source.clone()).collect();
        Ok(DebugBuild {
            sources,
            commands: codes.iter().filter_map(|code| code.command.clone()).collect(),
            facts: DebugCopy { register_cap: settings.register_cap, lines_only, ..DebugCopy::default() },
            ..placement.launching(program, &made, &roles, dry_run)?
        })
    }

    /// A copy of `file` with these modules replaced.
    fn swapped(&self, file: &Artifact, replacements: Vec<(Module, &Path)>, any: &DeviceCompile) -> Result<PathBuf> {
        let (inputs, mut replacements): (Vec<_>, Vec<_>) =
            replacements.into_iter().partition(|(module, _)| module.part.module.relocatable);
        let link = self.device_link(file).filter(|_| !inputs.is_empty());
        let linked = link.as_ref().map(|link| link.with(&inputs, any, self)).transpose()?;
        replacements.extend(link.iter().map(|link| link.output).zip(linked.as_deref()));

        let inputs = Vec::from_iter(replacements.iter().map(|(_, fatbin)| fatbin.into()).chain([file.path.clone()]));
        let job = Job { product: paths::name(&file.path), identity: format!("{inputs:?}"), inputs, ..Job::default() };
        let write = |folder: &Path| {
            for (old, fatbin) in &replacements {
                let new = Artifact::open(fatbin)?;
                let new = Module::all([&new]).first().context(Declined)?.symbols()?;
                ensure!(new.include(&old.symbols()?), Declined);
            }
            let parts = replacements.iter().map(|(module, fatbin)| Ok((module.part, fs::read(fatbin)?)));
            let parts = parts.collect::<Result<Vec<_>>>()?;
            LinkedFile::read(file).context(Declined)?.write_with(&parts, &folder.join(&job.product))
        };
        self.results.obtain(&job, || (), write)
    }
}
