//! A CMake string in which every character knows where it was written and when it is there.
//!
//! Text that cannot be evaluated is one private-use character, a *hole*, so that it passes through
//! lists and string commands like any other. Text that is there only under an unknown condition
//! stands beside its alternative, each with its own [`Guard`].

use std::ops::Range;

use super::{files::Origin, guard::Guard};

/// A value with more alternatives than this is not tested one by one.
pub const MAX_CASES: usize = 16;

/// What a piece of unknown text may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hole {
    /// A path, a version or the like, which is taken to hold no debug flag.
    Harmless = 0xF_0000,
    /// Anything, `-G` included.
    Wild = 0x10_0000,
}

impl Hole {
    pub fn of(character: char) -> Option<Self> {
        [Self::Wild, Self::Harmless].into_iter().find(|&kind| character as u32 >= kind as u32)
    }
}

pub fn has_holes(text: &str) -> bool {
    !text.is_ascii() && text.chars().any(|character| Hole::of(character).is_some())
}

/// Text for a report, with `?` for what is not known.
pub fn shown(text: &str) -> String {
    text.replace(|character| Hole::of(character).is_some(), "?")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Run {
    /// The byte after its last.
    end: usize,
    origin: Option<Origin>,
    /// Whether the text stands at its origin byte for byte.
    verbatim: bool,
    guard: Guard,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Value {
    text: String,
    runs: Vec<Run>,
}

impl Value {
    /// Text as it stands in a file.
    pub fn written(text: &str, origin: Origin) -> Self {
        Self::of(text, Some(origin), true)
    }

    /// Text that was worked out from what stands at `origin`.
    pub fn derived(text: &str, origin: Option<Origin>) -> Self {
        Self::of(text, origin, false)
    }

    /// Unknown text. Holes with the same `serial` stand for the same text.
    pub fn hole(kind: Hole, serial: usize, origin: Origin) -> Self {
        let character = char::from_u32(kind as u32 + (serial % 0xFFFE) as u32).unwrap_or(char::MAX);
        Self::derived(&character.to_string(), Some(origin))
    }

    /// `yes` where the guard holds, `no` elsewhere.
    pub fn either(guard: Guard, yes: &Self, no: &Self) -> Self {
        let mut value = yes.under(guard);
        value.push(&no.under(!guard));
        value
    }

    fn of(text: &str, origin: Option<Origin>, verbatim: bool) -> Self {
        let mut value = Self::default();
        value.push_run(text, Run { end: 0, origin, verbatim, guard: Guard::ALWAYS });
        value
    }

    fn push_run(&mut self, text: &str, run: Run) {
        if !text.is_empty() && run.guard.is_possible() {
            self.text += text;
            self.runs.push(Run { end: self.text.len(), ..run });
        }
    }

    fn pieces(&self) -> impl Iterator<Item = (&str, Run)> {
        let starts = std::iter::once(0).chain(self.runs.iter().map(|run| run.end));
        starts.zip(&self.runs).map(|(start, run)| (&self.text[start..run.end], *run))
    }

    /// All its text, with alternatives side by side.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Its text, if nothing about it is unknown.
    pub fn known(&self) -> Option<&str> {
        (self.is_settled() && !has_holes(&self.text)).then_some(&self.text)
    }

    /// Whether it has no alternatives. It may still have holes.
    pub fn is_settled(&self) -> bool {
        self.guards().all(|guard| guard == Guard::ALWAYS)
    }

    /// About how many bytes it takes, for the limits.
    pub fn size(&self) -> usize {
        self.text.len() + self.runs.len() * size_of::<Run>()
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn guards(&self) -> impl Iterator<Item = Guard> + Clone {
        self.runs.iter().map(|run| run.guard)
    }

    /// The guards of the pieces whose text `matters`.
    pub fn guards_where(&self, matters: impl Fn(&str) -> bool) -> impl Iterator<Item = Guard> {
        let uncertain = self.pieces().filter(|(_, run)| run.guard != Guard::ALWAYS);
        uncertain.filter(move |(text, _)| matters(text)).map(|(_, run)| run.guard)
    }

    /// When it is not empty.
    pub fn exists(&self) -> Guard {
        let always = self.guards().find(|&guard| guard == Guard::ALWAYS);
        always.unwrap_or_else(|| self.guards().fold(Guard::NEVER, |any, guard| any | guard))
    }

    pub fn origin(&self) -> Option<Origin> {
        self.runs.iter().find_map(|run| run.origin)
    }

    /// Where its first hole of this kind arose.
    pub fn hole_origin(&self, kind: Hole) -> Option<Origin> {
        self.pieces().find(|(text, _)| text.chars().any(|c| Hole::of(c) == Some(kind))).and_then(|(_, run)| run.origin)
    }

    pub fn push(&mut self, other: &Self) {
        other.pieces().for_each(|(text, run)| self.push_run(text, run));
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        let mut slice = Self::default();
        let first = self.runs.partition_point(|run| run.end <= range.start);
        let mut start = first.checked_sub(1).map_or(0, |before| self.runs[before].end);
        for run in &self.runs[first..] {
            let from = start.max(range.start);
            if from >= range.end {
                break;
            }
            let origin = run.origin.map(|origin| if run.verbatim { origin.plus(from - start) } else { origin });
            slice.push_run(&self.text[from..run.end.min(range.end)], Run { origin, ..*run });
            start = run.end;
        }
        slice
    }

    pub fn trimmed(&self) -> Self {
        let start = self.text.len() - self.text.trim_start().len();
        self.slice(start..start + self.text.trim().len())
    }

    /// The same value with each piece's text changed.
    pub fn mapped(&self, change: impl Fn(&str) -> String) -> Self {
        let mut mapped = Self::default();
        self.pieces().for_each(|(text, run)| mapped.push_run(&change(text), Run { verbatim: false, ..run }));
        mapped
    }

    fn with_guards(&self, change: impl Fn(Guard) -> Guard) -> Self {
        let mut changed = Self::default();
        self.pieces().for_each(|(text, run)| changed.push_run(text, Run { guard: change(run.guard), ..run }));
        changed
    }

    /// The value where `guard` holds, and nothing elsewhere.
    pub fn under(&self, guard: Guard) -> Self {
        self.with_guards(|own| own & guard)
    }

    /// The value for somebody who knows that `context` holds.
    pub fn given(&self, context: Guard) -> Self {
        self.with_guards(|own| own.given(context))
    }

    /// Each text that it can be within `context`, unless there are too many.
    pub fn cases(&self, context: Guard) -> Option<Vec<(Guard, Self)>> {
        let parts = context.split(self.guards(), MAX_CASES)?;
        Some(parts.into_iter().map(|part| (part, self.given(part))).collect())
    }

    /// `new` where `guard` holds and this value elsewhere. What the two share is kept once, so that
    /// a run of conditional appends does not double the value each time.
    pub fn replaced(&self, new: &Self, guard: Guard) -> Self {
        if guard == Guard::ALWAYS {
            return new.clone();
        }
        let (old, mut next, mut merged) = (self.pieces().collect::<Vec<_>>(), 0, Self::default());
        let keep = |merged: &mut Self, pieces: &[(&str, Run)]| {
            pieces.iter().for_each(|&(text, run)| merged.push_run(text, Run { guard: run.guard & !guard, ..run }));
        };
        for (text, run) in new.pieces() {
            let reach = if run.origin.is_some() { old.len() } else { 1 };
            let same = old[next..].iter().take(reach).position(|old| old.0 == text && old.1.origin == run.origin);
            let elsewhere = same.map_or(Guard::NEVER, |skipped| {
                keep(&mut merged, &old[next..next + skipped]);
                next += skipped + 1;
                old[next - 1].1.guard
            });
            merged.push_run(text, Run { guard: guard.choose(run.guard, elsewhere), ..run });
        }
        keep(&mut merged, &old[next..]);
        merged
    }

    /// Its items as a list, empty ones included.
    pub fn all_items(&self) -> Vec<Self> {
        let (mut items, mut item, mut start, mut depth) = (Vec::new(), Self::default(), 0, 0);
        for (at, byte) in self.text.bytes().enumerate() {
            match byte {
                b'[' => depth += 1,
                b']' => depth -= 1,
                b';' if self.text[..at].ends_with('\\') => {
                    item.push(&self.slice(start..at - 1));
                    start = at;
                }
                b';' if depth == 0 => {
                    item.push(&self.slice(start..at));
                    items.push(std::mem::take(&mut item));
                    start = at + 1;
                }
                _ => {}
            }
        }
        if !self.is_empty() {
            item.push(&self.slice(start..self.text.len()));
            items.push(item);
        }
        items
    }

    /// Its items as a list, as an unquoted argument gives them.
    pub fn items(&self) -> Vec<Self> {
        let mut items = self.all_items();
        items.retain(|item| !item.is_empty());
        items
    }

    pub fn join<'a>(items: impl IntoIterator<Item = &'a Self>, separator: &str) -> Self {
        let (mut joined, mut any_before) = (Self::default(), Guard::NEVER);
        for item in items {
            let exists = if item.is_empty() { Guard::ALWAYS } else { item.exists() };
            joined.push_run(separator, Run { end: 0, origin: None, verbatim: false, guard: any_before & exists });
            joined.push(item);
            any_before = any_before | exists;
        }
        joined
    }

    /// This list with more items after it.
    pub fn extended(&self, items: &[Self]) -> Self {
        Self::join(std::iter::once(self).filter(|list| !list.is_empty()).chain(items), ";")
    }

    /// Its words as a shell would split them, without their quotes.
    pub fn words(&self) -> Vec<Self> {
        let (mut words, mut word, mut start, mut quote) = (Vec::new(), Self::default(), 0, None);
        let mut bytes = self.text.bytes().enumerate().chain([(self.text.len(), 0)]);
        while let Some((at, byte)) = bytes.next() {
            let ends_word = at == self.text.len() || quote.is_none() && byte.is_ascii_whitespace();
            match byte {
                b'\\' if quote != Some(b'\'') && at + 1 < self.text.len() => drop(bytes.next()),
                b'"' | b'\'' if quote.is_none_or(|open| open == byte) => quote = quote.xor(Some(byte)),
                _ if ends_word => {}
                _ => continue,
            }
            word.push(&self.slice(start..at));
            start = at + 1;
            if ends_word && !word.is_empty() {
                words.push(std::mem::take(&mut word));
            }
        }
        words
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::derived(text, None)
    }
}

impl From<Guard> for Value {
    fn from(truth: Guard) -> Self {
        Self::either(truth, &"1".into(), &"0".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(values: Vec<Value>) -> Vec<String> {
        values.iter().map(|value| value.text().into()).collect()
    }

    #[test]
    fn lists_and_words_split_as_cmake_and_the_shell_split_them() {
        assert_eq!(texts(Value::from(r"a;;b\;c;[d;e];").all_items()), ["a", "", "b;c", "[d;e]", ""]);
        assert_eq!(texts(Value::from(r#" -a="b 'c" é\ d  -G"#).words()), ["-a=b 'c", "é d", "-G"]);
    }

    #[test]
    fn a_word_keeps_the_spot_where_it_was_written() {
        let start = Origin::default();
        assert_eq!(Value::written("-g -G", start).words()[1].origin(), Some(start.plus(3)));
    }

    #[test]
    fn conditional_appends_do_not_double_a_list() {
        let (mut list, mut guards) = (Value::written("a", Origin::default()), Vec::new());
        for round in 1..=40 {
            let guard = Guard::unknown(Origin::default());
            let mut items = list.given(guard).items();
            items.push(Value::written("b", Origin::default().plus(round)));
            list = list.replaced(&Value::join(&items, ";"), guard);
            guards.push(guard);
        }
        assert_eq!(list.text().len(), 81);
        let two_hold = guards.iter().skip(2).fold(guards[0] & guards[1], |all, &guard| all & !guard);
        assert_eq!(list.given(two_hold).known(), Some("a;b;b"));
    }
}
