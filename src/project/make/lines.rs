//! A Makefile's logical lines, and the forms that one can take.

use super::spanned::{self, SpannedChar, Text};

/// The lines of a file, with each `\` at a line's end and the indent after it made one space.
pub fn logical(source: &str, file: u32) -> Vec<Text> {
    let mut lines: Vec<Text> = Vec::new();
    let mut continues = false;
    for (text, line) in source.lines().zip(1..) {
        let spanned = text.chars().zip(1..).map(|(c, column)| SpannedChar { c, file, line, column, unknown: None });
        let mut current = if continues { lines.pop().unwrap_or_default() } else { Text::new() };
        current.extend(spanned.skip_while(|ch| continues && ch.c.is_ascii_whitespace()));
        continues = text.chars().rev().take_while(|c| *c == '\\').count() % 2 == 1;
        if let Some(backslash) = current.last_mut().filter(|_| continues) {
            backslash.c = ' ';
        }
        lines.push(current);
    }
    lines
}

pub fn without_comment(line: &[SpannedChar]) -> Text {
    let (mut kept, mut rest) = (Text::new(), line);
    while let Some(at) = spanned::find_outside(rest, &['#']) {
        let Some(backslash) = at.checked_sub(1).filter(|before| rest[*before].c == '\\') else {
            return [&kept, &rest[..at]].concat();
        };
        kept.extend(rest[..backslash].iter().chain([&rest[at]]));
        rest = &rest[at + 1..];
    }
    [&kept, rest].concat()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// `=`
    Recursive,
    /// `:=`
    Simple,
    /// `+=`
    Append,
    /// `?=`
    Default,
    /// `!=`
    Shell,
}

#[derive(Clone, Debug)]
pub struct Assignment {
    pub name: Text,
    pub operator: Operator,
    pub value: Text,
    pub overrides: bool,
    pub exports: bool,
}

impl Assignment {
    /// `None` for a rule, even one that sets a variable for its target.
    pub fn parse(line: &[SpannedChar]) -> Option<Self> {
        let first = spanned::find_outside(line, &['=', ':'])?;
        let equals = first + line[first..].iter().take_while(|ch| ch.c == ':').count();
        line.get(equals).filter(|ch| ch.c == '=')?;
        let (operator, end) = match first.checked_sub(1).map(|before| line[before].c) {
            _ if equals > first => (Operator::Simple, first),
            Some('+') => (Operator::Append, first - 1),
            Some('?') => (Operator::Default, first - 1),
            Some('!') => (Operator::Shell, first - 1),
            _ => (Operator::Recursive, first),
        };
        // Make keeps the spaces after a value, also those before a comment.
        let value = line[equals + 1..].iter().copied().skip_while(|ch| ch.c.is_ascii_whitespace()).collect();
        let mut assignment = Self { name: Text::new(), operator, value, overrides: false, exports: false };
        let mut name = &line[..end];
        loop {
            let (word, rest) = spanned::first_word(name);
            match word.as_str() {
                "override" if !rest.is_empty() => assignment.overrides = true,
                "export" if !rest.is_empty() => assignment.exports = true,
                "private" if !rest.is_empty() => {}
                _ => return Some(Self { name: spanned::trimmed(name).into(), ..assignment }),
            }
            name = rest;
        }
    }
}

/// The two sides of `ifeq (a,b)` or `ifeq "a" 'b'`.
pub fn compared(text: &[SpannedChar]) -> Option<(&[SpannedChar], &[SpannedChar])> {
    fn quoted(text: &[SpannedChar]) -> Option<(&[SpannedChar], &[SpannedChar])> {
        let (quote, inside) = text.split_first().filter(|(quote, _)| matches!(quote.c, '"' | '\''))?;
        let end = inside.iter().position(|ch| ch.c == quote.c)?;
        Some((&inside[..end], spanned::trimmed(&inside[end + 1..])))
    }
    if text.first()?.c == '(' {
        let (left, right) = spanned::split_outside(&text[1..], ',');
        let right = right?;
        return Some((spanned::trimmed(left), spanned::trimmed(&right[..spanned::find_outside(right, &[')'])?])));
    }
    let (left, rest) = quoted(text)?;
    Some((left, quoted(rest)?.0))
}
