//! Whether an edit helps Debug and harms nothing.

use std::{cell::OnceCell, rc::Rc};

use anyhow::Result;

use crate::{
    base::level::DebugLevel,
    nvcc::Dialect,
    project::cmake::{
        CmakeProject,
        compile::Compile,
        language::{files::Files, value::shown},
        model::Route,
        prediction::{Outcome, Prediction},
        setup::{BUILD_TYPE, CONFIGURATIONS, Setup},
    },
};

/// The commands of each compile. `None` stands for one that is so malformed that it fails anyway.
type Commands = Vec<Option<Vec<String>>>;

/// A project with the edits so far.
pub struct State {
    pub debug: CmakeProject,
    predictions: Vec<Prediction>,
    others: OnceCell<Option<Commands>>,
}

/// How many things stand between a compile and full debug info, unless that is not known or not ours to mend.
fn distance(compile: &Compile, prediction: &Prediction) -> Option<usize> {
    prediction.level().filter(|_| compile.route != Route::Custom && compile.dialect == Dialect::Nvcc)?;
    let is_forced = !prediction.is_full() && compile.configuration.known().is_some_and(|name| name != "Debug");
    let one = |outcome: &Outcome| {
        let effect = &outcome.effect;
        // A command that nvcc refuses is worse than one without -G, so obstacles are cleared first.
        let is_refused = effect.asks_full.is_some() && effect.obstacles.iter().any(|obstacle| obstacle.kind.is_fatal());
        let lacks =
            [effect.asks_full.is_none(), effect.host != DebugLevel::Full].into_iter().filter(|&lacks| lacks).count();
        let lto =
            outcome.words.iter().filter(|word| word.text().contains("lto_") || word.text().ends_with("-dlto")).count();
        lacks
            + lto
            + effect.obstacles.len()
            + 3 * usize::from(is_refused)
            + 10 * usize::from(outcome.malformed.is_some())
    };
    Some(prediction.outcomes.iter().map(one).max()? + 10 * usize::from(is_forced))
}

/// Whether Debug still has every flag but those about optimisation and debug info.
fn keeps_flags(before: &Outcome, after: &Outcome) -> bool {
    const MAY_GO: [&str; 7] = ["-O", "-lineinfo", "-dopt", "-dlto", "-Xptxas", "-Xcicc", "-gencode"];
    let words: Vec<_> = after.words.iter().map(|word| shown(word.text())).collect();
    let arguments = before.command.arguments.iter().filter(|argument| !MAY_GO.contains(&argument.name.as_str()));
    let keeps_architectures =
        before.command.targets().is_none() || after.command.has("-gencode") || after.command.has("-arch");
    before.malformed.is_some()
        || keeps_architectures
            && arguments.flat_map(|argument| &argument.words).all(|word| words.contains(&shown(word)))
}

impl State {
    pub fn of(setup: &Setup, files: Rc<Files>) -> Result<Self> {
        let debug = CmakeProject::evaluate(setup.with(BUILD_TYPE, "Debug"), files)?;
        let predictions = debug.compiles.all.iter().map(Prediction::of).collect();
        Ok(Self { debug, predictions, others: OnceCell::new() })
    }

    fn compiles(&self) -> impl Iterator<Item = (&Compile, &Prediction)> {
        self.debug.compiles.all.iter().zip(&self.predictions)
    }

    pub fn faulty(&self) -> impl Iterator<Item = (&Compile, &Prediction)> {
        self.compiles()
            .filter(|(compile, prediction)| distance(compile, prediction).is_some_and(|distance| distance > 0))
    }

    /// How much nearer the wanted compiles are, if they are and nothing else in Debug suffers.
    pub fn gain_over(&self, before: &Self, wanted: &dyn Fn(&Compile) -> bool) -> Option<usize> {
        let is_alike = self.predictions.len() == before.predictions.len()
            && self.debug.model.targets.len() == before.debug.model.targets.len()
            && self.debug.model.refusal().is_some() == before.debug.model.refusal().is_some();
        let mut gain = is_alike.then_some(0)?;
        for ((new, now), (old, then)) in self.compiles().zip(before.compiles()) {
            let is_unforced = new.configuration.text() != old.configuration.text();
            (new.is_same(old) && (is_unforced || keeps_flags(&then.outcomes[0], &now.outcomes[0]))).then_some(())?;
            let Some(was) = distance(old, then) else { continue };
            let nearer = was.checked_sub(distance(new, now)?)?;
            // A source that the user has exempted may be one that -G breaks.
            (wanted(old) || now.level() == then.level()).then_some(())?;
            gain += if wanted(old) { nearer } else { 0 };
        }
        Some(gain).filter(|&gain| gain > 0)
    }

    fn other_commands(&self) -> Option<&Commands> {
        let commands = |compile: &Compile| {
            let outcomes = Prediction::of(compile).outcomes;
            let words = outcomes.iter().flat_map(|outcome| &outcome.words).chain(&compile.link);
            outcomes[0].malformed.is_none().then(|| words.map(|word| shown(word.text())).collect())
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
