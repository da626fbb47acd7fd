//! Text in which every character remembers where it was written.
//!
//! Make cuts and joins text at any character, so a coarser grain would lose origins.

use std::{path::PathBuf, rc::Rc};

use crate::{
    base::place::Place,
    project::flow::{Doubt, Flag, UNKNOWN},
};

/// An entry of [`Origins::doubts`].
pub type DoubtId = u32;

#[derive(Clone, Copy, Debug, Default)]
pub struct Letter {
    pub c: char,
    /// An entry of [`Origins::files`].
    pub file: u32,
    /// 0 for text that no file holds.
    pub line: u32,
    pub column: u32,
    /// Why it may be absent, or is [`UNKNOWN`].
    pub doubt: Option<DoubtId>,
}

pub type Text = Vec<Letter>;

pub fn plain(text: &str) -> Text {
    text.chars().map(|c| Letter { c, ..Letter::default() }).collect()
}

pub fn string(text: &[Letter]) -> String {
    text.iter().map(|letter| letter.c).collect()
}

pub fn words(text: &[Letter]) -> impl DoubleEndedIterator<Item = &[Letter]> {
    text.split(|letter| letter.c.is_ascii_whitespace()).filter(|word| !word.is_empty())
}

pub fn joined<W: AsRef<[Letter]>>(words: impl IntoIterator<Item = W>) -> Text {
    let mut text = Text::new();
    for word in words.into_iter().filter(|word| !word.as_ref().is_empty()) {
        text.extend((!text.is_empty()).then(|| Letter { c: ' ', ..Letter::default() }));
        text.extend(word.as_ref());
    }
    text
}

pub fn trimmed(text: &[Letter]) -> &[Letter] {
    let is_ink = |letter: &Letter| !letter.c.is_ascii_whitespace();
    let start = text.iter().position(is_ink).unwrap_or(text.len());
    &text[start..text.iter().rposition(is_ink).map_or(start, |last| last + 1)]
}

/// The first word, and what follows it.
pub fn first_word(text: &[Letter]) -> (String, &[Letter]) {
    let text = trimmed(text);
    let end = text.iter().position(|letter| letter.c.is_ascii_whitespace() || letter.c == '(').unwrap_or(text.len());
    (string(&text[..end]), trimmed(&text[end..]))
}

pub fn same(one: &[Letter], other: &[Letter]) -> bool {
    one.len() == other.len() && one.iter().zip(other).all(|(one, other)| one.c == other.c)
}

pub fn find(text: &[Letter], part: &[Letter]) -> Option<usize> {
    if part.is_empty() { None } else { text.windows(part.len()).position(|window| same(window, part)) }
}

/// The first of `wanted` that is outside all brackets.
pub fn find_outside(text: &[Letter], wanted: &[char]) -> Option<usize> {
    let mut depth = 0;
    text.iter().position(|letter| {
        let is_found = depth <= 0 && wanted.contains(&letter.c);
        depth += i32::from(matches!(letter.c, '(' | '{')) - i32::from(matches!(letter.c, ')' | '}'));
        is_found
    })
}

/// The text on each side of the first `separator` outside all brackets.
pub fn split_outside(text: &[Letter], separator: char) -> (&[Letter], Option<&[Letter]>) {
    find_outside(text, &[separator]).map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])))
}

pub fn doubt_in(text: &[Letter]) -> Option<DoubtId> {
    text.iter().find_map(|letter| letter.doubt)
}

pub fn has_unknown(text: &[Letter]) -> bool {
    text.iter().any(|letter| letter.c == UNKNOWN)
}

pub fn doubted(text: &[Letter], doubt: Option<DoubtId>) -> Text {
    text.iter().map(|letter| Letter { doubt: letter.doubt.or(doubt), ..*letter }).collect()
}

/// Whether the text holds anything but space, or else why that is not known.
pub fn is_filled(text: &[Letter]) -> Result<bool, DoubtId> {
    let is_sure = text.iter().any(|letter| letter.doubt.is_none() && !letter.c.is_ascii_whitespace());
    doubt_in(text).filter(|_| !is_sure).map_or(Ok(is_sure), Err)
}

/// The part of `word` that the `%` of `pattern` stands for; empty if the pattern has none and is equal.
pub fn stem<'a>(pattern: &[Letter], word: &'a [Letter]) -> Option<&'a [Letter]> {
    let Some(at) = pattern.iter().position(|letter| letter.c == '%') else {
        return same(pattern, word).then_some(&[]);
    };
    let end = word.len().checked_sub(pattern.len() - at - 1).filter(|end| *end >= at)?;
    (same(&pattern[..at], &word[..at]) && same(&pattern[at + 1..], &word[end..])).then(|| &word[at..end])
}

pub fn with_stem(pattern: &[Letter], stem: &[Letter]) -> Text {
    match pattern.iter().position(|letter| letter.c == '%') {
        Some(at) => [&pattern[..at], stem, &pattern[at + 1..]].concat(),
        None => pattern.into(),
    }
}

/// What the numbers in a [`Letter`] refer to.
#[derive(Default)]
pub struct Origins {
    pub files: Vec<PathBuf>,
    pub doubts: Vec<Rc<Doubt>>,
}

impl Origins {
    /// Where the text starts, and as much of it as was written there in one piece.
    pub fn place(&self, text: &[Letter]) -> Option<Place> {
        let text = &text[text.iter().position(|letter| letter.line > 0)?..];
        let first = text[0];
        let follows = |pair: &&[Letter]| pair[1].line == first.line && pair[1].column == pair[0].column + 1;
        let width = text.windows(2).take_while(follows).count() as u32 + 1;
        let line = Place::line(&self.files[first.file as usize], first.line);
        Some(Place { column: Some(first.column), width: Some(width), ..line })
    }

    /// As [`place`](Self::place), for text that must be blamed somewhere.
    pub fn line(&self, text: &[Letter]) -> Place {
        self.place(text).unwrap_or_else(|| Place::file(self.files.first().cloned().unwrap_or_default()))
    }

    /// Notes that the value of this text is not known.
    pub fn doubt(&mut self, text: &[Letter]) -> DoubtId {
        self.doubts.push(Rc::new(Doubt { about: format!("`{}`", string(text)), at: self.line(text) }));
        self.doubts.len() as DoubtId - 1
    }

    /// What stands for the value of this text.
    pub fn unknown(&mut self, text: &[Letter]) -> Text {
        let mut value =
            vec![Letter { c: UNKNOWN, doubt: Some(self.doubt(text)), ..text.first().copied().unwrap_or_default() }];
        // pkg-config and its kin print paths, macros and libraries, never -G.
        if words(text).any(|word| string(word).ends_with("-config")) {
            value.splice(..0, plain("-I"));
        }
        value
    }

    pub fn flag(&self, word: &[Letter]) -> Flag {
        let start = word.iter().find(|letter| letter.line > 0).map(|letter| (letter.file, letter.line));
        let elsewhere = word.iter().position(|letter| letter.line > 0 && Some((letter.file, letter.line)) != start);
        Flag {
            text: string(word),
            at: self.place(word),
            value_at: elsewhere.and_then(|at| self.place(&word[at..])),
            doubt: doubt_in(word).map(|doubt| self.doubts[doubt as usize].clone()),
        }
    }
}
