//! Text in which every character remembers where it was written.
//!
//! Make cuts and joins text at any character, so a coarser grain would lose origins.

use std::{path::PathBuf, rc::Rc};

use crate::{
    base::place::Place,
    project::flow::{Flag, UNKNOWN, Unknown},
};

/// An entry of [`Origins::unknowns`].
pub type UnknownId = u32;

#[derive(Clone, Copy, Debug, Default)]
pub struct SpannedChar {
    pub c: char,
    /// An entry of [`Origins::files`].
    pub file: u32,
    /// 0 for text that no file holds.
    pub line: u32,
    pub column: u32,
    /// Why it may be absent, or is [`UNKNOWN`].
    pub unknown: Option<UnknownId>,
}

pub type Text = Vec<SpannedChar>;

pub fn plain(text: &str) -> Text {
    text.chars().map(|c| SpannedChar { c, ..SpannedChar::default() }).collect()
}

pub fn string(text: &[SpannedChar]) -> String {
    text.iter().map(|ch| ch.c).collect()
}

pub fn words(text: &[SpannedChar]) -> impl DoubleEndedIterator<Item = &[SpannedChar]> {
    text.split(|ch| ch.c.is_ascii_whitespace()).filter(|word| !word.is_empty())
}

pub fn joined<W: AsRef<[SpannedChar]>>(words: impl IntoIterator<Item = W>) -> Text {
    let mut text = Text::new();
    for word in words.into_iter().filter(|word| !word.as_ref().is_empty()) {
        text.extend((!text.is_empty()).then(|| SpannedChar { c: ' ', ..SpannedChar::default() }));
        text.extend(word.as_ref());
    }
    text
}

pub fn trimmed(text: &[SpannedChar]) -> &[SpannedChar] {
    let is_ink = |ch: &SpannedChar| !ch.c.is_ascii_whitespace();
    let start = text.iter().position(is_ink).unwrap_or(text.len());
    &text[start..text.iter().rposition(is_ink).map_or(start, |last| last + 1)]
}

/// The first word, and what follows it.
pub fn first_word(text: &[SpannedChar]) -> (String, &[SpannedChar]) {
    let text = trimmed(text);
    let end = text.iter().position(|ch| ch.c.is_ascii_whitespace() || ch.c == '(').unwrap_or(text.len());
    (string(&text[..end]), trimmed(&text[end..]))
}

pub fn same(one: &[SpannedChar], other: &[SpannedChar]) -> bool {
    one.len() == other.len() && one.iter().zip(other).all(|(one, other)| one.c == other.c)
}

pub fn find(text: &[SpannedChar], part: &[SpannedChar]) -> Option<usize> {
    if part.is_empty() { None } else { text.windows(part.len()).position(|window| same(window, part)) }
}

/// The first of `wanted` that is outside all brackets.
pub fn find_outside(text: &[SpannedChar], wanted: &[char]) -> Option<usize> {
    let mut depth = 0;
    text.iter().position(|ch| {
        let is_found = depth <= 0 && wanted.contains(&ch.c);
        depth += i32::from(matches!(ch.c, '(' | '{')) - i32::from(matches!(ch.c, ')' | '}'));
        is_found
    })
}

/// The text on each side of the first `separator` outside all brackets.
pub fn split_outside(text: &[SpannedChar], separator: char) -> (&[SpannedChar], Option<&[SpannedChar]>) {
    find_outside(text, &[separator]).map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])))
}

pub fn unknown_in(text: &[SpannedChar]) -> Option<UnknownId> {
    text.iter().find_map(|ch| ch.unknown)
}

pub fn has_unknown(text: &[SpannedChar]) -> bool {
    text.iter().any(|ch| ch.c == UNKNOWN)
}

pub fn depending_on(text: &[SpannedChar], unknown: Option<UnknownId>) -> Text {
    text.iter().map(|ch| SpannedChar { unknown: ch.unknown.or(unknown), ..*ch }).collect()
}

/// Whether the text holds anything but space, or else why that is not known.
pub fn is_filled(text: &[SpannedChar]) -> Result<bool, UnknownId> {
    let is_sure = text.iter().any(|ch| ch.unknown.is_none() && !ch.c.is_ascii_whitespace());
    unknown_in(text).filter(|_| !is_sure).map_or(Ok(is_sure), Err)
}

/// The part of `word` that the `%` of `pattern` stands for; empty if the pattern has none and is equal.
pub fn stem<'a>(pattern: &[SpannedChar], word: &'a [SpannedChar]) -> Option<&'a [SpannedChar]> {
    let Some(at) = pattern.iter().position(|ch| ch.c == '%') else {
        return same(pattern, word).then_some(&[]);
    };
    let end = word.len().checked_sub(pattern.len() - at - 1).filter(|end| *end >= at)?;
    (same(&pattern[..at], &word[..at]) && same(&pattern[at + 1..], &word[end..])).then(|| &word[at..end])
}

pub fn with_stem(pattern: &[SpannedChar], stem: &[SpannedChar]) -> Text {
    match pattern.iter().position(|ch| ch.c == '%') {
        Some(at) => [&pattern[..at], stem, &pattern[at + 1..]].concat(),
        None => pattern.into(),
    }
}

/// What the numbers in a [`SpannedChar`] refer to.
#[derive(Default)]
pub struct Origins {
    pub files: Vec<PathBuf>,
    pub unknowns: Vec<Rc<Unknown>>,
}

impl Origins {
    /// Where the text starts, and as much of it as was written there in one piece.
    pub fn place(&self, text: &[SpannedChar]) -> Option<Place> {
        let text = &text[text.iter().position(|ch| ch.line > 0)?..];
        let first = text[0];
        let follows = |pair: &&[SpannedChar]| pair[1].line == first.line && pair[1].column == pair[0].column + 1;
        let width = text.windows(2).take_while(follows).count() as u32 + 1;
        let line = Place::line(&self.files[first.file as usize], first.line);
        Some(Place { column: Some(first.column), width: Some(width), ..line })
    }

    /// As [`place`](Self::place), for text that must be blamed somewhere.
    pub fn line(&self, text: &[SpannedChar]) -> Place {
        self.place(text).unwrap_or_else(|| Place::file(self.files.first().cloned().unwrap_or_default()))
    }

    /// Notes that the value of this text is not known.
    pub fn note_unknown(&mut self, text: &[SpannedChar]) -> UnknownId {
        self.unknowns.push(Rc::new(Unknown { about: format!("`{}`", string(text)), at: self.line(text) }));
        self.unknowns.len() as UnknownId - 1
    }

    /// What stands for the value of this text.
    pub fn unknown(&mut self, text: &[SpannedChar]) -> Text {
        let mut value = vec![SpannedChar {
            c: UNKNOWN,
            unknown: Some(self.note_unknown(text)),
            ..text.first().copied().unwrap_or_default()
        }];
        // pkg-config and its kin print paths, macros and libraries, never -G.
        if words(text).any(|word| string(word).ends_with("-config")) {
            value.splice(..0, plain("-I"));
        }
        value
    }

    pub fn flag(&self, word: &[SpannedChar]) -> Flag {
        let start = word.iter().find(|ch| ch.line > 0).map(|ch| (ch.file, ch.line));
        let elsewhere = word.iter().position(|ch| ch.line > 0 && Some((ch.file, ch.line)) != start);
        Flag {
            text: string(word),
            at: self.place(word),
            value_at: elsewhere.and_then(|at| self.place(&word[at..])),
            unknown: unknown_in(word).map(|unknown| self.unknowns[unknown as usize].clone()),
        }
    }
}
