//! Whether an edit helps Debug and harms nothing.

use std::{cell::OnceCell, rc::Rc};

use anyhow::Result;

use super::edit::{self, Edit};
use crate::{
    base::level::DebugLevel,
    nvcc::Dialect,
    project::cmake::{
        CmakeProject,
        compile::Compile,
        language::{files::Files, value::shown},
        model::Route,
        prediction::{Alternative, Prediction},
        setup::{BUILD_TYPE, CONFIGURATIONS, Setup},
    },
    project::conflicts::{Conflicts, Removal, SourceScan},
};

/// The commands of each compile. `None` stands for one that is so malformed that it fails anyway.
type Commands = Vec<Option<Vec<String>>>;

/// A project with the edits so far.
pub struct State {
    pub debug: CmakeProject,
    predictions: Vec<Prediction>,
    others: OnceCell<Option<Commands>>,
    scan: Rc<SourceScan>,
    /// For each compile, whether it had `-G` before any edit. The project has then met its conflicts already.
    was_full: Rc<[bool]>,
}

/// One compile in Debug.
pub struct Judged<'a> {
    pub compile: &'a Compile,
    /// Of the commands that it may turn out to be, the one that is furthest from working with `-G`.
    pub alternative: &'a Alternative,
    pub conflicts: Conflicts,
    /// How many things stand between it and full debug info. `None` if that is unknown, or not ours to fix.
    pub distance: Option<usize>,
    level: Option<DebugLevel>,
}

fn distance(compile: &Compile, prediction: &Prediction, conflicts: &Conflicts) -> Option<usize> {
    prediction
        .level()
        .filter(|_| matches!(compile.route, Route::Native | Route::Findcuda) && compile.dialect == Dialect::Nvcc)?;
    let is_forced = !prediction.is_full() && compile.configuration.known().is_some_and(|name| name != "Debug");
    let one = |alternative: &Alternative| {
        let effect = &alternative.effect;
        // A command that may fail is worse than one without -G, so -G never comes before its conflicts are cleared.
        let is_harmless = |removal: &&Removal| {
            effect.obstacles.iter().any(|obstacle| obstacle.index == removal.index && !obstacle.kind.is_fatal())
        };
        let may_fail =
            effect.asks_full.is_some() && conflicts.count() > conflicts.remove.iter().filter(is_harmless).count();
        let lacks =
            [effect.asks_full.is_none(), effect.host != DebugLevel::Full].into_iter().filter(|&lacks| lacks).count();
        let lto = alternative
            .words
            .iter()
            .filter(|word| word.text().contains("lto_") || word.text().ends_with("-dlto"))
            .count();
        lacks + lto + conflicts.count() + 10 * usize::from(may_fail) + 30 * usize::from(alternative.malformed.is_some())
    };
    Some(prediction.alternatives.iter().map(one).max()? + 30 * usize::from(is_forced))
}

/// Whether Debug still has every flag but those about optimisation and debug info, and those that fight `-G`.
fn keeps_flags(Judged { alternative: before, conflicts, .. }: &Judged, after: &Alternative) -> bool {
    const MAY_GO: [&str; 7] = ["-O", "-lineinfo", "-dopt", "-dlto", "-Xptxas", "-Xcicc", "-gencode"];
    let words: Vec<_> = after.words.iter().map(|word| shown(word.text())).collect();
    let arguments = before.command.arguments.iter().filter(|argument| !MAY_GO.contains(&argument.name.as_str()));
    let arguments = arguments.filter(|argument| !conflicts.removes(argument.index));
    let keeps_architectures =
        before.command.targets().is_none() || after.command.has("-gencode") || after.command.has("-arch");
    before.malformed.is_some()
        || keeps_architectures
            && arguments.flat_map(|argument| &argument.words).all(|word| words.contains(&shown(word)))
}

