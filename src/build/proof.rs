//! Finding the settings with which a build that records nothing reproduces the user's program.
//!
//! A trial is a build with no debug flags. One that gives the same code and data is the proof. Short of
//! that, as after an edit, a guess stands only if every setting that could explain the rest does worse.

use std::{collections::HashSet, fmt, path::PathBuf};

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};

use super::{
    fingerprint::{self, Distance, Fingerprint},
    supervise::NeverCompiled,
};
use crate::{base::text, nvcc::Code};

/// How many builds are tried before cubreak asks.
pub const MAX_TRIALS: usize = 24;
const WAY_OUT: &str = "say how, with -D NAME=VALUE or --build-command 'CMD'; cubreak remembers either";

/// What the user may have added to the build.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Guess {
    /// As `-D` gives them. For Make, a word with no `=` is a goal.
    pub definitions: Vec<String>,
    /// nvcc's flags, which every compile gets in place of those that say otherwise.
    pub flags: Vec<String>,
}

impl Guess {
    pub fn of_flag(flag: impl Into<String>) -> Self {
        Self { flags: vec![flag.into()], ..Self::default() }
    }

    pub fn of_definition(definition: String) -> Self {
        Self { definitions: vec![definition], ..Self::default() }
    }

    pub fn with(&self, more: &Self) -> Self {
        Self {
            definitions: [&self.definitions[..], &more.definitions].concat(),
            flags: [&self.flags[..], &more.flags].concat(),
        }
    }
}

impl fmt::Display for Guess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::command_line(self.definitions.iter().chain(&self.flags)))
    }
}

/// One more setting to try.
pub struct Candidate {
    pub change: Guess,
    /// Whether it is likely enough that it must be ruled out. Others are taken only if they do better.
    pub must_be_excluded: bool,
}

/// How a trial came out.
pub struct Trial {
    /// Why it made no program. Its objects may still be compared.
    pub failure: Option<anyhow::Error>,
    /// `None` if it made nothing that the user has.
    distance: Option<Distance>,
    is_exact: bool,
    /// If not, no flag can make it come out otherwise.
    ran_compiler: bool,
    identity: u64,
    device_identity: u64,
    /// What the user's device code is for, if the trial's is for something else.
    other_targets: Option<Vec<Code>>,
}

/// A file of the user's, and what a trial made in its place.
pub type Pair = (PathBuf, PathBuf);

impl Trial {
    pub fn of(products: &[Pair], objects: &[Pair], failure: Option<anyhow::Error>) -> Self {
        let read = |pairs: &[Pair]| -> Vec<_> {
            pairs.iter().filter_map(|(old, new)| Fingerprint::of(old).ok().zip(Fingerprint::of(new).ok())).collect()
        };
        let compared = read(if products.is_empty() { objects } else { products });
        let distance = (!compared.is_empty()).then(|| compared.iter().map(|(old, new)| old.distance(new)).sum());
        let for_other_gpus = compared.iter().find(|(old, new)| !old.targets().eq(new.targets()));
        Self {
            is_exact: failure.is_none() && distance.is_some() && compared.iter().all(|(old, new)| old.equals(new)),
            ran_compiler: !objects.is_empty(),
            failure,
            distance,
            identity: fingerprint::hash(Vec::from_iter(compared.iter().map(|(_, new)| new))),
            device_identity: fingerprint::hash(Vec::from_iter(compared.iter().map(|(_, new)| new.device_identity()))),
            other_targets: for_other_gpus.map(|(old, _)| old.targets().collect()),
        }
    }

    /// Less is closer.
    fn rank(&self) -> impl Ord + use<> {
        (!self.is_exact, self.failure.is_some(), self.distance.is_none(), self.distance)
    }

    /// Whether it is as near as `other`, and yet another program.
    fn is_rival_of(&self, other: &Self) -> bool {
        self.rank() == other.rank() && self.identity != other.identity
    }

    fn has_same_code(&self) -> bool {
        self.failure.is_none() && self.distance.is_some_and(|distance| distance.code == 0)
    }
}

pub struct Search<'a> {
    /// The user's program, as it is shown.
    pub program: String,
    /// The build, as it is shown.
    pub command: String,
    /// Whether a file was edited since the program was built, so that no build may reproduce it.
    pub is_edited: bool,
    /// Whether the first guess was seen to make the device code before that edit.
    pub is_device_proved: bool,
    /// What held for the user's build before this one.
    pub former: Option<Guess>,
    /// What the program's device code is for.
    pub targets: Vec<Code>,
    pub candidates: &'a dyn Fn(&Guess) -> Vec<Candidate>,
    pub trial: &'a dyn Fn(&Guess) -> Result<Trial>,
}

