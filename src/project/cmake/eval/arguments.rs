//! Picking values out of a command's arguments.

use crate::project::cmake::language::value::Value;

/// The expanded arguments of a command. One that is missing reads as empty, as bad input must not panic.
#[derive(Clone, Copy)]
pub struct Arguments<'a>(pub &'a [Value]);

impl<'a> Arguments<'a> {
    pub fn word(self, index: usize) -> &'a str {
        self.0.get(index).map_or("", Value::text)
    }

    pub fn value(self, index: usize) -> Value {
        self.0.get(index).cloned().unwrap_or_default()
    }

    pub fn from(self, index: usize) -> &'a [Value] {
        self.0.get(index..).unwrap_or_default()
    }

    pub fn last(self) -> &'a str {
        self.0.last().map_or("", Value::text)
    }

    pub fn position(self, keyword: &str) -> Option<usize> {
        self.0.iter().position(|argument| argument.text() == keyword)
    }

    pub fn has(self, keyword: &str) -> bool {
        self.position(keyword).is_some()
    }

    pub fn after(self, keyword: &str) -> Option<&'a Value> {
        self.0.get(self.position(keyword)? + 1)
    }

    /// The arguments from `index` up to the next of `keywords`.
    pub fn until(self, index: usize, keywords: &[&str]) -> &'a [Value] {
        self.from(index).split(|argument| keywords.contains(&argument.text())).next().unwrap_or_default()
    }

    /// The arguments between `keyword` and the next of `keywords`.
    pub fn section(self, keyword: &str, keywords: &[&str]) -> &'a [Value] {
        self.position(keyword).map_or(&[], |at| self.until(at + 1, keywords))
    }
}
