//! One launch with capture on: its folder before, and what is in it after.

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::Result;

use super::{
    Plan,
    breakpoint::JitBreakpoint,
    compile::CaptureConfig,
    explain, frameworks, inline,
    record::{self, Captured},
    shim,
};
use crate::{
    base::{
        files,
        level::DebugLevel,
        paths, text,
        workspace::{self, Workspace},
    },
    build::Request,
    debugger::{Breakpoint, LaunchSpec},
    device,
    facts::{
        capture::{Capture, Trouble},
        launch::{Launch, Miss},
    },
    instrument::{Hunt, Problem},
    machine::tools,
    project::model::Project,
    verdict::Program,
};

/// The folders of earlier runs are kept this long, since a job may wait in a queue with one.
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);

pub struct Run {
    pub folder: PathBuf,
    /// Whether the program has no kernels but those that it compiles.
    expects_kernels: bool,
    breakpoints: Vec<JitBreakpoint>,
    hunt: Hunt,
}

impl Run {
    /// Adds the capture and the plan's breakpoints to a launch.
    pub fn arrange(plan: &Plan, request: &Request, spec: &mut LaunchSpec) -> Result<Self> {
        let workspace = Workspace::open(&plan.root)?;
        let runs = workspace.folder.join("run-time");
        let folder = runs.join(&workspace::digest([format!("{:?}", (SystemTime::now(), std::process::id()))])[..8]);
        let (config_file, covers_all) = (folder.join("config-1.json"), plan.is_forced || request.all);

        let caches = frameworks::divert_caches(&folder, &mut spec.environment);
        // Numba's switches slow its host code too.
        if plan.breakpoints.is_empty() || request.all || plan.breakpoints.iter().any(|sought| sought.may_be_python) {
            frameworks::debug_python_kernels(request.settings.level, &mut spec.environment);
            let targets = plan.breakpoints.iter().flat_map(|sought| &sought.targets).filter(|_| !covers_all);
            let wanted =
                targets.map(|target| target.symbols.first().cloned().unwrap_or_else(|| paths::name(&target.file)));
            frameworks::debug_warp(&folder, &wanted.collect::<Vec<_>>(), &mut spec.environment, request.dry_run)?;
            if request.needs_guards() || request.instrumentation.hunt.nan.is_some() {
                frameworks::edit_warp(&mut spec.environment);
            }
        }
        let project = Project::at(&plan.root, Vec::new());
        let program = Program::load(&spec.program, &spec.environment, &project).ok();
        let statics = program.as_ref().map(shim::static_functions).unwrap_or_default();
        shim::install(spec, &statics, &config_file, &folder, &workspace.folder, request.dry_run)?;
        if plan.compiles_inline {
            inline::intercept(&config_file, &workspace.folder, &mut spec.environment)?;
        }
        let anchored =
            plan.breakpoints.iter().filter(|sought| sought.last_line.is_some()).flat_map(|sought| &sought.targets);
        shim::anchor(anchored, &mut spec.environment, &workspace.folder, request.dry_run)?;

        let files = plan.breakpoints.iter().flat_map(|sought| &sought.targets).map(|target| &target.file);
        let sources = || files.filter_map(|file| text::read(file).ok()).collect();
        let hunt = request.instrumentation.hunt.for_compiler(request.threads, sources);
        let mut breakpoints = plan.breakpoints.clone();
        for sought in &mut breakpoints {
            // What may not be C++ is left to the debugger, where that can do it.
            let may_be_cpp = !sought.may_be_python || hunt.option_without_fallback().is_some();
            let is_plain = request.plain_locations.iter().any(|plain| plain.to_string() == sought.location);
            let can_get_code = !is_plain && request.settings.level == DebugLevel::Full;
            sought.is_instrumented = may_be_cpp && can_get_code;
            // A breakpoint on a function's name binds before any guard.
            sought.is_guarded = (may_be_cpp || sought.is_in_warp) && can_get_code && sought.function().is_none();
        }
        let first_position = spec.breakpoints.len();
        spec.breakpoints.extend(breakpoints.iter().map(|sought| Breakpoint {
            location: sought.location.clone(),
            function: sought.function().map_or("its kernel".into(), |name| format!("`{name}`")),
            targets: sought.targets.clone(),
            is_guarded_later: sought.is_guarded,
            ..Breakpoint::default()
        }));
        spec.captures = true;
        let recorded = PathBuf::from(device::as_recorded(&folder));
        spec.source_folders.extend((recorded != folder).then(|| (recorded, folder.clone())));

        if !request.dry_run {
            forget_old(&runs);
            caches.iter().try_for_each(|cache| workspace::create_private(cache))?;
            let patterns =
                plan.breakpoints.iter().flat_map(|sought| &sought.patterns).chain(&plan.shared).cloned().collect();
            let (folder, settings, breakpoints) = (folder.clone(), request.settings, breakpoints.clone());
            let ptxas = tools::nvcc().ok().map(|nvcc| paths::real(nvcc).with_file_name("ptxas"));
            let config = CaptureConfig {
                folder,
                settings,
                covers_all,
                breakpoints,
                patterns,
                is_direct: plan.is_direct,
                hunt: hunt.clone(),
                threads: request.threads,
                first_position,
                ptxas,
            };
            workspace::write_whole(&config_file, serde_json::to_vec(&config)?)?;
        }
        Ok(Self { folder, expects_kernels: plan.unchanged().is_some(), breakpoints, hunt })
    }

