//! The one path of `debug`: request, resolve, build, verdict, launch, outcome, and perhaps the same again.

use std::{
    fs::File,
    io::{self, Seek},
    os::fd::AsFd,
};

use anyhow::{Context, Result, bail};

use super::{DebugRequest, Outcome, Reason, Reruns, Resolved, Retry, hunt, retry, retry::Attempt, spec};
use crate::{
    artifact::Artifact,
    backend::{self, Backend, gpu, support},
    base::{level::DebugLevel, paths},
    build::{self, Prepared},
    debugger::{Debugger, Entry, LaunchSpec, Notice},
    facts::{
        breakpoint::{self as facts, Verdict},
        launch::Miss,
    },
    jit::{self, Captured},
    machine::{self, gpu::NoGpu},
    rules::{Judgement, RuleSet},
    transport::Transport,
    verdict::{self, Target},
};

/// Whoever shows a session to the user.
pub trait Frontend {
    fn notify(&self, notice: Notice);
    fn launching(&self, prepared: &Prepared, spec: &LaunchSpec, capture: Option<&jit::Run>);
    /// Asks whether to run the program again, if there is anybody to ask.
    fn confirm(&self, retry: &Retry) -> bool;
    /// `findings` are those of the first run, where the user should have them before the second.
    fn retrying(&self, retry: &Retry, findings: &Judgement);
    /// The launch itself has failed, and this is what is wrong with the machine.
    fn failed(&self, machine: &Judgement);
}

/// How a request ended. Its findings are in `prepared`.
pub struct Conclusion {
    pub prepared: Prepared,
    pub spec: LaunchSpec,
    pub ending: Ending,
}

pub enum Ending {
    /// Some breakpoint could not stop, so nothing was launched.
    Refused,
    /// An editor is to launch it.
    Configured,
    /// The lines of shell that would launch it, and the gdb script.
    DryRun {
        commands: Vec<String>,
        script: Option<String>,
    },
    Ran {
        outcome: Box<Outcome>,
        captured: Option<Vec<Captured>>,
    },
}

struct Session<'a> {
    request: &'a DebugRequest,
    backend: &'static dyn Backend,
    transport: Transport,
    rules: &'a RuleSet,
    frontend: &'a dyn Frontend,
}

pub fn debug(request: &DebugRequest, rules: &RuleSet, frontend: &dyn Frontend) -> Result<Conclusion> {
    support::check(&request.features())?;
    hunt::validate(request)?;
    let backend = backend::of(request.processor);
    let transport = Transport::to(&request.destination, request.rank, &request.build.folder, &request.build.variables)?;
    let mut session = Session { request, backend, transport, rules, frontend };
    match &request.entry {
        Entry::Core { file } => session.open_core().with_context(|| format!("cannot open {}", paths::shown(file))),
        _ => session.run(),
    }
}

/// A copy that fell back to line info still stops, and so may one in doubt.
fn would_stop(prepared: &Prepared) -> bool {
    let may_stop = |(facts, targets): &(facts::Breakpoint, Vec<Target>)| {
        !targets.is_empty() && (facts.verdict != Verdict::Moves || facts.reason == facts::Reason::Signature)
    };
    prepared.is_ready || prepared.breakpoints.iter().all(may_stop)
}

