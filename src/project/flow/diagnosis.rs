//! From flags with origins to the one cause of a missing `-G`.
//!
//! A switch is blamed only after the build files were followed again with it set and `-G` arrived,
//! so the advice to set it has been tried.

use std::{cell::OnceCell, path::Path};

use anyhow::Result;

use super::{
    Compile, Evaluation, Flag, GOAL, Inquiry, Reader, Switch, UNKNOWN, Unknown,
    strays::{self, cause},
    work,
};
use crate::{
    base::{arch::Arch, level::DebugLevel, place::Place},
    facts::unit::{Cause, CauseKind, Unit, WrongArchitectures},
    nvcc::{CompilerCommand, Dialect},
    project::{
        conflicts::{self, Conflicts, Context, SourceScan},
        layout,
        query::{CmakeCall, Survey},
    },
};

/// How many other settings of a project's switches are tried.
const MAX_SWITCHES: usize = 64;
/// So few are all tried in search of CUDA code, whatever their names.
const FEW_SWITCHES: usize = 16;
/// How many characters Make may expand in that search.
const MAX_SEARCH_WORK: usize = 10_000_000;

/// Every compile of the sources that are asked about.
pub fn units(reader: &dyn Reader, inquiry: &Inquiry) -> Result<Vec<Unit>> {
    Ok(survey(reader, inquiry)?.0.units)
}

/// The same, with the CMake projects that the build starts when no switch is set.
pub fn survey(reader: &dyn Reader, inquiry: &Inquiry) -> Result<(Survey, Vec<CmakeCall>)> {
    let is_asked = |source: &Path| inquiry.source.is_none_or(|asked| asked == source);
    let compiles_any = |evaluation: &Evaluation| {
        evaluation.compiles.iter().flat_map(|compile| &compile.sources).any(|source| is_asked(source))
    };
    let mut diagnoser = Diagnoser::new(reader, inquiry, Vec::new(), reader.evaluate(&[])?);
    let calls = std::mem::take(&mut diagnoser.evaluation.cmake_calls);
    if !compiles_any(&diagnoser.evaluation) {
        // CUDA itself is often optional.
        let may_enable = |switch: &Switch| {
            let is_for_users = !name_says(switch, &["internal"]) && (switch.value != "debug" || switch.name == GOAL);
            is_for_users && (switch.names_cuda() || diagnoser.alternatives.len() <= FEW_SWITCHES)
        };
        let limit = work::done() + MAX_SEARCH_WORK;
        let is_tried = |switch: &Switch| work::done() < limit && may_enable(switch);
        let found = diagnoser.alternatives(is_tried).find(|(_, other)| compiles_any(other));
        let found = found.map(|(switch, _)| vec![switch.clone()]);
        let Some(switches) = found else { return Ok((Survey::default(), calls)) };
        let evaluation = reader.evaluate(&switches)?;
        diagnoser = Diagnoser::new(reader, inquiry, switches, evaluation);
    }
    let mut units = Vec::new();
    for compile in &diagnoser.evaluation.compiles {
        units.extend(
            compile.sources.iter().filter(|source| is_asked(source)).map(|source| diagnoser.unit(compile, source)),
        );
    }
    // Where one compile of a file explains what the program lacks, its other compiles are not at fault.
    if units.iter().any(|unit| unit.cause.kind != CauseKind::NotRecorded) {
        units.retain(|unit| unit.cause.kind != CauseKind::NotRecorded);
    }
    let switches = diagnoser.set.iter().map(Switch::typed).collect();
    Ok((Survey { units, switches, ..Survey::default() }, calls))
}

struct Diagnoser<'a> {
    reader: &'a dyn Reader,
    inquiry: &'a Inquiry<'a>,
    /// The switches that are set already.
    set: Vec<Switch>,
    evaluation: Evaluation,
    /// Each further switch, with its outcome once that is needed.
    alternatives: Vec<(Switch, OnceCell<Option<Evaluation>>)>,
    mentioned: OnceCell<Option<Cause>>,
    scan: OnceCell<SourceScan>,
}

impl<'a> Diagnoser<'a> {
    fn new(reader: &'a dyn Reader, inquiry: &'a Inquiry, set: Vec<Switch>, evaluation: Evaluation) -> Self {
        let mut switches: Vec<&Switch> = Vec::new();
        for switch in
            evaluation.switches.iter().filter(|it| inquiry.definitions.iter().all(|(name, _)| *name != it.name))
        {
            if !switches.iter().any(|known| (&known.name, &known.value) == (&switch.name, &switch.value)) {
                switches.push(switch);
            }
        }
        switches.sort_by_key(|switch| {
            (!name_says(switch, &["debug", "dbg"]), !name_says(switch, &["gpu", "cuda"]), switch.value != "debug")
        });
        let alternatives = switches.into_iter().take(MAX_SWITCHES).map(|it| (it.clone(), OnceCell::new())).collect();
        Self { reader, inquiry, set, evaluation, alternatives, mentioned: OnceCell::new(), scan: OnceCell::new() }
    }

