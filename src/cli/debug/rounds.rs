//! Building, launching and reporting, and the same again where a run has shown how to do better.

use std::{
    fs::File,
    io::{self, Seek},
    os::fd::AsFd,
};

use anyhow::Result;

use super::{Args, Context, Status, again, jit::Capture};
use crate::{
    base::{place::Place, text, workspace},
    build::{self, Prepared, Request},
    cli::doctor,
    cluster::Site,
    facts::{
        breakpoint::{self as facts, Reason, Verdict},
        launch::Miss,
    },
    instrument::Kind,
    launch::{self, Breakpoint, Debugger, Entry, Mode, Outcome, Session},
    report::{
        self,
        debug::{self as shown, Debugged},
    },
    rules::Judgement,
    verdict::Target,
};

pub struct Rounds<'a> {
    pub args: &'a Args,
    pub context: &'a Context,
    pub site: Site,
    pub capture: Capture,
    pub debugger: Debugger,
    pub request: Request,
    pub mode: Mode,
    /// The run that the present one follows up.
    pub earlier: Outcome,
}

impl Rounds<'_> {
    pub fn run(mut self) -> Result<Status> {
        let input = io::stdin().as_fd().try_clone_to_owned().map(File::from);
        let start = input.and_then(|mut input| Ok((input.stream_position()?, input))).ok();
        loop {
            let prepared = match self.args.attach {
                Some(pid) => build::prepare_running(pid, &self.request, &self.context.rules)?,
                None => self.prepare()?,
            };
            let mut session = self.session(&prepared);
            self.capture.arrange(&mut session, &self.request)?;
            if self.args.crashes.sanitize.is_some() {
                launch::pools::switch_off(&mut session.environment, self.request.dry_run)?;
            }
            if matches!(self.site, Site::Here | Site::Job(_)) {
                // The driver would keep what it compiles from debug PTX in the user's cache.
                let cache = workspace::home()?.join("driver-cache");
                session.environment.0.insert("CUDA_CACHE_PATH".into(), cache.to_string_lossy().into());
            }
            let Self { args, context, .. } = self;
            if can_launch(&prepared) && args.editor.is_asked() {
                return args.editor.configure(&prepared, &session, &args.command, self.request.dry_run, context);
            }
            if !can_launch(&prepared) || self.request.dry_run {
                return self.report_unlaunched(prepared, &session);
            }
            if self.earlier.retry_at.is_some() && session.turns.is_none() && !self.mode.needs_terminal() {
                eprintln!("The faulting thread could not be isolated, so this is what the first run showed.");
                return self.report(prepared, self.earlier.clone());
            }
            let mut outcome = self.launch(&prepared, &session)?;
            let Some(why) = self.learn(&mut outcome, &prepared)? else { return self.report(prepared, outcome) };
            anstream::eprintln!("{}", text::printable(&why));
            if let Some((position, input)) = &start {
                // Input from a file is read again. A pipe or a terminal has no position.
                (&*input).seek(io::SeekFrom::Start(*position))?;
            }
        }
    }

    /// A kernel with too many registers for its block would fail to launch, and cost a second run.
    fn prepare(&mut self) -> Result<Prepared> {
        let prepared = self.capture.prepare(&self.request, &self.context.rules)?;
        let limits = prepared.breakpoints.iter().filter_map(|(facts, _)| Some(facts.crowded.as_ref()?.limit));
        let is_uncapped = self.request.settings.register_cap.is_none() && prepared.build.replaced.is_empty();
        let Some(cap) = limits.min().filter(|_| is_uncapped) else { return Ok(prepared) };
        let mut capped = self.request.clone();
        capped.settings.register_cap = Some(cap);
        // Where no copy can be made, the program may still launch blocks that are small enough.
        Ok(self.capture.prepare(&capped, &self.context.rules).unwrap_or(prepared))
    }

    fn session(&self, prepared: &Prepared) -> Session {
        let (args, build) = (self.args, &prepared.build);
        let breakpoints = prepared.breakpoints.iter().map(|(facts, targets)| Breakpoint {
            location: facts.location.clone(),
            function: facts.function.clone().unwrap_or_else(|| "its function".into()),
            targets: targets.clone(),
        });
        let hunts_crash =
            self.request.locations.is_empty() && !self.capture.is_on() && !args.on_launch && args.attach.is_none();
        let turns = prepared.sites.iter().find(|site| site.kind == Kind::SerializeLanes);
        Session {
            entry: args.attach.map_or(Entry::Run, |pid| Entry::Attach { pid }),
            debugger: self.debugger.clone(),
            program: build.program.clone(),
            arguments: build.arguments.iter().chain(args.command.iter().skip(1)).cloned().collect(),
            environment: build.environment.clone(),
            folder: build.folder.clone(),
            breakpoints: breakpoints.collect(),
            source_folders: Vec::new(),
            blocking: !args.no_blocking && args.attach.is_none(),
            threads: self.request.threads,
            condition: args.condition.clone(),
            on_launch: args.on_launch,
            own_files: prepared.debuggable.clone(),
            turns: turns.map(|site| Place::line(&site.file, site.line)),
            retries_fault: hunts_crash
                && (args.crashes.rerun || !self.mode.needs_terminal())
                && self.request.fault.is_none(),
            ..Session::default()
        }
    }

    fn launch(&mut self, prepared: &Prepared, session: &Session) -> Result<Outcome> {
        let notice = self.capture.notice(shown::notice(prepared, &self.mode));
        anstream::eprint!("{notice}{}", shown::pace(prepared, session));
        if matches!(&self.mode, Mode::Unattended(watch) if watch.sanitizer.is_some()) {
            eprintln!("{}", launch::pools::NOTICE);
        }
        self.site.run(prepared, session, &self.mode).inspect_err(|_| {
            let machine = self.site.is_here().then(|| doctor::judge_machine(self.context));
            machine.iter().flatten().for_each(|found| anstream::eprint!("{}", report::human::judgement(found)));
        })
    }

    /// Changes the request by what a run has shown, and says why. `None` if that run was the last.
    fn learn(&mut self, outcome: &mut Outcome, prepared: &Prepared) -> Result<Option<String>> {
        let (crashes, mut request) = (&self.args.crashes, self.request.clone());
        let rerun = again::for_the_gpu_that_was_met(outcome, &self.site, &mut request)
            .or_else(|| again::with_fewer_registers(outcome, prepared, &mut request))
            .or_else(|| again::with_turns(outcome, &mut request))
            .or_else(|| again::at_the_blame(outcome, &mut request).filter(|_| crashes.needs_debugger()));
        let Some(again::Rerun { why, options }) = rerun.filter(|_| self.args.attach.is_none()) else { return Ok(None) };
        if crashes.once || !(crashes.rerun || options.is_empty() || again::is_confirmed(&why)) {
            let command = (!options.is_empty()).then(|| again::command(&options));
            outcome.misses.iter_mut().for_each(|miss| miss.rerun = command.clone());
            return Ok(None);
        }
        let why = Some(format!("{why} Running the program again."));
        self.request = request;
        if outcome.retry_at.is_some() || outcome.blame.is_some() {
            (self.earlier, self.mode) = (outcome.clone(), self.args.values.mode());
        }
        if why.is_some() && outcome.blame.is_some() {
            self.capture = Capture::take_from(&mut self.request, &self.args.capture, &self.site)?;
            if self.mode.needs_terminal() {
                anstream::eprint!("{}", report::human::judgement(&self.judge(outcome)?));
            }
        }
        Ok(why)
    }

    fn judge(&self, outcome: &Outcome) -> Result<Judgement> {
        let mut judgement = Judgement::default();
        for miss in &outcome.misses {
            judgement.merge(self.context.rules.judge(miss)?);
        }
        // A debugger that cannot see the GPU looks just like a kernel that never ran.
        let may_be_blind = |miss| matches!(miss, Miss::NeverRan | Miss::NotReached | Miss::NoLaunch);
        if self.site.is_here() && outcome.misses.iter().any(|miss| miss.device && may_be_blind(miss.miss)) {
            judgement.merge(doctor::judge_machine(self.context)?);
        }
        Ok(judgement)
    }

    fn report(&self, mut prepared: Prepared, mut outcome: Outcome) -> Result<Status> {
        if self.mode.needs_terminal() {
            // These were shown before the session.
            prepared.judgement = Default::default();
        }
        let has_ended = !self.mode.needs_terminal() || outcome.exit_code.is_some();
        if self.earlier.retry_at.is_some() && outcome.misses.is_empty() && has_ended {
            eprintln!("The second run did not crash, so this is what the first one showed.");
            outcome = self.earlier.clone();
        } else if self.earlier.blame.is_some() && !self.mode.needs_terminal() {
            outcome.misses.splice(0..0, self.earlier.misses.iter().cloned());
        }
        let status = if outcome.misses.is_empty() { Status::Fine } else { Status::Faulty };
        let captured = self.capture.conclude(&mut outcome, &mut prepared.judgement, &self.context.rules)?;
        prepared.judgement.merge(self.judge(&outcome)?);
        report::print(&Debugged::launched(&prepared, &outcome).with_captured(captured), self.context.format)?;
        Ok(status)
    }

    fn report_unlaunched(&self, mut prepared: Prepared, session: &Session) -> Result<Status> {
        let (lines, session) = self.site.rehearse(&prepared, session, &self.mode)?;
        prepared.build.commands.extend(lines);
        let rehearsal = can_launch(&prepared).then(|| launch::rehearse(&session, &self.mode)).transpose()?;
        let status = if rehearsal.is_some() { Status::Fine } else { Status::Faulty };
        prepared.judgement.merge(self.judge(&self.earlier)?);
        report::print(&Debugged::unlaunched(&prepared, &session, rehearsal), self.context.format)?;
        Ok(status)
    }
}

/// Whether a launch would stop. A copy that fell back to line info still does, and so may one in doubt.
fn can_launch(prepared: &Prepared) -> bool {
    let would_stop = |(facts, targets): &(facts::Breakpoint, Vec<Target>)| {
        !targets.is_empty() && (facts.verdict != Verdict::Moves || facts.reason == Reason::Heading)
    };
    prepared.is_ready || prepared.breakpoints.iter().all(would_stop)
}
