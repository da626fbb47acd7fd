//! The debug copy of a program, made by the project's own build tool in a sandbox.
//!
//! The tool sees the user's objects, so it compiles only what is out of date or made to look so.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result};

use super::{
    Request, Settings,
    fingerprint::Fingerprint,
    incremental::Incremental,
    intercept::{Compile, Cover, InterceptConfig},
    jobs::Results,
    memory::Memory,
    placement::{Placement, Role},
    proof::{self, Candidate, Guess, MAX_TRIALS, Search, Trial},
    registers,
    request::DebugBuild,
    sites,
    swap::{self, DeviceCompile},
    tools::{BuildSite, Tool},
};
use crate::{
    artifact::{Artifact, Kind, Part},
    base::{files, paths, process, progress::Progress, text, workspace::Workspace},
    facts::copy::DebugCopy,
    nvcc::CompilerCommand,
    project::layout,
    source::{includes, settings},
};

/// What a build must give debug info to, and what is known of the program as it is.
#[derive(Default)]
pub struct Wanted {
    /// The files of the locations: real paths, or the ends of paths that are not in the project.
    pub files: Vec<PathBuf>,
    /// Whether every CUDA file must be compiled again, as when the GPU has no code in some.
    pub every_cuda_file: bool,
    /// Whether some location's file is not known.
    pub is_vague: bool,
    pub program: Option<PathBuf>,
    /// The files that hold the locations now.
    pub holders: Vec<PathBuf>,
    /// The libraries that the program opens itself.
    pub plugins: Vec<PathBuf>,
}

impl Wanted {
    pub fn cover(&self, request: &Request) -> Cover {
        match (request.covers_every_file(), self.is_vague || request.settings.cpu_runtime.is_some()) {
            (true, _) => Cover::EveryFile,
            (false, true) => Cover::EveryCudaFile,
            (false, false) => Cover::Named,
        }
    }
}

struct Driven<'a> {
    tool: &'a dyn Tool,
    site: BuildSite<'a>,
    /// The project's sources and headers.
    sources: Vec<PathBuf>,
    /// The user's files that the build replaces, and that a guess must reproduce.
    originals: Vec<PathBuf>,
    /// What has changed since the user built those.
    edited: Vec<PathBuf>,
}