    /// A setting under which the build files cannot be followed is no alternative.
    fn alternatives(&self, is_tried: impl Fn(&Switch) -> bool) -> impl Iterator<Item = (&Switch, &Evaluation)> {
        self.alternatives.iter().filter(move |(switch, _)| is_tried(switch)).filter_map(|(switch, outcome)| {
            let evaluate = || self.reader.evaluate(&[&self.set[..], std::slice::from_ref(switch)].concat()).ok();
            Some((switch, outcome.get_or_init(evaluate).as_ref()?))
        })
    }

    fn unit(&self, written: &Compile, source: &Path) -> Unit {
        let compile = self.inquiry.recorded.map_or_else(|| written.clone(), |command| as_recorded(written, command));
        let effect = compile.command().effect();
        let unknown = deciding_unknown(&compile);
        let falls_short = self.inquiry.built.is_some_and(|level| level < DebugLevel::Full);
        let mut cause = match unknown {
            // The program itself shows that the unknown parts held no -G.
            Some(unknown) if !falls_short || effect.asks_full.is_some() => unknown_cause(unknown),
            _ if effect.device == DebugLevel::Full && falls_short => self.stale(&compile),
            _ if effect.asks_full.is_some() => self.completed(asked(&compile), &compile, &self.evaluation, source),
            _ if written.command().effect().device == DebugLevel::Full => self.stale(written),
            _ => self.missing(&compile, source),
        };
        cause.remedy.get_or_insert_with(|| compile.advice.clone());
        let is_known = cause.kind != CauseKind::Unknown;
        Unit {
            file: source.into(),
            system: self.reader.system(),
            target: compile.target.clone(),
            configuration: self.evaluation.configuration.clone(),
            declared: Some(compile.at.clone()),
            flags: compile.flags.iter().map(|flag| flag.text.replace(UNKNOWN, "…")).collect(),
            level: self.inquiry.built.or(is_known.then_some(effect.device)),
            host_level: (is_known && !compile.flags.iter().any(Flag::could_be_anything)).then_some(effect.host),
            wrong_architectures: self.inquiry.gpu.and_then(|gpu| wrong_architectures(&compile, gpu)),
            cause,
            ..Unit::default()
        }
    }

    /// Adds to a cause's remedy whatever else the compile needs in order to work with `-G`.
    fn completed(&self, mut cause: Cause, compile: &Compile, evaluation: &Evaluation, source: &Path) -> Cause {
        if compile.dialect != Dialect::Nvcc || matches!(cause.kind, CauseKind::None | CauseKind::ToolchainLimit) {
            return cause;
        }
        let scan = self.scan.get_or_init(|| {
            let sources = self.evaluation.compiles.iter().flat_map(|compile| {
                let is_rdc = conflicts::is_rdc(&compile.command());
                compile.sources.iter().map(move |source| (source.clone(), is_rdc))
            });
            SourceScan::new(&layout::root_of(compile.at.file.parent().unwrap_or(source)), sources)
        });
        let link: Vec<_> = evaluation.links.iter().flat_map(|link| &link.flags).map(|it| it.text.clone()).collect();
        let conflicts = Conflicts::of(&compile.command(), &Context { source, is_rdc: false, link: &link, scan });
        let first = match cause.kind {
            // The flag at fault is among the conflicts.
            CauseKind::Refused | CauseKind::Undone => None,
            _ => cause.remedy.or(Some(compile.advice.clone())),
        };
        cause.remedy = Some(conflicts.advice(first, "compile and link it with `-rdc=true`").replace(UNKNOWN, "…"));
        cause
    }

    /// The build files give `-G`, and what was built lacks it.
    fn stale(&self, compile: &Compile) -> Cause {
        let at = place_of(compile, compile.command().effect().asks_full);
        let remedy = format!("it was built earlier, or with other settings: {}", self.reader.rebuild_advice());
        Cause { remedy: Some(remedy), ..cause(CauseKind::NotRecorded, at.or(Some(compile.at.clone()))) }
    }

    fn missing(&self, compile: &Compile, source: &Path) -> Cause {
        let lines_at = place_of(compile, compile.command().effect().asks_lines);
        let mentioned = || self.mentioned.get_or_init(|| strays::mentioned(&self.evaluation)).clone();
        // An option can bring only a -G that is written somewhere.
        let is_written = mentioned().is_some_and(|mention| mention.kind == CauseKind::NotReached);
        let may_bring = |switch: &Switch| {
            switch.kind == CauseKind::ProfileWithoutDebug || switch.kind == CauseKind::BehindOption && is_written
        };
        let complete = |cause| self.completed(cause, compile, &self.evaluation, source);
        let never =
            || Cause { with: flags_line(compile), ..cause(CauseKind::NeverRequested, Some(compile.at.clone())) };
        (compile.cause.clone().map(complete))
            .or_else(|| self.behind_switch(source, may_bring))
            .or_else(|| strays::astray(&self.evaluation, compile).map(complete))
            .or_else(|| self.behind_switch(source, |switch| switch.kind == CauseKind::WrongConfiguration))
            .unwrap_or_else(|| {
                let lines_only = lines_at.map(|at| cause(CauseKind::LineinfoOnly, Some(at)));
                complete(lines_only.or_else(mentioned).unwrap_or_else(never))
            })
    }

