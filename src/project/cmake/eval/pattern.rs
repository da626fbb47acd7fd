//! CMake's regular expressions.

use std::collections::HashMap;

use regex::{Captures, Regex};

use super::Evaluator;
use crate::project::cmake::language::{
    guard::Guard,
    value::{Value, has_holes},
};

#[derive(Default)]
pub struct Patterns(HashMap<String, Option<std::rc::Rc<Regex>>>);

impl Patterns {
    pub fn get(&mut self, pattern: &str) -> Option<std::rc::Rc<Regex>> {
        let compile = || Regex::new(&translated(pattern)).ok().filter(|_| !has_holes(pattern)).map(Into::into);
        self.0.entry(pattern.into()).or_insert_with(compile).clone()
    }
}

/// In CMake's dialect a backslash only ever quotes, braces are plain, and a class has no escapes.
fn translated(pattern: &str) -> String {
    let quoted = |character: char| regex::escape(&character.to_string());
    let (mut translated, mut characters) = (String::from("(?s)"), pattern.chars().peekable());
    while let Some(character) = characters.next() {
        match character {
            '\\' => translated += &characters.next().map(quoted).unwrap_or_default(),
            '{' | '}' => translated += &quoted(character),
            '[' => {
                translated.push('[');
                translated.extend(characters.next_if_eq(&'^'));
                translated.extend(characters.next_if(|first| "]-".contains(*first)).map(quoted));
                while let Some(member) = characters.next_if(|member| *member != ']') {
                    let is_range = member == '-' && characters.peek() != Some(&']');
                    translated += &if is_range { "-".into() } else { quoted(member) };
                }
            }
            _ => translated.push(character),
        }
    }
    translated
}

pub fn group(text: &Value, captures: &Captures, index: usize) -> Value {
    captures.get(index).map(|group| text.slice(group.range())).unwrap_or_default()
}

impl Evaluator<'_> {
    /// Whether the pattern matches, unless that cannot be told. It sets `CMAKE_MATCH_<n>`.
    pub(super) fn matches(&mut self, pattern: &str, text: &Value) -> Option<Guard> {
        let regex = self.patterns.get(pattern)?;
        let captures = regex.captures(text.text());
        let is_known = |captures: &Captures| !has_holes(&captures[0]) && !captures[0].is_empty();
        let decided = !has_holes(text.text()) || captures.as_ref().is_some_and(is_known);
        for index in 0..regex.captures_len().min(10) {
            let value = match &captures {
                _ if !decided => self.unknown_from(std::slice::from_ref(text)),
                Some(captures) => group(text, captures, index),
                None => Value::default(),
            };
            self.set(&format!("CMAKE_MATCH_{index}"), &value);
        }
        decided.then(|| captures.is_some().into())
    }

    /// `string(REGEX REPLACE)`. What it leaves alone keeps its origin.
    pub(super) fn replace_matches(&mut self, pattern: &str, replacement: &Value, text: &Value) -> Value {
        let Some(regex) = self.patterns.get(pattern) else {
            return self.unknown_from(&[text.clone(), replacement.clone()]);
        };
        let (mut result, mut copied) = (Value::default(), 0);
        for captures in regex.captures_iter(text.text()) {
            let whole = captures.get_match().range();
            result.push(&text.slice(copied..whole.start));
            let (mut filled, mut at) = (Value::default(), 0);
            while let Some(escape) = replacement.text()[at..].find('\\').map(|skipped| at + skipped) {
                let Some(next) = replacement.text()[escape + 1..].chars().next() else { break };
                filled.push(&replacement.slice(at..escape));
                at = escape + 1 + next.len_utf8();
                filled.push(&match next.to_digit(10) {
                    Some(index) => group(text, &captures, index as usize),
                    None if next == 'n' => "\n".into(),
                    None => replacement.slice(escape + 1..at),
                });
            }
            filled.push(&replacement.slice(at..replacement.text().len()));
            let matched = text.slice(whole.clone());
            // What is picked out of unknown text is unknown too.
            if has_holes(matched.text()) && !has_holes(filled.text()) {
                filled.push(&self.unknown_from(std::slice::from_ref(&matched)));
            }
            result.push(&if whole.is_empty() { filled } else { filled.under(matched.exists()) });
            copied = whole.end;
            if result.size() > super::expand::LONGEST {
                break;
            }
        }
        result.push(&text.slice(copied..text.text().len()));
        result
    }
}