/// Makes the copy, and says what to remember of how. Unless `is_needed`, only if the user's own build is out of date.
pub fn make(
    tool: &dyn Tool,
    wanted: &Wanted,
    swappable: &[(PathBuf, Role)],
    memory: Option<Memory>,
    is_needed: bool,
    request: &Request,
) -> Result<Option<(DebugBuild, Option<Memory>)>> {
    let workspace = Workspace::open(tool.folder())?;
    let site = BuildSite::new(&workspace, &tool.name(), wanted, request);
    let (sources, originals) = (tool.sources(), tool.originals(wanted));
    let mut driven = Driven { tool, site, sources, originals, edited: Vec::new() };
    let remembered = memory.as_ref().map(|memory| memory.guess.clone());
    let is_given = !request.definitions.is_empty() || request.build_command.is_some();
    let given = is_given.then(|| Guess { definitions: request.definitions.clone(), ..Guess::default() });
    let guess = given.or(remembered).unwrap_or_else(|| tool.first_guess(wanted));
    if let Some(built) = driven.built() {
        let inputs = tool.inputs(&driven.site, &guess, &driven.sources)?.into_iter().chain(wanted.files.clone());
        driven.edited = inputs.filter(|file| paths::modified(file) > Some(built)).collect();
    }
    if !is_needed && driven.edited.is_empty() {
        return Ok(None);
    }
    if request.dry_run {
        return driven.dry_run(&guess).map(|build| Some((build, None)));
    }
    // Settings that the user gave may be meant to make another program than the one they have.
    let was_given = memory.as_ref().is_some_and(|memory| memory.proved.is_none());
    if !swappable.is_empty()
        && driven.edited.is_empty()
        && !was_given
        && tool.can_list_compiles()
        && let Some((build, guess)) = driven.swap_by_search(swappable, &guess, &workspace)?
    {
        let known = memory.filter(|memory| memory.built == driven.built() && memory.guess == guess);
        let fresh = || Memory { guess, proved: Some(BTreeSet::new()), built: driven.built(), ..Memory::default() };
        let mut memory = known.unwrap_or_else(fresh);
        memory.proved_on_device.extend(build.sources.iter().cloned());
        return Ok(Some((build, Some(memory).filter(|_| !tool.is_recorded()))));
    }
    Results::in_workspace(&workspace.folder).tidy();
    let memory = match memory {
        _ if tool.is_recorded() => None,
        _ if is_given => Some(Memory {
            command: tool.command_line(),
            guess: guess.clone(),
            built: driven.built(),
            ..Memory::default()
        }),
        _ if driven.originals.is_empty() => memory,
        memory => Some(driven.prove(memory)?),
    };
    let guess = memory.as_ref().map_or(guess, |memory| memory.guess.clone());
    // The user's objects may be from a build with other settings than those that were given, or found.
    let reuses_objects = memory.as_ref().is_none_or(|memory| memory.proved.is_some() && !memory.host_differs);
    let build = driven.incremental(&guess, reuses_objects);
    // Starting with the last cap spares the build that showed the need for it.
    let known_cap = build.last_cap(&driven.config(request.settings, &guess, false));
    let settings = Settings { register_cap: request.settings.register_cap.or(known_cap), ..request.settings };
    let made = registers::within_limits(settings, None, |settings| driven.place(&build, settings))?;
    Ok(Some((made, memory)))
}

