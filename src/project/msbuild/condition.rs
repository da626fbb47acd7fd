//! The `Condition` of an element: true, false, or unknown.

use std::cmp::Ordering;

use super::{
    disk,
    expand::{MAX_NESTED, Scope, reference_length},
    sheet::{Element, Span},
    value::{self, Known, Value, unknown_at},
};

impl Scope<'_> {
    /// Whether an element takes effect, given whether those around it do.
    pub fn holds(&self, element: &Element, outer: &Known<bool>) -> Known<bool> {
        let Some(condition) = element.attribute("Condition").filter(|it| !it.text.trim().is_empty()) else {
            return outer.clone();
        };
        let mut parser = Parser { scope: self, rest: &condition.text, at: &condition.span };
        let truth = parser.disjunction(0).filter(|_| parser.rest.trim().is_empty());
        both(
            outer.clone(),
            truth.unwrap_or_else(|| Err(unknown_at("a condition that cannot be read", &condition.span))),
        )
    }
}

pub fn both(left: Known<bool>, right: Known<bool>) -> Known<bool> {
    if left == Ok(false) || right == Ok(false) { Ok(false) } else { left.and(right) }
}

pub fn not(truth: Known<bool>) -> Known<bool> {
    truth.map(|truth| !truth)
}

/// Each method gives `None` for text that is no condition.
struct Parser<'a> {
    scope: &'a Scope<'a>,
    rest: &'a str,
    at: &'a Span,
}

impl Parser<'_> {
    fn takes(&mut self, token: &str) -> bool {
        let rest = self.rest.trim_start();
        let is_next = rest.get(..token.len()).is_some_and(|start| start.eq_ignore_ascii_case(token));
        if is_next {
            self.rest = &rest[token.len()..];
        }
        is_next
    }

    fn disjunction(&mut self, depth: usize) -> Option<Known<bool>> {
        let mut truth = self.conjunction(depth)?;
        while self.takes("or") {
            truth = not(both(not(truth), not(self.conjunction(depth)?)));
        }
        Some(truth)
    }

    fn conjunction(&mut self, depth: usize) -> Option<Known<bool>> {
        let mut truth = self.factor(depth)?;
        while self.takes("and") {
            truth = both(truth, self.factor(depth)?);
        }
        Some(truth)
    }

    fn factor(&mut self, depth: usize) -> Option<Known<bool>> {
        if depth > MAX_NESTED {
            None
        } else if self.takes("!") {
            self.factor(depth + 1).map(not)
        } else if self.takes("(") {
            self.disjunction(depth + 1).filter(|_| self.takes(")"))
        } else if self.takes("exists") {
            self.argument().map(|path| self.exists(&path?))
        } else if self.takes("hastrailingslash") {
            self.argument().map(|path| Ok(path?.ends_with(['/', '\\'])))
        } else {
            self.comparison()
        }
    }

    fn argument(&mut self) -> Option<Known<String>> {
        self.takes("(").then(|| self.operand()).flatten().filter(|_| self.takes(")")).map(|value| value.known())
    }

    fn exists(&self, written: &str) -> Known<bool> {
        let path = disk::locate(self.scope.folder, written);
        if path.is_relative() {
            return Err(unknown_at(format!("whether {written} exists on Windows"), self.at));
        }
        Ok(!written.trim().is_empty() && path.exists())
    }

    fn comparison(&mut self) -> Option<Known<bool>> {
        type Test = fn(Ordering) -> bool;
        const OPERATORS: [(&str, Test); 6] = [
            ("==", Ordering::is_eq),
            ("!=", Ordering::is_ne),
            ("<=", Ordering::is_le),
            (">=", Ordering::is_ge),
            ("<", Ordering::is_lt),
            (">", Ordering::is_gt),
        ];
        let left = self.operand()?.known();
        let Some((operator, test)) = OPERATORS.into_iter().find(|(operator, _)| self.takes(operator)) else {
            return left.map(|text| value::boolean(&text)).transpose();
        };
        let right = self.operand()?.known();
        let compare = |left: String, right: String| match (left.trim().parse::<f64>(), right.trim().parse::<f64>()) {
            (Ok(left), Ok(right)) => left.partial_cmp(&right).map(test),
            _ if operator.starts_with(['<', '>']) => None,
            _ => Some(test(match (value::boolean(&left), value::boolean(&right)) {
                (Some(left), Some(right)) => left.cmp(&right),
                _ => left.to_lowercase().cmp(&right.to_lowercase()),
            })),
        };
        left.and_then(|left| Ok(compare(left, right?))).transpose()
    }

    /// A word or a quoted text, in which a reference may hold quotes of its own.
    fn operand(&mut self) -> Option<Value> {
        let is_quoted = self.takes("'");
        let text = if is_quoted { self.rest } else { self.rest.trim_start() };
        let mut length = 0;
        while let Some(c) = text[length..].chars().next() {
            length += match c {
                '$' | '%' | '@' if text[length + 1..].starts_with('(') => reference_length(&text[length..])?,
                '\'' => break,
                _ if is_quoted || c.is_alphanumeric() || "._-".contains(c) => c.len_utf8(),
                _ => break,
            };
        }
        self.rest = &text[length..];
        let is_complete = if is_quoted { self.takes("'") } else { length > 0 };
        is_complete.then(|| self.scope.expand(&text[..length], self.at))
    }
}