    fn behind_switch(&self, source: &Path, is_tried: impl Fn(&Switch) -> bool) -> Option<Cause> {
        self.alternatives(is_tried).find_map(|(switch, other)| {
            let mut compiles = other.compiles.iter().filter(|compile| compile.sources.iter().any(|it| it == source));
            let (compile, asks) = compiles.find_map(|compile| {
                let effect = compile.command().effect();
                effect.asks_full.filter(|_| effect.device == DebugLevel::Full).map(|asks| (compile, asks))
            })?;
            let is_option = switch.kind == CauseKind::BehindOption;
            let found = Cause {
                with: place_of(compile, Some(asks)).filter(|_| is_option),
                name: if is_option { Some(switch.name.clone()) } else { other.configuration.clone() },
                remedy: Some(switch.advice.clone()),
                ..cause(switch.kind, Some(switch.at.clone()))
            };
            Some(self.completed(found, compile, other, source))
        })
    }
}

fn name_says(switch: &Switch, words: &[&str]) -> bool {
    words.iter().any(|word| switch.name.to_lowercase().contains(word))
}

fn place_of(compile: &Compile, index: Option<usize>) -> Option<Place> {
    compile.flags.get(index?)?.at.clone()
}

/// The recorded flags, each with the origin of the written flag that has its text.
fn as_recorded(written: &Compile, command: &CompilerCommand) -> Compile {
    let origin = |word: &String| written.flags.iter().rfind(|flag| flag.text == *word).and_then(|flag| flag.at.clone());
    let flags = command.words().iter().skip(1).map(|word| Flag::new(word, origin(word))).collect();
    Compile { flags, dialect: command.dialect, ..written.clone() }
}

/// What would have to be known to tell the debug level.
fn deciding_unknown(compile: &Compile) -> Option<&Unknown> {
    let command = compile.command();
    let effect = command.effect();
    let deciding: Vec<_> = match effect.asks_full {
        None => command.all("").map(|input| input.index).filter(|&at| compile.flags[at].could_be_anything()).collect(),
        Some(asks) => {
            let is_sure = compile.flags.iter().any(|flag| flag.asks_for_device_debug() && flag.unknown.is_none());
            effect.obstacles.iter().map(|obstacle| obstacle.index).chain((!is_sure).then_some(asks)).collect()
        }
    };
    deciding.into_iter().find_map(|at| compile.flags[at].unknown.as_deref())
}

fn unknown_cause(unknown: &Unknown) -> Cause {
    Cause {
        name: Some(unknown.about.clone()),
        remedy: Some("build it, then check the program: cubreak check PROGRAM".into()),
        ..cause(CauseKind::Unknown, Some(unknown.at.clone()))
    }
}

/// The cause for a compile that has `-G`: none, or the flag that defeats it.
fn asked(compile: &Compile) -> Cause {
    let command = compile.command();
    let effect = command.effect();
    let with = place_of(compile, effect.asks_full);
    let worst = effect.obstacles.iter().max_by_key(|obstacle| obstacle.kind.is_fatal());
    let (kind, index) = match worst {
        _ if effect.device == DebugLevel::Full => return Cause { with, ..Cause::default() },
        Some(obstacle) if obstacle.kind.is_fatal() => (CauseKind::Refused, Some(obstacle.index)),
        Some(obstacle) => (CauseKind::Undone, Some(obstacle.index)),
        // clang keeps lines alone when it optimises.
        None => (CauseKind::Undone, command.all("-O").next_back().map(|level| level.index)),
    };
    let name = command.arguments.iter().find(|argument| Some(argument.index) == index).map(|it| it.words.join(" "));
    let remedy = name.as_ref().map(|name| format!("leave `{name}` out of debug builds"));
    Cause { kind, at: place_of(compile, index).or(Some(compile.at.clone())), with, name, remedy }
}

/// The line where `-G` would most naturally be added.
fn flags_line(compile: &Compile) -> Option<Place> {
    let elsewhere = |at: &Place| (&at.file, at.line) != (&compile.at.file, compile.at.line);
    let mut written = compile.flags.iter().filter(|flag| flag.at.as_ref().is_some_and(elsewhere));
    let starting =
        |start: &str| written.clone().find(|flag| flag.text == start || start == "-O" && flag.text.starts_with(start));
    let flag = starting("-g").or_else(|| starting("-O")).or_else(|| written.find(|flag| flag.text.starts_with('-')))?;
    flag.at.clone()
}

fn wrong_architectures(compile: &Compile, gpu: Arch) -> Option<WrongArchitectures> {
    let targets =
        compile.command().targets_without(gpu).filter(|_| !compile.flags.iter().any(Flag::could_be_anything))?;
    Some(WrongArchitectures {
        gpu: gpu.to_string(),
        built: targets.iter().map(|target| target.product()).collect(),
        at: place_of(compile, Some(targets[0].index)),
        remedy: format!("add -gencode arch=compute_{},code={gpu}", gpu.bare()),
    })
}
