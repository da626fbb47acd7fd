//! `string` and `math`.

use anyhow::{Result, ensure};

use super::{Arguments, Evaluator, expand::LONGEST, pattern};
use crate::project::cmake::language::value::{Hole, Value, has_holes};

impl Evaluator<'_> {
    pub(super) fn string(&mut self, arguments: Arguments) -> Result<()> {
        let joined = |from: usize| Value::join(arguments.from(from), "");
        let input = arguments.value(1);
        let (output, result) = match (arguments.word(0), arguments.word(1)) {
            ("APPEND", name) => (1, Some(Value::join([&self.value(name), &joined(2)], ""))),
            ("PREPEND", name) => (1, Some(Value::join([&joined(2), &self.value(name)], ""))),
            ("CONCAT", _) => (1, Some(joined(2))),
            ("JOIN", glue) => (2, Some(Value::join(arguments.from(3), glue))),
            ("TOUPPER", _) => (2, Some(input.mapped(str::to_ascii_uppercase))),
            ("TOLOWER", _) => (2, Some(input.mapped(str::to_ascii_lowercase))),
            ("STRIP", _) => (2, Some(input.trimmed())),
            ("REPLACE", _) => (3, input.known().map(|old| replaced(&joined(4), old, &arguments.value(2)))),
            ("REGEX", "REPLACE") => (4, Some(self.replace_matches(arguments.word(2), &arguments.value(3), &joined(5)))),
            ("REGEX", mode) => (3, self.regex_match(mode, arguments.word(2), &joined(4))),
            ("CONFIGURE", _) => (2, Some(self.configured(&input, arguments.has("@ONLY"))?)),
            ("LENGTH", _) => (2, input.known().map(|text| text.len().to_string().as_str().into())),
            ("SUBSTRING", _) => (4, substring(&input, arguments.word(2), arguments.word(3))),
            ("FIND", _) => (3, find(&input, &arguments.value(2), arguments.has("REVERSE"))),
            ("COMPARE", relation @ ("EQUAL" | "NOTEQUAL")) => {
                let equal = self.equal(&arguments.value(2), &arguments.value(3));
                (4, Some(if relation == "EQUAL" { equal } else { !equal }.into()))
            }
            ("MAKE_C_IDENTIFIER", _) => {
                (2, Some(input.mapped(|text| text.replace(|c: char| c.is_ascii() && !c.is_alphanumeric(), "_"))))
            }
            ("GENEX_STRIP", _) => (2, Some(input).filter(|input| !input.text().contains("$<"))),
            ("COMPARE", _) => (4, None),
            ("REPEAT", _) => (3, None),
            ("ASCII" | "RANDOM" | "HEX", _) => (arguments.0.len() - 1, None),
            _ => (1, None),
        };
        let result = result.unwrap_or_else(|| self.unknown_from(arguments.0));
        ensure!(result.size() <= LONGEST, self.past_limit("a value takes more than 4 MiB"));
        self.assign(arguments.word(output), Some(&result));
        Ok(())
    }

    fn regex_match(&mut self, mode: &str, pattern: &str, text: &Value) -> Option<Value> {
        self.matches(pattern, text).filter(|_| text.known().is_some())?;
        let regex = self.patterns.get(pattern)?;
        let most = if mode == "MATCHALL" { usize::MAX } else { 1 };
        let found = regex.captures_iter(text.text()).take(most).map(|captures| pattern::group(text, &captures, 0));
        Some(Value::join(&found.collect::<Vec<_>>(), ";"))
    }

    /// A template with its `@NAME@` and, unless `at_only`, its `${NAME}` filled in.
    pub(super) fn configured(&mut self, template: &Value, at_only: bool) -> Result<Value> {
        let (mut filled, mut copied) = (Value::default(), 0);
        for reference in
            self.patterns.get("@[A-Za-z0-9_./+-]+@").iter().flat_map(|regex| regex.find_iter(template.text()))
        {
            filled.push(&template.slice(copied..reference.start()));
            filled.push(&self.read(reference.as_str().trim_matches('@')));
            ensure!(filled.size() <= LONGEST, self.past_limit("a value takes more than 4 MiB"));
            copied = reference.end();
        }
        filled.push(&template.slice(copied..template.text().len()));
        if at_only { Ok(filled) } else { self.substitute(&filled, false) }
    }

    pub(super) fn math(&mut self, arguments: Arguments) {
        let expression = arguments.value(2);
        let result = match expression.known().and_then(calculate) {
            Some(number) => number.to_string().as_str().into(),
            None => self.hole(Hole::Harmless),
        };
        self.set(arguments.word(1), &result);
    }
}

