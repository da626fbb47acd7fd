//! The conditions of `if` and `while`.

use std::cmp::Ordering;

use anyhow::Result;

use super::Evaluator;
use crate::project::cmake::{
    language::{
        guard::Guard,
        syntax::{Argument, Quoting},
        value::{Hole, MAX_CASES, Value, has_holes},
    },
    model::{Switch, Variable},
};

const UNARY: [&str; 11] = [
    "EXISTS",
    "COMMAND",
    "DEFINED",
    "TARGET",
    "POLICY",
    "TEST",
    "IS_DIRECTORY",
    "IS_SYMLINK",
    "IS_ABSOLUTE",
    "IS_READABLE",
    "IS_EXECUTABLE",
];

#[derive(Clone)]
enum Term {
    /// An unquoted word, which may be a keyword or the name of a variable.
    Bare(Value),
    Quoted(Value),
    Truth(Guard),
}

impl Term {
    fn keyword(&self) -> &str {
        if let Self::Bare(word) = self { word.text() } else { "" }
    }

    fn value(&self) -> Value {
        match self {
            Self::Bare(value) | Self::Quoted(value) => value.clone(),
            Self::Truth(truth) => (*truth).into(),
        }
    }
}

pub fn is_false_constant(text: &str) -> bool {
    let constants = ["", "0", "OFF", "NO", "FALSE", "N", "IGNORE", "NOTFOUND"];
    constants.iter().any(|constant| constant.eq_ignore_ascii_case(text)) || text.ends_with("-NOTFOUND")
}

fn constant(text: &str) -> Option<bool> {
    if ["ON", "YES", "TRUE", "Y"].iter().any(|constant| constant.eq_ignore_ascii_case(text)) {
        return Some(true);
    }
    if is_false_constant(text) { Some(false) } else { text.parse::<f64>().ok().map(|number| number != 0.0) }
}

pub fn compare_versions(left: &str, right: &str) -> Ordering {
    let parts = |version: &str| {
        let number = |part: &str| part.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u64>().ok();
        let mut parts: Vec<_> = version.split('.').map_while(number).collect();
        parts.resize(parts.len().max(8), 0);
        parts
    };
    parts(left).cmp(&parts(right))
}

/// The number that some text starts with.
fn leading_number(text: &str) -> Option<f64> {
    let text = text.trim_start();
    let length = text.find(|c: char| !c.is_ascii_digit() && !"+-.".contains(c)).unwrap_or(text.len());
    (1..=length.min(32)).rev().find_map(|end| text[..end].parse().ok())
}

/// The result of a comparison such as `VERSION_LESS`, or `None` if `operator` is none.
fn compare(operator: &str, left: &str, right: &str) -> Option<bool> {
    let (order, relation) = match (operator.strip_prefix("STR"), operator.strip_prefix("VERSION_")) {
        (Some(relation), _) => (Some(left.cmp(right)), relation),
        (_, Some(relation)) => (Some(compare_versions(left, right)), relation),
        _ if operator == "PATH_EQUAL" => return Some(std::path::Path::new(left) == std::path::Path::new(right)),
        _ => (leading_number(left).zip(leading_number(right)).and_then(|(a, b)| a.partial_cmp(&b)), operator),
    };
    let test = match relation {
        "EQUAL" => Ordering::is_eq,
        "LESS" => Ordering::is_lt,
        "GREATER" => Ordering::is_gt,
        "LESS_EQUAL" => Ordering::is_le,
        "GREATER_EQUAL" => Ordering::is_ge,
        _ => return None,
    };
    Some(order.is_some_and(test))
}

