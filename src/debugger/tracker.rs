//! What one debugger has said of its breakpoints: ours, and those that the user typed.

use std::collections::{BTreeMap, BTreeSet};

use super::{Observed, TypedBreakpoint, breakpoints::GdbBreakpoint, mi::Value};

/// How the names of host functions start that only keep a breakpoint on its line. They never run.
pub const ANCHOR: &str = "cubreak_anchor_";

#[derive(Default)]
pub(super) struct Tracker {
    /// Our breakpoints, by gdb's numbers.
    pub own: BTreeMap<u32, GdbBreakpoint>,
    /// Higher numbers are the user's. `None` until the script has run.
    pub last_own: Option<u32>,
    pub typed: BTreeMap<u32, TypedBreakpoint>,
    news: BTreeMap<u32, News>,
    /// Ours that were hit since the last stop. A stop itself names only one.
    hit: BTreeSet<u32>,
}

/// The latest on one of ours.
#[derive(Default)]
struct News {
    /// Deleted or disabled.
    is_off: bool,
    /// Whether gdb has taken its condition at some place on its line, once it has such a place.
    is_accepted: Option<bool>,
    /// Whether its line has been in loaded code.
    is_loaded: bool,
    hits: u64,
    /// gdb's number for each of its places, by address.
    places: BTreeMap<u64, String>,
    /// The addresses of those past the end of its function.
    strays: BTreeSet<u64>,
}

/// That of a frame or of a breakpoint's place.
fn address(place: &Value) -> Option<u64> {
    u64::from_str_radix(place.text("addr")?.strip_prefix("0x")?, 16).ok()
}

impl Tracker {
    pub fn note_deletion(&mut self, number: u32) {
        self.typed.remove(&number);
        self.news.entry(number).or_default().is_off = true;
    }

    /// Gives the number of a breakpoint of the user's, if it is new.
    pub fn note(&mut self, breakpoint: &Value) -> Option<u32> {
        let number = breakpoint.text("number")?.parse().ok()?;
        if number > self.last_own? {
            let typed = TypedBreakpoint::read(breakpoint, self.typed.get(&number))?;
            return self.typed.insert(number, typed).is_none().then_some(number);
        }
        let own = self.own.get(&number).filter(|own| !own.is_probe)?;
        let news = self.news.entry(number).or_default();
        news.is_off = breakpoint.text("enabled") == Some("n");
        let hits = breakpoint.text("times").and_then(|times| times.parse().ok()).unwrap_or_default();
        self.hit.extend((hits > std::mem::replace(&mut news.hits, hits)).then_some(number));
        (news.places, news.strays) = Default::default();
        for place in breakpoint.with_descendants() {
            news.places.extend(address(place).zip(place.text("number").map(Into::into)));
            let Some(line) = place.text("line").and_then(|line| line.parse::<u32>().ok()) else { continue };
            if place.text("func").is_some_and(|function| function.starts_with(ANCHOR)) {
                continue;
            }
            if line == own.line {
                let is_accepted = !place.text("enabled").unwrap_or_default().starts_with('N');
                *news.is_accepted.get_or_insert_default() |= is_accepted;
                // Until a kernel is loaded, cuda-gdb gives offsets in it.
                news.is_loaded |= address(place).is_some_and(|address| address > u32::MAX.into());
            } else if own.last_line.is_some_and(|last| line > last) {
                news.strays.extend(address(place));
            }
        }
        None
    }

    /// The numbers of ours that a `*stopped` record is for, the one that it names first.
    pub fn take_hits(&mut self, stopped: &Value) -> Vec<u32> {
        let named = stopped.text("bkptno").and_then(|number| number.parse().ok());
        let others = std::mem::take(&mut self.hit).into_iter().filter(|&number| Some(number) != named);
        let is_own = |number: &u32| self.own.contains_key(number);
        named.filter(is_own).map_or_else(Vec::new, |named| [named].into_iter().chain(others).collect())
    }

    /// Whether a stop is in another function. gdb moves a breakpoint there in a module that has no code for its own.
    pub fn is_stray(&self, number: u32, stopped: &Value) -> bool {
        let here = stopped.get("frame").and_then(address);
        self.news.get(&number).zip(here).is_some_and(|(news, here)| news.strays.contains(&here))
    }

    /// The command that disables a breakpoint where it has stopped, but not in code that is loaded later. It may fail
    /// after it has done so.
    pub fn disabling_here(&self, number: u32, stopped: &Value) -> String {
        let here = stopped.get("frame").and_then(address);
        match self.news.get(&number).zip(here).and_then(|(news, here)| news.places.get(&here)) {
            Some(place) if place.contains('.') => format!("-break-disable {place}"),
            // gdb takes `1.1` for the whole breakpoint if that is its only place, but not a range.
            Some(_) => format!("-break-disable {number}.1-2"),
            None => format!("-break-disable {number}"),
        }
    }

    fn is_off(&self, number: u32) -> bool {
        self.news.get(&number).is_some_and(|news| news.is_off)
    }

    /// The positions of the breakpoints that are deleted or disabled.
    pub fn removed(&self) -> Vec<usize> {
        let off = self.own.iter().filter(|&(&number, own)| !own.is_probe && self.is_off(number));
        off.flat_map(|(_, own)| own.serves.iter().copied()).collect()
    }

    /// Adds what tells why a breakpoint was not reached.
    pub fn report(&self, observed: &mut Observed) {
        for (number, own) in &self.own {
            let news = self.news.get(number);
            if own.is_probe {
                observed.probed.extend(&own.serves);
                observed.entered.extend(own.serves.iter().filter(|_| self.is_off(*number)));
            } else if news.is_some_and(|news| news.is_accepted == Some(false)) {
                observed.refused.extend(&own.serves);
            } else if own.replaces_probe && !news.is_some_and(|news| news.is_loaded) {
                observed.probed.extend(&own.serves);
            }
        }
    }
}