impl Search<'_> {
    /// The settings, and whether they reproduce the program exactly.
    pub fn from(&self, mut best: Guess) -> Result<(Guess, bool)> {
        let former = self.former.clone().map(|guess| (self.trial)(&guess).map(|outcome| (guess, outcome)));
        let (former, mut rivals) = (former.transpose()?, Vec::new());
        if let Some((guess, Trial { is_exact: true, .. })) = former {
            return Ok((guess, true));
        }
        let mut outcome = (self.trial)(&best)?;
        match former {
            Some((guess, other)) if other.rank() < outcome.rank() => (best, outcome) = (guess, other),
            Some((guess, other)) if other.is_rival_of(&outcome) => rivals.push(guess),
            _ => {}
        }
        // Architectures are the one setting that the program states, and the one that is most often overridden.
        let targets = outcome.other_targets.clone().or(outcome.distance.is_none().then(|| self.targets.clone()));
        let may_help = outcome.ran_compiler && !outcome.is_exact && !outcome.has_same_code();
        if let Some(targets) = targets.filter(|targets| may_help && !targets.is_empty()) {
            let retargeted = best.with(&Guess { flags: architecture_flags(&targets), ..Guess::default() });
            let other = (self.trial)(&retargeted)?;
            if other.rank() < outcome.rank() {
                (best, outcome) = (retargeted, other);
            }
        }

        let mut tried = HashSet::new();
        while !outcome.is_exact {
            let is_plausible = outcome.has_same_code() || self.is_edited && outcome.failure.is_none();
            let mut candidates = (self.candidates)(&best);
            candidates
                .retain(|candidate| !tried.contains(&best.with(&candidate.change)) && !self.has(&best, candidate));
            candidates.retain(|candidate| outcome.ran_compiler || candidate.change.flags.is_empty());
            // Those that need not be excluded are worth a build only as a way to the proof.
            if is_plausible && (self.is_edited || candidates.iter().all(|candidate| !candidate.must_be_excluded)) {
                candidates.retain(|candidate| candidate.must_be_excluded);
            }
            let Some(Candidate { change, must_be_excluded }) = candidates.into_iter().next() else { break };
            if tried.len() == MAX_TRIALS {
                rivals.push(change);
                break;
            }
            let guess = best.with(&change);
            let other = (self.trial)(&guess)?;
            tried.insert(guess.clone());
            if self.is_device_proved && outcome.failure.is_none() && other.device_identity != outcome.device_identity {
                continue;
            }
            if other.rank() < outcome.rank() {
                (best, outcome, rivals) = (guess, other, Vec::new());
            } else if must_be_excluded && other.is_rival_of(&outcome) {
                rivals.push(change);
            }
        }
        match outcome {
            Trial { is_exact: true, .. } => Ok((best, true)),
            // After an edit the fault is likely the user's own, and is shown as the compiler gave it.
            Trial { failure: Some(failure), .. } if self.is_edited || failure.is::<NeverCompiled>() => Err(failure),
            Trial { failure: Some(failure), .. } => Err(anyhow!(
                "cannot tell how {} was built: its plain build fails\n{failure:#}\n{WAY_OUT}",
                self.program
            )),
            _ if rivals.is_empty() && (self.is_edited || outcome.has_same_code()) => Ok((best, false)),
            _ => Err(self.refusal(&best, &rivals)),
        }
    }

    /// Whether the guess already sets what the candidate would.
    fn has(&self, guess: &Guess, candidate: &Candidate) -> bool {
        let name = |flag: &String| match flag.strip_prefix("-O") {
            Some(_) => "-O".to_owned(),
            None => flag.split('=').next().unwrap_or_default().to_owned(),
        };
        candidate.change.flags.iter().any(|flag| guess.flags.iter().any(|own| name(own) == name(flag)))
    }

    fn refusal(&self, best: &Guess, rivals: &[Guess]) -> anyhow::Error {
        let Self { program, command, .. } = self;
        let names = rivals.iter().flat_map(|rival| rival.definitions.iter().chain(&rival.flags));
        let names: Vec<_> = names.filter_map(|setting| setting.trim_start_matches("-D").split('=').next()).collect();
        let tried = if *best == Guess::default() { String::new() } else { format!(" with {best}") };
        let cause = match (self.is_edited, names.is_empty()) {
            (true, _) => format!("it was built before an edit, and may have had another {}", names.join(" or ")),
            (false, false) => {
                format!("`{command}`{tried} makes another program, perhaps for lack of {}", names.join(" or "))
            }
            (false, true) => {
                format!("`{command}`{tried} makes another program, and no setting that was tried makes this one")
            }
        };
        let build_first = if self.is_edited { "build it again yourself, or " } else { "" };
        anyhow!("cannot tell how {program} was built: {cause}\n{build_first}{WAY_OUT}")
    }
}

/// nvcc's flags for this device code. Machine code is taken to come from PTX of its own architecture.
pub fn architecture_flags(targets: &[Code]) -> Vec<String> {
    targets.iter().map(|code| code.option(code.arch())).collect()
}
