//! Truth that may hang on things which cannot be evaluated.
//!
//! Each such thing is a boolean unknown, and a [`Guard`] is a formula over them, kept as a binary
//! decision diagram. That makes equal formulas identical, so a flag that both sides of an unknown
//! `if` add is known to be there.

use std::{
    cell::RefCell,
    collections::HashMap,
    hash::BuildHasherDefault,
    ops::{BitAnd, BitOr, Not},
};

use rapidhash::fast::RapidHasher;

use super::files::Origin;

type Table<K, V> = HashMap<K, V, BuildHasherDefault<RapidHasher<'static>>>;

/// How many paths may lead through a formula.
const MAX_PATHS: u32 = 256;

/// The circumstances in which something holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Guard(u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Decision {
    unknown: u32,
    yes: Guard,
    no: Guard,
}

#[derive(Default)]
struct Diagram {
    /// Where each unknown arose.
    unknowns: Vec<Origin>,
    decisions: Vec<Decision>,
    /// How many paths lead from each decision to an answer.
    paths: Vec<u32>,
    guards: Table<Decision, Guard>,
    choices: Table<[Guard; 3], Guard>,
    stand_ins: Table<Guard, Guard>,
}

thread_local! {
    // One table for the thread lets guards be plain numbers that combine with operators.
    static DIAGRAM: RefCell<Diagram> = RefCell::default();
}

impl Diagram {
    fn decision(&self, guard: Guard) -> Option<Decision> {
        guard.0.checked_sub(2).map(|index| self.decisions[index as usize])
    }

    fn paths(&self, guard: Guard) -> u32 {
        guard.0.checked_sub(2).map_or(1, |index| self.paths[index as usize])
    }

    fn guard(&mut self, decision: Decision) -> Guard {
        if decision.yes == decision.no {
            return decision.yes;
        }
        let paths = self.paths(decision.yes).saturating_add(self.paths(decision.no));
        *self.guards.entry(decision).or_insert_with(|| {
            self.paths.push(paths);
            self.decisions.push(decision);
            Guard(self.decisions.len() as u32 + 1)
        })
    }

    fn unknown(&mut self, origin: Origin) -> Guard {
        self.unknowns.push(origin);
        self.guard(Decision { unknown: self.unknowns.len() as u32 - 1, yes: Guard::ALWAYS, no: Guard::NEVER })
    }

    /// Formulas that build on each other grow without bound, so a large one is replaced by an unknown of its own.
    /// That can only make an answer unknown, never wrong.
    fn choose_bounded(&mut self, parts: [Guard; 3]) -> Guard {
        let exact = self.choose(parts);
        let Some(top) = self.decision(exact).filter(|_| self.paths(exact) > MAX_PATHS) else { return exact };
        if !self.stand_ins.contains_key(&exact) {
            let unknown = self.unknown(self.unknowns[top.unknown as usize]);
            self.stand_ins.insert(exact, unknown);
        }
        self.stand_ins[&exact]
    }

    fn choose(&mut self, parts: [Guard; 3]) -> Guard {
        if let Some(known) = parts[0].settled(parts[1], parts[2]).or_else(|| self.choices.get(&parts).copied()) {
            return known;
        }
        // The newest unknown is on top, so that entering an `if` adds one decision to its parent's guard.
        let decisions = parts.map(|part| self.decision(part));
        let unknown = decisions.iter().flatten().map(|decision| decision.unknown).max().unwrap_or_default();
        let side = |pick: fn(Decision) -> Guard| {
            [0, 1, 2].map(|at| decisions[at].filter(|decision| decision.unknown == unknown).map_or(parts[at], pick))
        };
        let (yes, no) = (self.choose(side(|decision| decision.yes)), self.choose(side(|decision| decision.no)));
        let guard = self.guard(Decision { unknown, yes, no });
        self.choices.insert(parts, guard);
        guard
    }
}

impl Guard {
    pub const NEVER: Self = Self(0);
    pub const ALWAYS: Self = Self(1);

    /// A new unknown, which arises at `origin`.
    pub fn unknown(origin: Origin) -> Self {
        DIAGRAM.with_borrow_mut(|diagram| diagram.unknown(origin))
    }

    /// How much work guards have cost so far.
    pub fn effort() -> usize {
        DIAGRAM.with_borrow(|diagram| diagram.choices.len())
    }

    fn settled(self, yes: Self, no: Self) -> Option<Self> {
        match (self, yes, no) {
            (Self::NEVER, ..) => Some(no),
            (Self::ALWAYS, ..) => Some(yes),
            (_, Self::ALWAYS, Self::NEVER) => Some(self),
            _ => (yes == no).then_some(yes),
        }
    }

    /// `yes` where this holds, `no` elsewhere.
    pub fn choose(self, yes: Self, no: Self) -> Self {
        self.settled(yes, no)
            .unwrap_or_else(|| DIAGRAM.with_borrow_mut(|diagram| diagram.choose_bounded([self, yes, no])))
    }

    pub fn is_possible(self) -> bool {
        self != Self::NEVER
    }

    /// This guard for somebody who knows that `context` holds.
    pub fn given(self, context: Self) -> Self {
        match (self & context, context) {
            (Self::NEVER, _) => Self::NEVER,
            (both, context) if both == context => Self::ALWAYS,
            _ => self,
        }
    }

    /// Where the newest unknown that it hangs on arose.
    pub fn unknown_origin(self) -> Option<Origin> {
        DIAGRAM.with_borrow(|diagram| Some(diagram.unknowns[diagram.decision(self)?.unknown as usize]))
    }

    /// This guard cut into parts that each settle all of `guards`, unless there are more than `most`.
    pub fn split(self, guards: impl IntoIterator<Item = Self>, most: usize) -> Option<Vec<Self>> {
        let mut parts = vec![self];
        for guard in guards.into_iter().filter(|&guard| guard != Self::ALWAYS) {
            parts = parts.iter().flat_map(|&part| [part & guard, part & !guard]).filter(|p| p.is_possible()).collect();
            if parts.len() > most {
                return None;
            }
        }
        Some(parts)
    }

    /// One part of this guard that settles all of `guards`.
    pub fn sample(self, guards: impl IntoIterator<Item = Self>) -> Self {
        guards.into_iter().fold(self, |part, guard| if (part & guard).is_possible() { part & guard } else { part })
    }
}

impl From<bool> for Guard {
    fn from(holds: bool) -> Self {
        Self(holds.into())
    }
}

impl BitAnd for Guard {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        self.choose(other, Self::NEVER)
    }
}

impl BitOr for Guard {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        self.choose(Self::ALWAYS, other)
    }
}

impl Not for Guard {
    type Output = Self;
    fn not(self) -> Self {
        self.choose(Self::NEVER, Self::ALWAYS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_formulas_are_identical() {
        let [a, b] = [(); 2].map(|()| Guard::unknown(Origin::default()));
        assert_eq!((a & b) | (a & !b), a);
        assert_eq!(!(a | b), !b & !a);
        assert_eq!(a | !a, Guard::ALWAYS);
        assert_eq!((a.given(a & b), a.given(!a), a.given(b)), (Guard::ALWAYS, Guard::NEVER, a));
        assert_eq!(Guard::ALWAYS.split([a, a & b], 3).unwrap(), [a & b, a & !b, !a]);
        assert_eq!(Guard::ALWAYS.split([a, b], 3), None);
    }
}