impl Session<'_> {
    fn run(&mut self) -> Result<Conclusion> {
        let (request, backend) = (self.request, self.backend);
        let mut mode = request.first_mode(backend)?;
        if !request.build.dry_run {
            self.transport.check_tools(&mode)?;
        }
        // Each takes some tenths of a second.
        let transport = &mut self.transport;
        let find_debugger = || if request.record.is_some() { Ok(Debugger::default()) } else { backend.find_debugger() };
        let (gpu, debugger) = rayon::join(|| transport.gpu(request.build.dry_run), find_debugger);
        let gpu = gpu?;
        let arch = gpu.iter().flatten().next().map(|gpu| gpu.arch);
        let mut attempt = Attempt::first(request, arch.filter(|_| backend.needs_gpu()));
        backend.adapt(&mut attempt.build)?;
        let mut resolved = self.resolve(&attempt)?;
        let debugger = self.require(gpu.and_then(Result::err), debugger, &resolved)?;

        let input = io::stdin().as_fd().try_clone_to_owned().map(File::from);
        let start = input.and_then(|mut input| Ok((input.stream_position()?, input))).ok();
        let mut earlier: Option<(Reason, Outcome)> = None;
        loop {
            let mut prepared = self.prepare(&resolved)?;
            let launch = spec::Launch { request, attempt: &attempt, resolved: &resolved, prepared: &prepared };
            let (mut spec, capture) = launch.spec(mode.clone(), debugger.clone(), backend)?;
            let collection = hunt::Collection::start(request, &mut spec)?;
            let asked = &resolved.build.instrumentation.hunt;
            let misses = if would_stop(&prepared) {
                hunt::apply(asked, &prepared, capture.as_ref(), &mut spec)?
            } else {
                Vec::new()
            };
            if !misses.is_empty() {
                return self.conclude(prepared, spec, Outcome { misses, is_faulty: true, ..Outcome::default() }, None);
            }
            if let Some(ending) = self.ending_without_launch(&prepared, &spec)? {
                prepared.judgement.merge(earlier.map_or(Ok(Judgement::default()), |(_, first)| self.judge(&first))?);
                return Ok(Conclusion { prepared, spec, ending });
            }
            if let Some((Reason::WarpFault(_), first)) = &earlier
                && spec.serialized.is_none()
                && !mode.is_interactive()
            {
                return self.conclude(prepared, spec, Outcome { is_from_first_run: true, ..first.clone() }, None);
            }

            prepared.judgement.soften();
            self.frontend.launching(&prepared, &spec, capture.as_ref());
            let mut outcome = self.launch(&prepared, &spec)?;
            if let Some(capture) = &capture {
                hunt::review(capture, &prepared, &spec, &mut outcome)?;
            }
            if let Some(collection) = collection {
                collection.finish(&spec, &mut outcome)?;
            }
            let retry = retry::decide(request, &attempt, &prepared, &outcome);
            let Some(retry) = retry.filter(|retry| self.may_retry(retry, &mut outcome)) else {
                let outcome = earlier.into_iter().fold(outcome, |last, (why, first)| last.after(&why, first, &mode));
                return self.conclude(prepared, spec, outcome, capture);
            };

            if let Reason::Blamed(_) = retry.reason {
                mode = request.debugger_mode();
            }
            let is_shown_now = mode.is_interactive() && matches!(retry.reason, Reason::Blamed(_));
            self.frontend.retrying(&retry, &if is_shown_now { self.judge(&outcome)? } else { Judgement::default() });
            if let Some((position, input)) = start.as_ref().filter(|_| retry.reason != Reason::Rebuild) {
                // Input from a file is read again. A pipe or a terminal has no position.
                (&*input).seek(io::SeekFrom::Start(*position))?;
            }
            if matches!(retry.reason, Reason::WarpFault(_) | Reason::Blamed(_)) {
                earlier = Some((retry.reason, outcome));
            }
            attempt = retry.next;
            resolved = self.resolve(&attempt)?;
        }
    }

    fn resolve(&self, attempt: &Attempt) -> Result<Resolved> {
        let (request, build) = (self.request, attempt.build.clone());
        let resolved = match request.entry {
            Entry::Run => Resolved::of(build, &request.arguments).with_run_time_kernels(request.capture)?,
            _ => Resolved::as_asked(build),
        };
        support::check(&[request.features(), resolved.features()].concat())?;
        Ok(resolved)
    }

    /// Says everything that is missing at once, before any time goes into a build.
    fn require(&self, no_gpu: Option<NoGpu>, debugger: Result<Debugger>, resolved: &Resolved) -> Result<Debugger> {
        const ELSEWHERE: &str =
            "--cpu runs the kernels on the CPU; `cubreak why` and `cubreak build --arch sm_90` work without";
        let (request, build) = (self.request, &resolved.build);
        let may_lack_gpu = !self.backend.needs_gpu()
            || build.dry_run
            || request.entry != Entry::Run
            || request.capture.is_forced
            || request.is_for_editor;
        let is_for_gpu = || {
            request.on_launch
                || resolved.capture.is_some()
                || !verdict::all_on_host(&build.locations, build.program.as_deref(), &resolved.project)
        };
        let no_gpu = no_gpu.filter(|why| !matches!(why, NoGpu::Mixed(_)) && !may_lack_gpu && is_for_gpu());
        let debugger =
            if build.dry_run || request.dump.is_some() { Ok(debugger.unwrap_or_default()) } else { debugger };
        match (no_gpu, debugger) {
            (None, debugger) => debugger.context("there is no cuda-gdb to run"),
            (Some(why), Ok(_)) => bail!("there is no GPU to stop on: {why}\n{ELSEWHERE} one"),
            (Some(why), Err(error)) => {
                bail!("there is no GPU to stop on: {why}\nand no cuda-gdb to run: {error:#}\n{ELSEWHERE} both")
            }
        }
    }

    /// A kernel with too many registers for its block would fail to launch, and cost a second run.
    fn prepare(&self, resolved: &Resolved) -> Result<Prepared> {
        if let Entry::Attach { pid } = self.request.entry {
            return build::prepare_running(pid, &resolved.build, self.rules);
        }
        if let Some(unchanged) = resolved.capture.as_ref().and_then(jit::Plan::unchanged) {
            return Ok(unchanged);
        }
        let mut build = resolved.build.clone();
        let mut prepared = self.backend.prepare(&build, self.rules)?;
        if !build.all && !prepared.sites.is_empty() && prepared.sites.iter().all(|(_, report)| report.lacks_kernel) {
            // With -rdc, a kernel in another file must count its launches.
            build.all = true;
            prepared = self.backend.prepare(&build, self.rules)?;
        }
        let limits = prepared.breakpoints.iter().filter_map(|(facts, _)| Some(facts.crowded.as_ref()?.limit));
        let is_uncapped = resolved.build.settings.register_cap.is_none() && prepared.build.sources.is_empty();
        let Some(cap) = limits.min().filter(|_| is_uncapped) else { return Ok(prepared) };
        build.settings.register_cap = Some(cap);
        // Where no copy can be made, the program may still launch blocks that are small enough.
        Ok(self.backend.prepare(&build, self.rules).unwrap_or(prepared))
    }

    fn ending_without_launch(&self, prepared: &Prepared, spec: &LaunchSpec) -> Result<Option<Ending>> {
        Ok(if !would_stop(prepared) {
            Some(Ending::Refused)
        } else if self.request.is_for_editor {
            Some(Ending::Configured)
        } else if self.request.build.dry_run {
            let (commands, script) = self.transport.dry_run(spec, &prepared.build.replaced)?;
            Some(Ending::DryRun { commands, script })
        } else {
            None
        })
    }

    fn launch(&mut self, prepared: &Prepared, spec: &LaunchSpec) -> Result<Outcome> {
        let observed = self.transport.run(spec, &prepared.build.replaced, &|notice| self.frontend.notify(notice));
        if observed.is_err() && self.may_be_blind() && spec.is_for_device() {
            self.frontend.failed(&self.rules.judge(&machine::examine())?);
        }
        let mut outcome = Outcome::of(observed?, spec);
        outcome.largest_stack = outcome.observed.launch_error.as_ref().and_then(|_| largest_stack(prepared));
        Ok(outcome)
    }

    /// Whether this machine's own GPU set-up could be why a run saw nothing.
    fn may_be_blind(&self) -> bool {
        self.backend.needs_gpu() && matches!(self.transport, Transport::Local)
    }

    /// If not, the findings get the command that would.
    fn may_retry(&self, retry: &Retry, outcome: &mut Outcome) -> bool {
        let is_allowed = match (self.request.reruns, retry.option()) {
            _ if retry.reason == Reason::Rebuild => true,
            (Reruns::Never, _) => false,
            (Reruns::Always, _) | (_, None) => true,
            // Somebody who has looked at a crash and quit is not asked.
            (Reruns::Ask, _) => !(self.request.hits.is_none() && outcome.has_crashed()) && self.frontend.confirm(retry),
        };
        let command = retry.option().filter(|_| !is_allowed).map(|option| self.request.command_with(&option));
        outcome.misses.iter_mut().for_each(|miss| miss.rerun = command.clone());
        is_allowed
    }

    fn open_core(&mut self) -> Result<Conclusion> {
        let Entry::Core { file } = &self.request.entry else { bail!("no core file was named") };
        let spec = LaunchSpec {
            entry: Entry::Core { file: paths::real(file) },
            program: file.clone(),
            mode: self.request.debugger_mode(),
            debugger: self.backend.find_debugger().context("there is no cuda-gdb to run")?,
            readings: self.request.readings.clone(),
            timeout: self.request.timeout,
            ..LaunchSpec::default()
        };
        gpu::check_core(file)?;
        let outcome = Outcome::of(self.backend.run(&spec, &|notice| self.frontend.notify(notice))?, &spec);
        let mut prepared = Prepared::default();
        prepared.build.program = file.clone();
        self.conclude(prepared, spec, outcome, None)
    }

    fn conclude(
        &self,
        mut prepared: Prepared,
        spec: LaunchSpec,
        mut outcome: Outcome,
        capture: Option<jit::Run>,
    ) -> Result<Conclusion> {
        if spec.mode.is_interactive() {
            // These were shown before the session.
            prepared.judgement = Judgement::default();
        }
        let concluded = capture.map(|capture| capture.conclude(&mut outcome.misses, spec.children.is_some()));
        let (captured, facts) = concluded.unzip();
        for fact in facts.iter().flatten() {
            prepared.judgement.merge(self.rules.judge(fact)?);
        }
        prepared.judgement.merge(self.judge(&outcome)?);
        Ok(Conclusion { prepared, spec, ending: Ending::Ran { outcome: outcome.into(), captured } })
    }

    fn judge(&self, outcome: &Outcome) -> Result<Judgement> {
        let mut judgement = Judgement::default();
        for miss in &outcome.misses {
            judgement.merge(self.rules.judge(miss)?);
        }
        // A debugger that cannot see the GPU looks just like a kernel that never ran.
        let is_unseen = |miss| matches!(miss, Miss::NeverRan | Miss::NotReached | Miss::NoLaunch);
        if self.may_be_blind() && outcome.misses.iter().any(|miss| miss.device && is_unseen(miss.miss)) {
            judgement.merge(self.rules.judge(&machine::examine())?);
        }
        Ok(judgement)
    }
}

/// The most bytes of stack that a kernel of the debug copy has come to need without optimisation.
fn largest_stack(prepared: &Prepared) -> Option<u32> {
    let copies = prepared.build.replaced.iter().filter_map(|(_, copy)| Artifact::open(copy).ok());
    let stacks = copies.filter_map(|copy| {
        let images = copy.parts.iter().flat_map(|part| (0..part.module.images.len()).map(move |at| (part, at)));
        let functions = images.filter_map(|(part, at)| copy.code(part, at).ok()).flat_map(|code| &code.functions);
        functions.filter(|function| function.level == DebugLevel::Full).filter_map(|function| function.stack).max()
    });
    stacks.max()
}