    /// What is compiled into the breakpoints that are instrumented.
    pub fn hunt(&self) -> &Hunt {
        &self.hunt
    }

    pub fn is_instrumented(&self, location: &str) -> bool {
        self.breakpoints.iter().any(|sought| sought.location == location && sought.is_instrumented)
    }

    /// The locations that were compiled, and never with the hunt in them.
    pub fn failures(&self) -> Vec<(String, Problem)> {
        let all = if self.hunt.is_empty() { Vec::new() } else { record::read_all(&self.folder) };
        let failure = |sought: &JitBreakpoint| {
            let holders: Vec<_> = all.iter().filter(|found| found.record.holds.contains(&sought.location)).collect();
            let hunted = holders.iter().flat_map(|found| &found.record.hunted);
            let failures: Option<Vec<_>> = hunted
                .filter(|(location, _)| *location == sought.location)
                .map(|(_, own)| own.failure.clone())
                .collect();
            let unreached = holders.iter().find(|found| found.code.as_ref().is_some_and(|code| sought.is_in(code)));
            let unreached = unreached.map(|found| {
                let message = found.record.complaint.clone().unwrap_or("its code could not be edited".into());
                Problem { expression: None, message, gdb_may_cope: true }
            });
            let worst = failures?.into_iter().max_by_key(|failure| failure.expression.is_some());
            Some((sought.location.clone(), worst.or(unreached)?))
        };
        self.breakpoints.iter().filter(|sought| sought.is_instrumented).filter_map(failure).collect()
    }

    /// Whether any of the program's run-time kernels could be given code.
    pub fn has_instrumented(&self) -> bool {
        record::read_all(&self.folder)
            .iter()
            .map(|found| &found.record.captured)
            .any(|own| own.compiler != record::Compiler::Triton && own.error.is_none())
    }

    /// What was compiled, and what is amiss. The misses that this explains in full are removed.
    pub fn conclude(&self, misses: &mut Vec<Launch>, follows_children: bool) -> (Vec<Captured>, Vec<Capture>) {
        let all = record::read_all(&self.folder);
        let mut facts = Vec::new();
        misses.retain(|miss| {
            let sought = self.breakpoints.iter().find(|sought| Some(&sought.location) == miss.location.as_ref());
            let ran_out = !matches!(
                miss.miss,
                Miss::TimedOut | Miss::Crashed | Miss::LaunchFailed | Miss::NoLine | Miss::ConditionRefused
            );
            // A run that was cut short might have compiled the kernel later.
            let cause = sought.and_then(|sought| explain::miss(sought, &all, follows_children));
            let cause = cause.filter(|cause| ran_out || cause.trouble == Trouble::CompileFailed);
            let is_explained = cause.is_some() && ran_out;
            facts.extend(cause.map(|cause| Capture { exit_code: miss.exit_code, ..cause }));
            !is_explained
        });
        facts.extend(explain::warnings(&self.breakpoints, &all));
        let is_idle = self.expects_kernels && self.breakpoints.is_empty() && all.is_empty();
        facts.extend(is_idle.then(|| Capture { trouble: Trouble::NothingCompiled, ..Capture::default() }));
        (all.into_iter().map(|found| found.record.captured).collect(), facts)
    }
}

fn forget_old(runs: &Path) {
    let is_old = |run: &PathBuf| paths::modified(run).and_then(|time| time.elapsed().ok()) > Some(KEPT_FOR);
    for run in files::entries(runs).filter(is_old) {
        fs::remove_dir_all(run).ok();
    }
}
