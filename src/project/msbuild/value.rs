//! The text of a property or setting, with the origin of each part and what is unknown about it.

use std::rc::Rc;

use super::sheet::Span;
use crate::project::flow::{Flag, UNKNOWN, Unknown};

/// A result that may depend on something which the files do not show.
pub type Known<T> = Result<T, Rc<Unknown>>;

pub fn unknown_at(about: impl Into<String>, at: &Span) -> Rc<Unknown> {
    Rc::new(Unknown { about: about.into(), at: at.place() })
}

#[derive(Clone, PartialEq)]
struct Piece {
    text: String,
    from: Span,
    unknown: Option<Rc<Unknown>>,
}

#[derive(Clone, Default)]
pub struct Value(Vec<Piece>);

impl Value {
    pub fn of(text: &str, from: &Span) -> Self {
        Self(Vec::from_iter((!text.is_empty()).then(|| Piece { text: text.into(), from: from.clone(), unknown: None })))
    }

    pub fn unknown(unknown: Rc<Unknown>, from: &Span) -> Self {
        Self(vec![Piece { text: UNKNOWN.into(), from: from.clone(), unknown: Some(unknown) }])
    }

    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|piece| piece.text.len()).sum()
    }

    /// The steps that copying it takes.
    pub fn weight(&self) -> usize {
        1 + self.0.len() + self.bytes() / 16
    }

    /// Its text, in which [`UNKNOWN`] stands for the parts that are not known.
    pub fn text(&self) -> String {
        self.0.iter().map(|piece| piece.text.as_str()).collect()
    }

    pub fn known(&self) -> Known<String> {
        self.0.iter().find_map(|piece| piece.unknown.clone()).map_or_else(|| Ok(self.text()), Err)
    }

    /// Where the first of its text that is not blank is written.
    pub fn origin(&self) -> Option<&Span> {
        self.0.iter().find(|piece| !piece.text.trim().is_empty()).map(|piece| &piece.from)
    }

    /// The value after an assignment of `new` that may or may not happen. What both hold stays certain.
    pub fn or(&self, new: &Self, unknown: &Rc<Unknown>, at: &Span) -> Self {
        if self.known().is_ok_and(|old| new.known().is_ok_and(|new| old.trim() == new.trim())) {
            return self.clone();
        }
        let depending_on =
            |piece: &Piece| Piece { unknown: piece.unknown.clone().or(Some(unknown.clone())), ..piece.clone() };
        let mut either: Vec<_> = self.0.iter().filter(|piece| !new.0.contains(piece)).map(depending_on).collect();
        either.push(Piece { text: " ".into(), from: at.clone(), unknown: Some(unknown.clone()) });
        either
            .extend(new.0.iter().map(|piece| if self.0.contains(piece) { piece.clone() } else { depending_on(piece) }));
        Self(either)
    }

    /// Its words, as Windows splits a command line.
    pub fn words(&self) -> Vec<Flag> {
        let mut words: Vec<(String, &Span, Option<Rc<Unknown>>)> = Vec::new();
        let (mut is_quoted, mut is_between) = (false, true);
        for piece in &self.0 {
            for c in piece.text.chars() {
                if c.is_whitespace() && !is_quoted {
                    is_between = true;
                    continue;
                }
                if std::mem::take(&mut is_between) {
                    words.push((String::new(), &piece.from, None));
                }
                let Some((word, _, unknown)) = words.last_mut() else { continue };
                *unknown = unknown.take().or(piece.unknown.clone());
                match c {
                    '"' if word.chars().rev().take_while(|c| *c == '\\').count() % 2 == 0 => is_quoted = !is_quoted,
                    '"' => word.replace_range(word.len() - 1.., "\""),
                    _ => word.push(c),
                }
            }
        }
        let flag = |(word, from, unknown): (String, &Span, _)| Flag {
            unknown,
            ..Flag::new(&word, Some(from.around(&word).place()))
        };
        words.into_iter().map(flag).collect()
    }
}

/// What MSBuild takes for true and false.
pub fn boolean(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "on" | "yes" | "!false" | "!off" | "!no" => Some(true),
        "false" | "off" | "no" | "!true" | "!on" | "!yes" => Some(false),
        _ => None,
    }
}