fn replaced(text: &Value, old: &str, new: &Value) -> Value {
    let (mut result, mut copied) = (Value::default(), 0);
    for (at, _) in text.text().match_indices(old).filter(|_| !old.is_empty()) {
        result.push(&text.slice(copied..at));
        copied = at + old.len();
        result.push(&new.under(text.slice(at..copied).exists()));
        if result.size() > LONGEST {
            break;
        }
    }
    result.push(&text.slice(copied..text.text().len()));
    result
}

fn substring(text: &Value, start: &str, length: &str) -> Option<Value> {
    let (whole, start, length) = (text.known()?, start.parse().ok()?, length.parse::<i64>().ok()?);
    let end = usize::try_from(length).map_or(whole.len(), |length| length.saturating_add(start).min(whole.len()));
    whole.get(start..end).map(|_| text.slice(start..end))
}

fn find(text: &Value, part: &Value, reverse: bool) -> Option<Value> {
    let (whole, part) = (Some(text.text()).filter(|_| text.is_settled())?, part.known()?);
    match if reverse { whole.rfind(part) } else { whole.find(part) } {
        Some(at) => Some(at.to_string().as_str().into()),
        None => (!has_holes(whole)).then(|| "-1".into()),
    }
}

/// The value of an integer expression.
fn calculate(expression: &str) -> Option<i64> {
    const LONGEST_EXPRESSION: usize = 400;
    let compact: String = expression.split_whitespace().collect();
    let mut rest = Some(compact.as_str()).filter(|text| text.len() <= LONGEST_EXPRESSION)?;
    operation(&mut rest, 0).filter(|_| rest.is_empty())
}

/// Reads the operators of one level of precedence, and those that bind more tightly.
fn operation(rest: &mut &str, level: usize) -> Option<i64> {
    const LEVELS: [&[&str]; 6] = [&["|"], &["^"], &["&"], &["<<", ">>"], &["+", "-"], &["*", "/", "%"]];
    let Some(operators) = LEVELS.get(level) else { return operand(rest) };
    let mut left = operation(rest, level + 1)?;
    while let Some(&operator) = operators.iter().find(|operator| rest.starts_with(**operator)) {
        *rest = &rest[operator.len()..];
        let right = operation(rest, level + 1)?;
        left = match operator {
            "|" => left | right,
            "^" => left ^ right,
            "&" => left & right,
            "<<" => left.checked_shl(right.try_into().ok()?)?,
            ">>" => left.checked_shr(right.try_into().ok()?)?,
            "+" => left.checked_add(right)?,
            "-" => left.checked_sub(right)?,
            "*" => left.checked_mul(right)?,
            "/" => left.checked_div(right)?,
            _ => left.checked_rem(right)?,
        };
    }
    Some(left)
}

fn operand(rest: &mut &str) -> Option<i64> {
    let length = rest.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(rest.len());
    let (token, after) = rest.split_at_checked(length.max(1))?;
    *rest = after;
    match token {
        "+" => operand(rest),
        "-" => operand(rest)?.checked_neg(),
        "~" => Some(!operand(rest)?),
        "(" => {
            let inner = operation(rest, 0)?;
            *rest = rest.strip_prefix(')')?;
            Some(inner)
        }
        _ => token.strip_prefix("0x").map_or_else(|| token.parse(), |digits| i64::from_str_radix(digits, 16)).ok(),
    }
}
