//! Turning arguments as written into values: escapes, `${…}`, `$ENV{…}` and `$CACHE{…}`.

use std::env;

use anyhow::{Result, ensure};

use super::Evaluator;
use crate::project::cmake::language::{
    guard::Guard,
    syntax::{Argument, Quoting},
    value::Value,
};

/// The longest text that one argument may expand to.
pub const LONGEST: usize = 4 << 20;
const READS_KEPT: usize = 8;

impl Evaluator<'_> {
    pub(super) fn expand_all(&mut self, arguments: &[Argument]) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        for argument in arguments {
            let value = self.expand(argument)?;
            match argument.quoting {
                Quoting::Unquoted if value.is_empty() => {}
                Quoting::Unquoted if value.text().contains(';') => values.extend(value.items()),
                _ => values.push(value),
            }
        }
        Ok(values)
    }

    pub(super) fn expand(&mut self, argument: &Argument) -> Result<Value> {
        let written = Value::written(&argument.raw, argument.start);
        match argument.quoting {
            Quoting::Bracket => {
                let newline = ["\r\n", "\n"].into_iter().find(|newline| argument.raw.starts_with(newline));
                Ok(written.slice(newline.map_or(0, str::len)..argument.raw.len()))
            }
            _ if argument.raw.contains(['$', '\\', '\r']) => self.substitute(&written, true),
            _ => Ok(written),
        }
    }

    /// Replaces the variable references in some text and, if asked, its escapes.
    pub(super) fn substitute(&mut self, written: &Value, escapes: bool) -> Result<Value> {
        let text = written.text();
        // Each reference that is not closed yet: its opening, where its name starts, and the text before it.
        let mut open: Vec<(&str, usize, Value)> = Vec::new();
        let (mut value, mut copied, mut at) = (Value::default(), 0, 0);
        while let Some(found) = text[at..].find(['$', '\\', '}', '\r']).map(|skipped| at + skipped) {
            let rest = &text[found..];
            value.push(&written.slice(copied..found));
            (copied, at) = (found, found + 1);
            if let Some(opening) = ["${", "$ENV{", "$CACHE{"].into_iter().find(|opening| rest.starts_with(opening)) {
                at = found + opening.len();
                open.push((opening, at, std::mem::take(&mut value)));
            } else if let Some((opening, start, before)) = open.pop_if(|_| rest.starts_with('}')) {
                let name = std::mem::replace(&mut value, before);
                match self.macro_arguments.get(&text[start..found]).filter(|_| opening == "${") {
                    Some(argument) => value.push(&argument.given(self.guard)),
                    None => value.push(&self.reference(opening, &name)),
                }
                ensure!(value.size() <= LONGEST, self.past_limit("a value takes more than 4 MiB"));
            } else if let Some(escaped) = rest.strip_prefix('\\').filter(|_| escapes) {
                let length =
                    if escaped.starts_with("\r\n") { 2 } else { escaped.chars().next().map_or(0, char::len_utf8) };
                at += length;
                value.push(&match &escaped[..length] {
                    "\n" | "\r\n" => Value::default(),
                    "n" => "\n".into(),
                    "t" => "\t".into(),
                    "r" => "\r".into(),
                    ";" => written.slice(found..at),
                    _ => written.slice(found + 1..at),
                });
            } else if !rest.starts_with("\r\n") {
                continue;
            }
            copied = at;
        }
        value.push(&written.slice(copied..text.len()));
        Ok(value)
    }

    fn reference(&mut self, opening: &str, name: &Value) -> Value {
        let mut value = Value::default();
        let Some(cases) = name.cases(self.guard) else { return self.unknown_variable(name) };
        for (part, name) in cases {
            let found = match (opening, name.known()) {
                (_, None) => self.unknown_variable(&name),
                ("$ENV{", Some(name)) => self.environment_variable(name).unwrap_or_default(),
                ("$CACHE{", Some(name)) => self.cached(name).value,
                (_, Some(name)) => self.read(name),
            };
            value.push(&found.under(part.given(self.guard)));
        }
        value
    }

    /// The value of a variable whose name is not known, which may be one that holds `-G`.
    fn unknown_variable(&mut self, name: &Value) -> Value {
        let flag = if self.model.moves.is_empty() { "" } else { "-G" };
        self.unknown_from(&[name.clone(), flag.into()])
    }

    /// The value of a variable that the project uses.
    pub(super) fn read(&mut self, name: &str) -> Value {
        match self.model.reads.get_mut(name) {
            Some(reads) if reads.len() < READS_KEPT => reads.push(self.event),
            Some(_) => {}
            None => drop(self.model.reads.insert(name.into(), vec![self.event])),
        }
        self.value(name)
    }

    pub(super) fn environment_variable(&self, name: &str) -> Option<Value> {
        match self.environment.get(name) {
            Some(value) => Some(value.given(self.guard)).filter(|value| value.exists() != Guard::NEVER),
            None if name.is_empty() || name.contains(['=', '\0']) => None,
            None => env::var(name).ok().map(|text| Value::derived(&text, Some(self.event.at))),
        }
    }
}