impl Evaluator<'_> {
    pub(super) fn condition(&mut self, arguments: &[Argument]) -> Result<Guard> {
        let mut terms = Vec::new();
        for argument in arguments {
            let value = self.expand(argument)?;
            match argument.quoting {
                Quoting::Unquoted => terms.extend(value.items().into_iter().map(Term::Bare)),
                _ => terms.push(Term::Quoted(value)),
            }
        }
        Ok(self.terms(&terms))
    }

    /// A condition that was handed over as text.
    pub(super) fn condition_in(&mut self, text: &Value) -> Guard {
        let spaced = text.mapped(|text| text.replace('(', " ( ").replace(')', " ) "));
        self.terms(&spaced.words().into_iter().map(Term::Bare).collect::<Vec<_>>())
    }

    fn terms(&mut self, terms: &[Term]) -> Guard {
        let bare = terms.iter().filter_map(|term| if let Term::Bare(word) = term { Some(word) } else { None });
        let Some(parts) = self.guard.split(bare.flat_map(Value::guards), MAX_CASES) else {
            return Guard::unknown(self.event.at);
        };
        let (context, mut holds) = (self.guard, Guard::NEVER);
        for part in parts {
            self.guard = part;
            let mut groups = vec![Vec::new()];
            for term in terms {
                let term = match term {
                    Term::Bare(word) if word.text() == "(" => {
                        groups.push(Vec::new());
                        continue;
                    }
                    Term::Bare(word) if word.text() == ")" && groups.len() > 1 => {
                        Term::Truth(self.flat(groups.pop().unwrap_or_default()))
                    }
                    Term::Bare(word) if !(word.exists() & part).is_possible() => continue,
                    Term::Bare(word) => Term::Bare(word.given(part)),
                    other => other.clone(),
                };
                groups.last_mut().into_iter().for_each(|group| group.push(term.clone()));
            }
            holds = holds | (part & self.flat(groups.concat()));
        }
        self.guard = context;
        holds
    }

    /// A condition without parentheses. `AND` and `OR` bind alike, from the left.
    fn flat(&mut self, mut terms: Vec<Term>) -> Guard {
        let mut at = 0;
        while at + 1 < terms.len() {
            if UNARY.contains(&terms[at].keyword()) {
                let operand = terms.remove(at + 1).value();
                terms[at] = Term::Truth(self.unary(terms[at].keyword(), &operand));
            }
            at += 1;
        }
        at = 0;
        while at + 1 < terms.len() {
            // A variable that expands to nothing leaves MATCHES with no left side, which is false.
            if terms[at].keyword() == "MATCHES" {
                terms.splice(at..at + 2, [Term::Truth(Guard::NEVER)]);
            }
            match terms.get(at..at + 3).and_then(|three| self.binary(&three[0], three[1].keyword(), &three[2])) {
                Some(truth) => drop(terms.splice(at..at + 3, [Term::Truth(truth)])),
                None => at += 1,
            }
        }
        let (mut result, mut operator, mut negated) = (Guard::NEVER, "OR", false);
        for term in &terms {
            match term.keyword() {
                "NOT" => negated = !negated,
                keyword @ ("AND" | "OR") => operator = keyword,
                _ => {
                    let truth = self.truth(term);
                    let truth = if std::mem::take(&mut negated) { !truth } else { truth };
                    result = if operator == "AND" { result & truth } else { result | truth };
                }
            }
        }
        // `NOT` with nothing after it is the name of a variable that is not defined.
        result
    }

    /// When `test` holds for a value. Where it answers `None`, the answer to `question` is an unknown.
    pub(super) fn test(
        &mut self,
        value: &Value,
        question: &str,
        mut test: impl FnMut(&mut Self, &Value) -> Option<Guard>,
    ) -> Guard {
        let Some(cases) = value.cases(self.guard) else { return Guard::unknown(self.event.at) };
        let (context, mut holds) = (self.guard, Guard::NEVER);
        for (part, case) in cases {
            self.guard = part;
            let answer = test(self, &case).unwrap_or_else(|| self.ask(format!("{question} {}", case.text())));
            holds = holds | (part & answer);
        }
        self.guard = context;
        holds.given(context)
    }

    /// When a variable with this value counts as true.
    pub(super) fn is_true(&mut self, value: &Value) -> Guard {
        self.test(value, "true", |_, case| {
            let is_hole = |c| Hole::of(c).is_some();
            let has_known_text = case.text().contains(|c: char| !is_hole(c) && c != ';');
            (has_known_text || !has_holes(case.text())).then(|| (!is_false_constant(case.text())).into())
        })
    }

    fn truth(&mut self, term: &Term) -> Guard {
        match term {
            Term::Truth(truth) => *truth,
            Term::Quoted(value) => {
                self.test(value, "true", |_, case| Some(constant(case.known()?).unwrap_or_default().into()))
            }
            Term::Bare(word) => match word.known() {
                None => self.ask(format!("true {}", word.text())),
                Some(name) => constant(name).map_or_else(
                    || {
                        let value = self.tested(name).value;
                        self.is_true(&value)
                    },
                    Guard::from,
                ),
            },
        }
    }

    /// A variable that a condition looks at. One that is not defined is a switch that `-D` could set.
    fn tested(&mut self, name: &str) -> Variable {
        let variable = self.variable(name);
        if !self.is_bound(name).is_possible() && !self.model.switches.contains_key(name) {
            self.model.switches.insert(name.into(), Switch { at: self.event.at, declared: false });
        }
        variable
    }

    /// Notes that a cache entry may be set to a value, if that is how the project spells CUDA.
    pub(super) fn offer_value(&mut self, name: &str, value: &str) {
        if value.eq_ignore_ascii_case("cuda") && !self.is_bound(name).is_possible() && !name.is_empty() {
            self.tested(name);
            self.model.cuda_values.insert(name.into(), value.into());
        }
    }

    fn unary(&mut self, operator: &str, operand: &Value) -> Guard {
        self.test(operand, operator, |this, operand| {
            let text = operand.known()?;
            let braced = |kind: &str| text.strip_prefix(kind)?.strip_prefix('{')?.strip_suffix('}');
            Some(match (operator, braced("ENV"), braced("CACHE")) {
                ("DEFINED", Some(name), _) => this.environment_variable(name).is_some().into(),
                ("DEFINED", _, Some(name)) => this.cached(name).defined,
                ("DEFINED", ..) => this.tested(text).defined,
                ("TARGET", ..) => match this.model.target(text) {
                    Some(target) => target.exists,
                    None if text.starts_with("CUDA::") => this.is_of_a_package("CUDAToolkit").into(),
                    None if this.is_of_a_package(text) => return None,
                    None => Guard::NEVER,
                },
                ("COMMAND", ..) => this.has_command(&text.to_ascii_lowercase())?.into(),
                ("POLICY", ..) => Guard::ALWAYS,
                ("IS_ABSOLUTE", ..) => text.starts_with(['/', '~']).into(),
                ("TEST", ..) => return None,
                _ => this.is_on_disk(operator, operand)?.into(),
            })
        })
    }

    /// An operand of a comparison: the variable of that name if there is one, else the word itself.
    fn operand(&mut self, term: &Term) -> Value {
        let Term::Bare(word) = term else { return term.value() };
        let Some(variable) = word.known().map(|name| self.variable(name)) else { return word.clone() };
        Value::either(variable.defined, &variable.value, word)
    }

    fn binary(&mut self, left: &Term, operator: &str, right: &Term) -> Option<Guard> {
        let is_comparison = compare(operator, "", "").is_some();
        if !is_comparison && !matches!(operator, "MATCHES" | "IN_LIST" | "IS_NEWER_THAN") {
            return None;
        }
        self.offer_value(left.keyword(), right.value().text());
        let left = self.operand(left);
        Some(match operator {
            "MATCHES" => self.test(&right.value(), "pattern", |this, pattern| {
                let pattern = pattern.known()?;
                Some(this.test(&left, &format!("matches {pattern}"), |this, text| this.matches(pattern, text)))
            }),
            "IN_LIST" => {
                let items = self.value(right.value().text()).all_items();
                self.is_among(&left, &items)
            }
            "IS_NEWER_THAN" => Guard::unknown(self.event.at),
            _ => {
                let right = self.operand(right);
                self.compared(&left, operator, &right)
            }
        })
    }

    pub(super) fn is_among(&mut self, item: &Value, others: &[Value]) -> Guard {
        if item.known().is_some() && others.iter().any(|other| other.known() == item.known()) {
            return Guard::ALWAYS;
        }
        // Comparing unknown text with each item would only make many unknowns of one.
        if has_holes(item.text()) && others.len() > MAX_CASES {
            return Guard::unknown(self.event.at);
        }
        others.iter().fold(Guard::NEVER, |any, other| any | self.equal(item, other))
    }

    pub(super) fn equal(&mut self, left: &Value, right: &Value) -> Guard {
        match (left.known(), right.known()) {
            (Some(left), Some(right)) => (left == right).into(),
            _ => self.compared(left, "STREQUAL", right),
        }
    }

    fn compared(&mut self, left: &Value, operator: &str, right: &Value) -> Guard {
        self.test(left, operator, |this, left| {
            Some(this.test(right, &format!("{} {operator}", left.text()), |_, right| {
                let (left, right) = (left.text(), right.text());
                if left == right || !has_holes(left) && !has_holes(right) {
                    return compare(operator, left, right).map(Guard::from);
                }
                // Two texts differ if what is known of their starts or their ends does.
                let is_known = |&(a, b): &(char, char)| Hole::of(a.max(b)).is_none();
                let starts = left.chars().zip(right.chars()).take_while(is_known);
                let ends = left.chars().rev().zip(right.chars().rev()).take_while(is_known);
                (operator == "STREQUAL" && starts.chain(ends).any(|(a, b)| a != b)).then_some(Guard::NEVER)
            }))
        })
    }
}