impl State {
    pub fn of(setup: &Setup, files: Rc<Files>) -> Result<Self> {
        let (debug, _) = CmakeProject::with_cuda(setup.with(BUILD_TYPE, "Debug"), files)?;
        let predictions: Vec<_> = debug.compiles.all.iter().map(Prediction::of).collect();
        let (scan, was_full) = (debug.scan().clone(), predictions.iter().map(Prediction::is_full).collect());
        Ok(Self { debug, predictions, others: OnceCell::new(), scan, was_full })
    }

    /// The project with more edits, unless they break it or change what it builds.
    pub fn after(&self, edits: &[Edit]) -> Option<Self> {
        let files = self.debug.files.with_scripts(edit::apply(edits)).ok()?;
        let debug = CmakeProject::evaluate(self.debug.setup.clone(), files.into()).ok()?;
        let (new, old) = (&debug.compiles.all, &self.debug.compiles.all);
        let is_alike = new.len() == old.len()
            && new.iter().zip(old).all(|(new, old)| new.is_same(old))
            && debug.model.targets.len() == self.debug.model.targets.len()
            && debug.model.refusal().is_some() == self.debug.model.refusal().is_some();
        let predictions = is_alike.then(|| new.iter().map(Prediction::of).collect())?;
        let (scan, was_full) = (self.scan.clone(), self.was_full.clone());
        Some(Self { debug, predictions, others: OnceCell::new(), scan, was_full })
    }

    /// In the same order in every state.
    pub fn compiles(&self) -> impl Iterator<Item = Judged<'_>> {
        let all = self.debug.compiles.all.iter().zip(&self.predictions).zip(&*self.was_full);
        all.map(|((compile, prediction), was_full)| {
            let (alternative, conflicts) = match was_full {
                true => (&prediction.alternatives[0], Conflicts::default()),
                false => prediction.with_most_conflicts(compile, &self.scan),
            };
            let (distance, level) = (distance(compile, prediction, &conflicts), prediction.level());
            Judged { compile, alternative, conflicts, distance, level }
        })
    }

    /// How much nearer each compile is, if nothing in Debug suffers. One that is not wanted gains nothing.
    pub fn gains_over(&self, before: &Self, wanted: &dyn Fn(&Compile) -> bool) -> Option<Vec<usize>> {
        let gain = |(new, old): (Judged, Judged)| {
            let is_unforced = new.compile.configuration.text() != old.compile.configuration.text();
            (is_unforced || keeps_flags(&old, new.alternative)).then_some(())?;
            let Some(was) = old.distance else { return Some(0) };
            let nearer = was.checked_sub(new.distance?)?;
            // A source that the user has exempted may be one that -G breaks.
            if wanted(old.compile) { Some(nearer) } else { (new.level == old.level).then_some(0) }
        };
        self.compiles().zip(before.compiles()).map(gain).collect()
    }

    fn other_commands(&self) -> Option<&Commands> {
        let commands = |compile: &Compile| {
            let alternatives = Prediction::of(compile).alternatives;
            let words = alternatives.iter().flat_map(|alternative| &alternative.words).chain(&compile.link);
            alternatives[0].malformed.is_none().then(|| {
                let rdc = compile.is_rdc.then(|| "-rdc=true".to_owned());
                words.map(|word| shown(word.text())).chain(rdc).collect()
            })
        };
        let evaluate = || {
            let mut all = Vec::new();
            for name in &CONFIGURATIONS[1..] {
                let project =
                    CmakeProject::evaluate(self.debug.setup.with(BUILD_TYPE, name), self.debug.files.clone()).ok()?;
                all.extend(project.compiles.all.iter().map(commands));
            }
            Some(all)
        };
        self.others.get_or_init(evaluate).as_ref()
    }

    pub fn leaves_other_configurations(&self, before: &Self) -> bool {
        self.other_commands().zip(before.other_commands()).is_some_and(|(now, then)| {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| then.is_none() || now == then)
        })
    }
}
