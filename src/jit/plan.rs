//! Which breakpoints are in kernels that the program compiles as it runs.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::{
    breakpoint::{self, JitBreakpoint},
    pattern::SourcePattern,
    shim,
};
use crate::{
    artifact::{Artifact, Kind, loader::Environment},
    base::{arch::Arch, location::Location, paths, text},
    build::{Prepared, Request, Unchanged},
    project::model::Project,
    verdict::{self, Program},
};

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Whether every kernel is captured, whatever the breakpoints.
    pub is_forced: bool,
    /// Whether the program itself gets the debug code, and not only the driver.
    pub is_direct: bool,
}

pub struct Plan {
    pub(super) breakpoints: Vec<JitBreakpoint>,
    /// The text of the other breakpoints, which a run-time kernel may share with the program's own.
    pub(super) shared: Vec<SourcePattern>,
    pub(super) is_forced: bool,
    pub(super) is_direct: bool,
    /// Whether the program may compile strings with PyTorch's `load_inline`.
    pub(super) compiles_inline: bool,
    pub(super) root: PathBuf,
    /// The program, if it can run as it is.
    unchanged: Option<Unchanged>,
}

/// A program that exists and could run as it is.
struct Existing<'p> {
    unchanged: Unchanged,
    program: Program<'p>,
}

impl Plan {
    /// Leaves in the request what has to be built. `None` if nothing has to be captured.
    pub fn take_from(
        request: &mut Request,
        project: &Project,
        Options { is_forced, is_direct }: Options,
    ) -> Result<Option<Self>> {
        let is_ordinary = match &request.locations[..] {
            [] => request.program.is_none(),
            locations => locations.iter().all(|location| is_compiled_ahead(location, project)),
        };
        if is_ordinary && !is_forced {
            return Ok(None);
        }
        let mut named = request.clone();
        named.program = named.program.or_else(|| request.selection.is_empty().then(|| sole_user_of_nvrtc(project))?);
        let existing = Existing::of(&named, project)?;
        // With no breakpoint, any kernel may be the one that crashes.
        let is_open_ended = request.locations.is_empty() && !is_forced;
        let may_extend = is_open_ended && existing.as_ref().is_some_and(Existing::may_extend);
        let is_forced =
            is_forced || is_open_ended && existing.as_ref().is_some_and(Existing::has_only_run_time_kernels);
        let may_compile = existing.as_ref().is_none_or(Existing::may_compile);
        if !is_forced && !may_compile && !request.locations.iter().any(is_in_python) {
            return Ok(None);
        }

        let (mut sought, mut shared, mut left) = (Vec::new(), Vec::new(), Vec::new());
        for location in &request.locations {
            let found = JitBreakpoint::of(location, project)?;
            let is_run_time = match &existing {
                _ if found.is_in_host_file && found.is_line || is_in_python(location) => true,
                Some(existing) => existing.lacks(location, &found, request.settings.gpu, is_forced)?,
                None => (found.is_in_host_file || is_forced) && project.files_meant_by(location).is_empty(),
            };
            if is_run_time {
                sought.push(found);
            } else {
                shared.extend(found.patterns);
                left.push(location.clone());
            }
        }
        // Where no program was named, another of the project's may be the one that holds the breakpoints.
        let is_guessed = request.program.is_none() && named.program.is_some();
        let is_in_string = sought.iter().any(|found| found.is_in_host_file && found.is_line);
        if !is_forced && (sought.is_empty() || is_guessed && !is_in_string && is_held_by_another(request, project)) {
            return Ok(None);
        }
        if request.program.is_none() && request.selection.is_empty() {
            require_no_choice(&sought, project, named.program.is_some() || !left.is_empty())?;
        }
        let has_plugins = |existing: &Existing| !existing.program.kernel_of_each_plugin().is_empty();
        let needs_copy = may_extend
            || request.seeks_any_nan() && existing.as_ref().is_some_and(has_plugins)
            || !left.is_empty()
            || (request.all || request.settings.cpu_runtime.is_some())
                && existing.as_ref().is_some_and(|existing| existing.program.has_own_kernels());
        (request.locations, request.program) = (left, named.program);
        let is_python = existing.as_ref().is_some_and(|existing| existing.unchanged.is_python());
        let unchanged = existing.filter(|_| !needs_copy).map(|existing| existing.unchanged);
        let compiles_inline = is_python && !may_extend && breakpoint::any_script_mentions("load_inline", project);
        Ok(Some(Self {
            breakpoints: sought,
            shared,
            is_forced,
            is_direct,
            compiles_inline,
            root: project.root.clone(),
            unchanged,
        }))
    }

