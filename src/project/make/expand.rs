//! Expanding `$(…)`, and the functions that choose what to expand.

use anyhow::{Context, Result};

use super::{
    Make, functions, shell,
    spanned::{self, SpannedChar, Text},
    variables::{Rank, Variable},
};
use crate::base::files;

/// The text between the bracket that `text` starts with and its partner.
fn bracketed(text: &[SpannedChar]) -> Option<&[SpannedChar]> {
    let (open, mut depth) = (text[0].c, 0);
    let close = if open == '(' { ')' } else { '}' };
    let end = text.iter().position(|ch| {
        depth += i32::from(ch.c == open) - i32::from(ch.c == close);
        depth == 0
    })?;
    Some(&text[1..end])
}

/// At most `most` arguments; the last takes any further commas.
fn arguments(mut text: &[SpannedChar], most: usize) -> Vec<&[SpannedChar]> {
    let mut found = Vec::new();
    while found.len() + 1 < most
        && let (argument, Some(rest)) = spanned::split_outside(text, ',')
    {
        found.push(argument);
        text = rest;
    }
    found.push(text);
    found
}

impl Make<'_> {
    pub(super) fn expand(&mut self, text: &[SpannedChar]) -> Result<Text> {
        self.spend(text, text.len() / 8)?;
        let (mut expanded, mut rest) = (Text::new(), text);
        while let Some(dollar) = rest.iter().position(|ch| ch.c == '$')
            && let Some(next) = rest.get(dollar + 1)
        {
            expanded.extend(&rest[..dollar]);
            rest = &rest[dollar..];
            let (inside, length) = if matches!(next.c, '(' | '{') {
                let unclosed = || format!("{}: a `${}` is not closed", self.shared.origins.line(rest), next.c);
                bracketed(&rest[1..]).map(|inside| (inside, inside.len() + 3)).with_context(unclosed)?
            } else {
                (&rest[1..2], 2)
            };
            let whole = &rest[..length];
            let value =
                if next.c == '$' { vec![*next] } else { self.nested(whole, |make| make.reference(inside, whole))? };
            self.spend(whole, value.len())?;
            expanded.extend(spanned::depending_on(&value, rest[0].unknown));
            rest = &rest[length..];
        }
        expanded.extend(rest);
        Ok(expanded)
    }

    pub(super) fn value_of(&mut self, name: &str) -> Result<Text> {
        match self.variables.get(name).cloned() {
            Some(variable) if variable.is_recursive => self.expand(&variable.value),
            variable => Ok(variable.map(|variable| variable.value.to_vec()).unwrap_or_default()),
        }
    }

    fn reference(&mut self, inside: &[SpannedChar], whole: &[SpannedChar]) -> Result<Text> {
        if let Some(space) = spanned::find_outside(inside, &[' ', '\t'])
            && inside[..space].iter().all(|ch| ch.c.is_ascii_lowercase() || ch.c == '-')
        {
            return self.function(&spanned::string(&inside[..space]), spanned::trimmed(&inside[space..]), whole);
        }
        let (name, substitution) = spanned::split_outside(inside, ':');
        if name.iter().any(|ch| ch.c == '$') {
            self.offer_switches(name, whole);
        }
        let name = self.expand(name)?;
        if spanned::unknown_in(&name).is_some() && spanned::unknown_in(&whole[..1]).is_none()
            || spanned::has_unknown(&name)
        {
            return Ok(self.unknown(whole));
        }
        let value = self.value_of(&spanned::string(&name))?;
        let Some((from, Some(to))) = substitution.map(|text| spanned::split_outside(text, '=')) else {
            return Ok(value);
        };
        let (from, to) = (self.expand(from)?, self.expand(to)?);
        let stem = spanned::plain(if from.iter().any(|ch| ch.c == '%') { "" } else { "%" });
        Ok(functions::patsubst(&[&stem[..], &from].concat(), &[stem, to].concat(), &value))
    }

    fn function(&mut self, name: &str, text: &[SpannedChar], whole: &[SpannedChar]) -> Result<Text> {
        Ok(match (name, &arguments(text, 3)[..]) {
            ("if", [condition, then, otherwise @ ..]) => {
                self.offer_switches(condition, whole);
                let otherwise = otherwise.first().copied().unwrap_or_default();
                match spanned::is_filled(&self.expand(condition)?) {
                    Ok(holds) => self.expand(if holds { then } else { otherwise })?,
                    Err(unknown) => spanned::depending_on(
                        &spanned::joined([self.expand(then)?, self.expand(otherwise)?]),
                        Some(unknown),
                    ),
                }
            }
            ("or" | "and", _) => self.short_circuit(name == "or", text, whole)?,
            ("foreach", [variable, list, body]) => {
                let variable = spanned::string(spanned::trimmed(&self.expand(variable)?));
                let list = self.expand(list)?;
                self.spend(whole, spanned::words(&list).count() * (1 + body.len()))?;
                let each =
                    |word: &[SpannedChar]| self.with(vec![(variable.clone(), word.into())], |make| make.expand(body));
                spanned::joined(spanned::words(&list).map(each).collect::<Result<Vec<_>>>()?)
            }
            ("call", _) => {
                let values = self.expand_each(text, usize::MAX)?;
                let called = spanned::string(spanned::trimmed(&values[0]));
                let numbered =
                    (0..values.len().max(10)).map(|at| (at.to_string(), values.get(at).cloned().unwrap_or_default()));
                self.with(numbered.collect(), |make| make.value_of(&called))?
            }
            ("eval", _) => {
                let code = self.expand(text)?;
                self.read(code.split(|ch| ch.c == '\n').map(Vec::from).collect())?;
                Text::new()
            }
            ("shell", _) => shell::answer(&self.expand(text)?, &self.folder).unwrap_or_else(|| self.unknown(whole)),
            ("info" | "warning" | "error", _) => Text::new(),
            ("value" | "origin" | "wildcard" | "abspath" | "realpath", _) => {
                let operand = self.expand(text)?;
                if spanned::has_unknown(&operand) { self.unknown(whole) } else { self.inspect(name, &operand) }
            }
            _ => match functions::arity(name) {
                Some(arity) => {
                    let values = self.expand_each(text, arity)?;
                    self.spend(whole, functions::cost(name, &values))?;
                    functions::apply(name, &values).unwrap_or_else(|| self.unknown(whole))
                }
                None => self.unknown(whole),
            },
        })
    }

    fn expand_each(&mut self, text: &[SpannedChar], most: usize) -> Result<Vec<Text>> {
        arguments(text, most).into_iter().map(|argument| self.expand(argument)).collect()
    }

    fn short_circuit(&mut self, stops_on: bool, text: &[SpannedChar], whole: &[SpannedChar]) -> Result<Text> {
        let mut value = Text::new();
        for argument in arguments(text, usize::MAX) {
            value = self.expand(spanned::trimmed(argument))?;
            match spanned::is_filled(&value) {
                Ok(is_filled) if is_filled == stops_on => break,
                Ok(_) => {}
                Err(_) => return Ok(self.unknown(whole)),
            }
        }
        Ok(value)
    }

    /// The functions that look at variables or at the disk.
    fn inspect(&self, function: &str, operand: &[SpannedChar]) -> Text {
        let variable = self.variables.get(&spanned::string(spanned::trimmed(operand)));
        let each = |word: &[SpannedChar]| {
            let name = spanned::string(word);
            let found = match function {
                "wildcard" => files::glob(&self.folder, &name),
                "realpath" => Vec::from_iter(self.path(&name).canonicalize().map(|path| path.display().to_string())),
                _ => vec![self.path(&name).display().to_string()],
            };
            // The new text is charged to the start of the word that it came from.
            found.join(" ").chars().map(|c| SpannedChar { c, ..word[0] }).collect::<Text>()
        };
        match function {
            "value" => variable.map(|variable| variable.value.to_vec()).unwrap_or_default(),
            "origin" => spanned::plain(match variable.map(|variable| variable.rank) {
                None => "undefined",
                Some(Rank::Default) => "default",
                Some(Rank::Environment) => "environment",
                Some(Rank::File) => "file",
                Some(Rank::CommandLine) => "command line",
                Some(Rank::Override) => "override",
            }),
            _ => spanned::joined(spanned::words(operand).map(each)),
        }
    }

    /// Does some work with these variables set, then puts back what they were.
    pub(super) fn with<T>(&mut self, values: Vec<(String, Text)>, work: impl FnOnce(&mut Self) -> T) -> T {
        let set = |(name, value): (String, Text)| {
            (name.clone(), self.variables.insert(name, Variable::new(value, Rank::File)))
        };
        let saved = values.into_iter().map(set).collect();
        let result = work(self);
        self.restore(saved);
        result
    }

    pub(super) fn restore(&mut self, saved: Vec<(String, Option<Variable>)>) {
        for (name, variable) in saved.into_iter().rev() {
            match variable {
                Some(variable) => self.variables.insert(name, variable),
                None => self.variables.remove(&name),
            };
        }
    }
}