impl Driven<'_> {
    /// When the user last built the program.
    fn built(&self) -> Option<SystemTime> {
        self.originals.iter().filter_map(|file| paths::modified(file)).max()
    }

    fn with_includers(&self, files: &[PathBuf]) -> BTreeSet<PathBuf> {
        files.iter().cloned().chain(includes::includers(files, &self.sources)).collect()
    }

    fn config(&self, settings: Settings, guess: &Guess, is_trial: bool) -> InterceptConfig {
        let BuildSite { wanted, request, .. } = &self.site;
        let has_no_line_info = |file: &PathBuf| {
            let is_bare = |part: &Part| part.module.images.iter().all(|image| image.identifier.is_empty());
            Artifact::open(file).is_ok_and(|built| built.kind != Kind::DeviceCode && built.parts.iter().all(is_bare))
        };
        InterceptConfig {
            settings: Some(settings).filter(|_| !is_trial),
            flags: guess.flags.clone(),
            had_no_device_debug: !self.originals.is_empty() && self.originals.iter().all(has_no_line_info),
            instrumentation: if is_trial { Default::default() } else { request.instrumentation.clone() },
            cover: wanted.cover(request),
            files: Vec::from_iter(self.with_includers(&wanted.files)),
            project: layout::top_of(self.tool.folder()),
            site: self.site.folder.clone(),
            at_run_time: false,
            only_lists: false,
        }
    }

    fn incremental<'s>(&'s self, guess: &'s Guess, reuses_objects: bool) -> Incremental<'s> {
        let Self { tool, site, sources, edited, .. } = self;
        Incremental { tool: *tool, site, guess, sources, edited, reuses_objects }
    }

    /// Swaps with this guess, or else with one more of the project's switches. Each costs one device compile at most,
    /// where a trial may cost a whole build.
    fn swap_by_search(
        &self,
        files: &[(PathBuf, Role)],
        guess: &Guess,
        workspace: &Workspace,
    ) -> Result<Option<(DebugBuild, Guess)>> {
        let switches = std::iter::once_with(|| self.tool.switches(self.site.wanted, guess).definitions).flatten();
        let others = switches.take(MAX_TRIALS).map(|definition| guess.with(&Guess::of_definition(definition)));
        let BuildSite { wanted, request, .. } = self.site;
        for mut guess in std::iter::once(guess.clone()).chain(others) {
            let Some(mut compiles) = self.list_compiles(&guess, workspace)? else { continue };
            // Architectures are the setting that is most often overridden, and the program states them.
            if !self.tool.is_recorded()
                && let Some(targets) = swap::other_targets(files, &compiles)?
            {
                guess.flags.extend(proof::architecture_flags(&targets));
                compiles = self.list_compiles(&guess, workspace)?.unwrap_or_default();
            }
            let program = wanted.program.as_deref().unwrap_or(Path::new(""));
            if let Some(build) = swap::make(program, files, &compiles, workspace, request)? {
                return Ok(Some((build, guess)));
            }
        }
        Ok(None)
    }

    /// Has the tool list its compiles of the wanted files. `None` if it fails, or one has no device half of its own.
    fn list_compiles(&self, guess: &Guess, workspace: &Workspace) -> Result<Option<Vec<DeviceCompile>>> {
        let BuildSite { wanted, request, .. } = self.site;
        let site = BuildSite::new(workspace, &format!("{}-listing", self.tool.name()), wanted, request);
        let config = self.config(request.settings, guess, true);
        let config = InterceptConfig { site: site.folder.clone(), only_lists: true, ..config };
        if (Incremental { site: &site, ..self.incremental(guess, true) }).run(&config)?.is_err() {
            return Ok(None);
        }
        let mut compiles = Vec::new();
        for (_, logged) in config.logged().into_iter().filter(|(_, logged)| logged.is_debugged && logged.is_cuda) {
            let command = shlex::split(&logged.command).and_then(|words| CompilerCommand::parse(&words));
            let object = Some(&*logged.output).filter(|object| self.tool.is_recorded() && object.is_file());
            let own = command.and_then(|it| DeviceCompile::all(&it, &logged.folder, &logged.environment, object));
            let Some(own) = own else { return Ok(None) };
            let is_alone = own.len() == 1;
            let is_wanted = |compile: &DeviceCompile| {
                let read = includes::reachable(&compile.source, &compile.include_folders());
                config.covers(&Compile { sources: vec![compile.source.clone()], read, ..Compile::default() })
            };
            compiles.extend(own.into_iter().filter(|compile| is_alone || is_wanted(compile)));
        }
        compiles.sort_by(|one, other| one.source.cmp(&other.source));
        Ok(Some(compiles))
    }

    fn prove(&self, memory: Option<Memory>) -> Result<Memory> {
        let mut compiled = self.with_includers(&[&self.site.wanted.files[..], &self.edited].concat());
        compiled.retain(|file| layout::is_compiled(file));
        // The user's last build may have had other settings than the one before.
        let (memory, former) = match memory {
            Some(memory) if memory.built != self.built() => (None, Some(memory.guess)),
            memory => (memory, None),
        };
        let is_known = |memory: &&Memory| memory.proved.as_ref().is_none_or(|proved| proved.is_superset(&compiled));
        if let Some(memory) = memory.as_ref().filter(is_known) {
            return Ok(memory.clone());
        }
        let start =
            memory.as_ref().map_or_else(|| self.tool.first_guess(self.site.wanted), |memory| memory.guess.clone());
        let mut with_kernels = compiled.iter().filter(|file| files::is_cuda(file));
        let first = Fingerprint::of(&self.originals[0])?;
        let commands = self.tool.ways(&self.site, &start)?.into_iter().next().unwrap_or_default();
        let search = Search {
            program: paths::shown(&self.originals[0]),
            command: commands.last().map(|command| self.site.abridged(command)).unwrap_or_default(),
            is_edited: !self.edited.is_empty(),
            is_device_proved: memory
                .as_ref()
                .is_some_and(|it| with_kernels.all(|file| it.proved_on_device.contains(file))),
            former: former.filter(|former| *former != start),
            targets: first.targets().collect(),
            candidates: &|guess| self.candidates(guess, &compiled),
            trial: &|guess| self.trial(guess),
        };
        let (guess, is_exact) = search.from(start)?;
        let mut memory = memory.filter(|memory| memory.guess == guess).unwrap_or_default();
        memory.proved.get_or_insert_default().extend(compiled);
        memory.host_differs |= !is_exact && self.edited.is_empty();
        Ok(Memory { command: self.tool.command_line(), guess, built: self.built(), ..memory })
    }

    fn trial(&self, guess: &Guess) -> Result<Trial> {
        let with = if *guess == Guess::default() { String::new() } else { format!(" with {guess}") };
        Progress::new(1).say(&format!("Checking that a build{with} gives your {}", paths::shown(&self.originals[0])));
        let config = self.config(self.site.request.settings, guess, true);
        let (products, failure) = match self.incremental(guess, true).run(&config)? {
            Ok((outputs, _)) => (outputs.files, None),
            Err(failure) => (Vec::new(), Some(failure)),
        };
        let products = Vec::from_iter(products.into_iter().filter(|(original, _)| self.originals.contains(original)));
        let outputs = config.logged().into_iter().map(|(_, compile)| compile.output);
        let objects = Vec::from_iter(outputs.map(|object| (object.clone(), self.site.layer.place_of(&object))));
        Ok(Trial::of(&products, &objects, failure))
    }

    /// The project's switches, then the macros that these sources test, then the flags that change results.
    fn candidates(&self, guess: &Guess, compiled: &BTreeSet<PathBuf>) -> Vec<Candidate> {
        let switches = self.tool.switches(self.site.wanted, guess);
        let likely = |change| Candidate { change, must_be_excluded: true };
        let defined = |setting: &String| Guess::of_flag(format!("-D{setting}"));
        let mut candidates: Vec<_> = switches.definitions.into_iter().map(Guess::of_definition).map(likely).collect();
        candidates.extend(switches.macros.iter().map(defined).map(likely));

        let read = |files: Vec<PathBuf>| Vec::from_iter(files.iter().filter_map(|file| text::read(file).ok()));
        let build_text = read(self.tool.build_files()).concat();
        let texts = read(includes::included_among(&Vec::from_iter(compiled.iter().cloned()), &self.sources));
        candidates.extend(settings::open_macros(texts.iter().map(String::as_str)).iter().map(|setting| {
            let name = setting.split('=').next().unwrap_or_default();
            let is_offered = build_text.is_empty() || build_text.contains(&format!("-D{name}"));
            Candidate { change: defined(setting), must_be_excluded: is_offered }
        }));
        let unlikely = |flag| Candidate { change: Guess::of_flag(flag), must_be_excluded: false };
        // With the host's optimisation right, one build proves what would take one for each macro.
        candidates.splice(0..0, ["-O3", "-O2"].map(unlikely).into_iter().filter(|_| build_text.is_empty()));
        candidates.extend(["--use_fast_math", "-rdc=true", "-fmad=false", "-std=c++20"].map(unlikely));
        candidates
    }

    fn dry_run(&self, guess: &Guess) -> Result<DebugBuild> {
        let BuildSite { wanted, request, .. } = &self.site;
        let config = self.config(request.settings, guess, false);
        let named = config.files.iter().map(|file| paths::shown(file)).collect::<Vec<_>>().join(", ");
        let debugged = if config.cover == Cover::Named { &named } else { "every file" };
        let mut commands = vec![format!("# in a sandbox, with debug info for {debugged}")];
        for command in self.tool.ways(&self.site, guess)?.into_iter().next().unwrap_or_default() {
            let folder = command.get_current_dir().unwrap_or(self.tool.folder());
            let mut line = process::shown(&command);
            if let Some(mut compile) = shlex::split(&line).and_then(|words| CompilerCommand::parse(&words)) {
                config.rewrite(&mut compile, request.settings, true, Path::new(""))?;
                line = text::command_line(compile.words());
            }
            commands.push(format!("cd {} && {line}", text::quoted_path(folder)));
        }
        let original = self.site.request.folder.join(wanted.program.as_deref().unwrap_or("PROGRAM".as_ref()));
        let is_another_projects = original.exists() && !wanted.holders.contains(&paths::real(&original));
        let program = if self.tool.keeps_program() || is_another_projects {
            original.clone()
        } else {
            self.site.layer.place_of(&original)
        };
        let replaced = vec![(original, program.clone())];
        Ok(DebugBuild { program, replaced, sources: config.files, commands, ..DebugBuild::default() })
    }

    fn place(&self, build: &Incremental, settings: Settings) -> Result<DebugBuild> {
        let BuildSite { wanted, layer, .. } = &self.site;
        let config = self.config(settings, build.guess, false);
        let (mut outputs, commands) = build.run(&config)??;
        // The layer also holds what was built for another program of the project.
        let program = outputs.program.as_ref().or(wanted.program.as_ref()).map(paths::real);
        let is_left_over = |new: &Path| sites::has_another_hunt(new, self.site.request);
        outputs.files.retain(|(original, new)| Some(original) == program.as_ref() || !is_left_over(new));
        let identity = outputs.files.iter().map(|(original, _)| original).chain(&config.files).cloned();
        let identity = identity.chain([format!("{settings:?}{:?}{:?}", config.cover, build.guess).into()]);
        let placement = Placement::new(layer.workspace(), identity, self.site.request);
        placement.fill(&outputs.files, Some(layer))?;

        let is_library = |new: &Path| Artifact::open(new).is_ok_and(|made| made.kind == Kind::SharedLibrary);
        let libraries = outputs.files.iter().filter(|(_, new)| is_library(new)).map(|(original, _)| &**original);
        let (mut opened, linked): (Vec<_>, Vec<_>) =
            libraries.partition(|library| wanted.plugins.iter().chain(&outputs.opened).any(|plugin| plugin == library));
        opened.extend(
            outputs.files.iter().filter(|(_, new)| layout::is_device_code(new)).map(|(original, _)| &**original),
        );
        let mut environment = placement.environment(&outputs.files, &linked, &opened, false)?;
        outputs.search_paths.iter().for_each(|(name, folder)| environment.prepend(name, folder));
        environment.0.extend(outputs.variables);

        let original = outputs.program.as_ref().or(wanted.program.as_ref()).context("the build made no program")?;
        let is_replaced = outputs.files.iter().any(|(file, _)| *file == paths::real(original));
        let program = if is_replaced {
            placement.path_for(&paths::real(original))
        } else {
            self.site.request.folder.join(original)
        };
        let compiles: Vec<_> = config.logged().into_iter().map(|(_, compile)| compile).collect();
        let sources_of = |chosen: fn(&Compile) -> bool| {
            let sources = compiles.iter().filter(|compile| chosen(compile)).flat_map(|compile| compile.sources.clone());
            sources.collect::<BTreeSet<_>>().into_iter().collect()
        };
        Ok(DebugBuild {
            program,
            environment,
            folder: outputs.folder,
            replaced: outputs
                .files
                .iter()
                .map(|(original, _)| (original.clone(), placement.path_for(original)))
                .collect(),
            opened: opened.into_iter().map(Into::into).collect(),
            sources: sources_of(|compile| compile.is_debugged),
            commands,
            written_sources: Some(layer.files()),
            facts: DebugCopy {
                register_cap: settings.register_cap,
                lines_only: sources_of(|compile| compile.has_lines_only),
                limited_toolchain: self.tool.limited_toolchain(),
                ..DebugCopy::default()
            },
            ..DebugBuild::default()
        })
    }
}