    pub fn has_python_kernels(&self) -> bool {
        self.breakpoints.iter().any(JitBreakpoint::is_in_python_kernel)
    }

    /// The program as it is. `None` if something other than run-time kernels needs a debug copy.
    pub fn unchanged(&self) -> Option<Prepared> {
        self.unchanged.as_ref().map(Unchanged::prepared)
    }
}

impl<'p> Existing<'p> {
    fn of(request: &Request, project: &'p Project) -> Result<Option<Self>> {
        Ok(Unchanged::of(request)?.and_then(|unchanged| {
            let program = Program::load(&unchanged.program, &unchanged.environment(), project).ok()?;
            Some(Self { unchanged, program })
        }))
    }

    fn may_compile(&self) -> bool {
        self.unchanged.is_python() || shim::may_use_nvrtc(&self.program)
    }

    fn has_only_run_time_kernels(&self) -> bool {
        !self.program.has_own_kernels() && self.may_compile()
    }

    fn may_extend(&self) -> bool {
        let project = self.program.project;
        self.unchanged.may_extend_python(&project.root, &project.folder)
    }

    /// Whether a location is in none of its files, and in no extension that it may be given.
    fn lacks(&self, location: &Location, found: &JitBreakpoint, gpu: Option<Arch>, is_forced: bool) -> Result<bool> {
        let (assessed, project) = (self.program.assess(location, gpu)?, self.program.project);
        let is_extension = || {
            let sources = project.files_meant_by(location);
            let mut folders = sources.iter().filter_map(|file| file.parent());
            folders.any(|folder| self.unchanged.may_extend_python(&project.root, folder))
        };
        let is_in_interpreter = self.unchanged.is_python() && assessed.is_held_by(&self.unchanged.program);
        // A kernel comes before a host function of its name.
        let is_outranked = !assessed.facts.device && (found.is_in_host_file || is_in_interpreter);
        Ok(is_outranked || assessed.is_absent() && (is_forced || !is_extension()))
    }
}

fn is_in_python(location: &Location) -> bool {
    location.file().is_some_and(|file| breakpoint::is_python(file))
}

/// Refuses a request with no program where only its user can say which one is meant.
fn require_no_choice(sought: &[JitBreakpoint], project: &Project, is_program_implied: bool) -> Result<()> {
    if let Some((found, script)) = sought.iter().find_map(|found| Some((found, found.script.as_ref()?))) {
        let command = text::command_line(["python".into(), paths::shown(script)]);
        bail!("{} is in Python: name the command that runs it, as in `-- {command}`", found.location);
    }
    let users = if is_program_implied { Vec::new() } else { users_of_nvrtc(project) };
    let listed: String = users.iter().map(|user| format!("\n  {}", paths::shown(user))).collect();
    ensure!(users.is_empty(), "several programs compile kernels as they run; name one of them:{listed}");
    Ok(())
}

/// Settles the commonest case without reading a program: a line of a file that the build compiles.
fn is_compiled_ahead(location: &Location, project: &Project) -> bool {
    let is_compiled = |file: &PathBuf| project.steps().any(|origin| origin.step.sources().any(|own| own == *file));
    matches!(location, Location::Line { .. })
        && project.files_meant_by(location).iter().any(is_compiled)
        && !breakpoint::is_run_time_line(location, project)
}

fn is_held_by_another(request: &Request, project: &Project) -> bool {
    let gpu = request.settings.gpu;
    let Ok(Some(holder)) = verdict::the_program(&request.locations, project, gpu) else { return false };
    Program::load(&holder, &Environment::default(), project).is_ok_and(|program| {
        request.locations.iter().all(|location| program.assess(location, gpu).is_ok_and(|found| !found.is_absent()))
    })
}

pub(super) fn sole_user_of_nvrtc(project: &Project) -> Option<PathBuf> {
    <[_; 1]>::try_from(users_of_nvrtc(project)).ok().map(|[user]| user)
}

fn users_of_nvrtc(project: &Project) -> Vec<PathBuf> {
    let uses_nvrtc = |file: &PathBuf| {
        Artifact::open(file).is_ok_and(|artifact| artifact.kind == Kind::Executable && shim::names_nvrtc(&artifact))
    };
    // cargo keeps each program a second time, with a hash after its name.
    let is_hashed = |file: &PathBuf| {
        let is_hash = |end: &str| end.len() == 16 && end.bytes().all(|digit| digit.is_ascii_hexdigit());
        paths::name(file).rsplit_once('-').is_some_and(|(_, end)| is_hash(end))
    };
    project.built_files().into_iter().filter(|file| !is_hashed(file)).filter(uses_nvrtc).map(paths::real).collect()
}
