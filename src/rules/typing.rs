//! Type-checking a condition against the shape of its facts.
//!
//! CEL itself checks syntax alone: a misspelt field would pass for an unknown fact, and a misspelt
//! value would be false for ever.

use std::mem;

use anyhow::{Context, Result, bail, ensure};
use cel::{
    IdedExpr,
    common::ast::{CallExpr, Expr, LiteralValue, operators as op},
};

use super::{condition::Condition, shape::Shape};

/// Refuses a condition that names what does not exist, or that compares what cannot be equal.
pub fn check(condition: &Condition, subject: &str, facts: &Shape) -> Result<()> {
    Scope(vec![(subject, facts.clone())]).expect(condition.program()?.expression(), &Shape::Truth)
}

/// The variables in sight: the subject, then those of macros such as `exists`.
struct Scope<'a>(Vec<(&'a str, Shape)>);

impl<'a> Scope<'a> {
    fn infer(&self, expression: &'a IdedExpr) -> Result<Shape> {
        Ok(match &expression.expr {
            Expr::Literal(LiteralValue::Boolean(_)) => Shape::Truth,
            Expr::Literal(LiteralValue::String(_)) => Shape::Text,
            Expr::Literal(LiteralValue::Int(_) | LiteralValue::Double(_)) => Shape::Number,
            Expr::Literal(LiteralValue::Null) => bail!("a fact is never null; use has() to ask whether it is known"),
            Expr::Literal(_) => bail!("facts hold no bytes and no unsigned numbers"),
            Expr::Ident(name) => match self.0.iter().rfind(|(known, _)| known == name) {
                Some((_, shape)) => shape.clone(),
                None => bail!("`{name}` is not known: facts start with `{}.`, and text needs quotes", self.0[0].0),
            },
            Expr::Select(select) => {
                let field = self.infer(&select.operand)?.field(&select.field)?.clone();
                if select.test { Shape::Truth } else { field }
            }
            Expr::List(list) => {
                let items = list.elements.iter().map(|item| self.infer(item)).collect::<Result<Vec<_>>>()?;
                Shape::List(items.into_iter().reduce(Shape::either).unwrap_or(Shape::Any).into())
            }
            Expr::Comprehension(each) => {
                let item = member(self.infer(&each.iter_range)?)?;
                let own = vec![(each.iter_var.as_str(), item), (&each.accu_var, self.infer(&each.accu_init)?)];
                let inner = Scope([self.0.clone(), own].concat());
                match inner.infer(&each.loop_step)? {
                    built @ Shape::List(_) => built,
                    _ => inner.infer(&each.result)?,
                }
            }
            Expr::Call(call) => self.call(call)?,
            _ => bail!("a condition cannot build maps or messages"),
        })
    }

    fn call(&self, call: &'a CallExpr) -> Result<Shape> {
        let arguments: Vec<_> = call.target.as_deref().into_iter().chain(&call.args).collect();
        let all = |shape: Shape| arguments.iter().try_for_each(|argument| self.expect(argument, &shape));
        let is_method = call.target.is_some();
        match (call.func_name.as_str(), &arguments[..]) {
            (op::LOGICAL_AND | op::LOGICAL_OR | op::LOGICAL_NOT, _) => all(Shape::Truth).and(Ok(Shape::Truth)),
            (op::SUBSTRACT | op::MULTIPLY | op::DIVIDE | op::MODULO | op::NEGATE, _) => {
                all(Shape::Number).and(Ok(Shape::Number))
            }
            (op::EQUALS | op::NOT_EQUALS, [left, right]) => self.alike(left, right).and(Ok(Shape::Truth)),
            (op::LESS | op::LESS_EQUALS | op::GREATER | op::GREATER_EQUALS, [left, right]) => {
                let shape = self.alike(left, right)?;
                ensure!(matches!(shape, Shape::Number | Shape::Text | Shape::Any), "{shape} has no order; use `in`");
                Ok(Shape::Truth)
            }
            (op::ADD, [left, right]) => self.alike(left, right).map(widened),
            (op::CONDITIONAL, [condition, left, right]) => {
                self.expect(condition, &Shape::Truth)?;
                self.alike(left, right).map(widened)
            }
            (op::IN, [item, collection]) => {
                self.expect(item, &member(self.infer(collection)?)?)?;
                if let Expr::List(_) = collection.expr {
                    self.expect(collection, &Shape::List(self.infer(item)?.into()))?;
                }
                Ok(Shape::Truth)
            }
            (op::INDEX, [collection, key]) => match (self.infer(collection)?, word(key)) {
                (Shape::List(item), _) => self.expect(key, &Shape::Number).and(Ok(*item)),
                (named, Some(name)) => named.field(name).cloned(),
                (Shape::Map(value), None) => self.expect(key, &Shape::Text).and(Ok(*value)),
                (other, None) => member(other),
            },
            ("contains" | "startsWith" | "endsWith", [_, _]) if is_method => all(Shape::Text).and(Ok(Shape::Truth)),
            ("matches", [_, pattern]) => {
                word(pattern).map(regex::Regex::new).transpose()?;
                all(Shape::Text).and(Ok(Shape::Truth))
            }
            ("size", [sized]) => match self.infer(sized)? {
                shape @ (Shape::Truth | Shape::Number) => bail!("{shape} has no size"),
                _ => Ok(Shape::Number),
            },
            ("int" | "double", [value]) if !is_method => self.infer(value).and(Ok(Shape::Number)),
            ("string", [value]) if !is_method => self.infer(value).and(Ok(Shape::Text)),
            (name, _) => bail!(
                "`{name}` cannot be called like this; a condition may use has, size, int, double, string, \
                 and the methods contains, startsWith, endsWith, matches, exists, exists_one, all, filter and map"
            ),
        }
    }

    /// The shape that two operands share; the more exact of them.
    fn alike(&self, left: &'a IdedExpr, right: &'a IdedExpr) -> Result<Shape> {
        let (one, other) = (self.infer(left)?, self.infer(right)?);
        admit(right, &other, &one)?;
        admit(left, &one, &other)?;
        let is_vague = matches!(one, Shape::Any | Shape::Text) || one == Shape::List(Shape::Any.into());
        Ok(if is_vague { other } else { one })
    }

    fn expect(&self, expression: &'a IdedExpr, wanted: &Shape) -> Result<()> {
        admit(expression, &self.infer(expression)?, wanted)
    }
}

/// Refuses an expression of shape `found` where `wanted` is due.
fn admit(expression: &IdedExpr, found: &Shape, wanted: &Shape) -> Result<()> {
    let name = || spelled(expression).unwrap_or("the value".into());
    ensure!(compatible(found, wanted), "{} is {found}, where {wanted} is due", name());
    match (&expression.expr, wanted) {
        (Expr::List(list), Shape::List(item)) => {
            list.elements.iter().filter_map(word).try_for_each(|it| item.admit_word(it))
        }
        _ => word(expression).map_or(Ok(()), |word| wanted.admit_word(word)),
    }
}

fn compatible(one: &Shape, other: &Shape) -> bool {
    match (one, other) {
        (Shape::Any, _) | (_, Shape::Any) | (Shape::Text, Shape::Choice(_)) | (Shape::Choice(_), Shape::Text) => true,
        (Shape::List(one), Shape::List(other)) => compatible(one, other),
        _ => mem::discriminant(one) == mem::discriminant(other),
    }
}

/// A choice that is joined to other text is no longer a choice.
fn widened(shape: Shape) -> Shape {
    if let Shape::Choice(_) = shape { Shape::Text } else { shape }
}

/// What `in` and the macros find in a collection.
fn member(collection: Shape) -> Result<Shape> {
    match collection {
        Shape::Any => Some(Shape::Any),
        Shape::List(ref item) => Some((**item).clone()),
        Shape::Map(_) => Some(Shape::Text),
        Shape::Record(ref fields) => Some(Shape::Choice(fields.keys().cloned().collect())),
        _ => None,
    }
    .with_context(|| format!("{collection} is neither a list nor a map"))
}

fn word(expression: &IdedExpr) -> Option<&str> {
    if let Expr::Literal(LiteralValue::String(word)) = &expression.expr { Some(word.inner()) } else { None }
}

/// A fact or a word as the condition writes it.
fn spelled(expression: &IdedExpr) -> Option<String> {
    match &expression.expr {
        Expr::Ident(name) => Some(name.clone()),
        Expr::Select(select) => Some(format!("{}.{}", spelled(&select.operand)?, select.field)),
        _ => word(expression).map(|word| format!("'{word}'")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::facts::unit::Unit;

    fn complaint(source: &str) -> Option<String> {
        check(&source.to_owned().into(), "unit", &Shape::of::<Unit>()).err().map(|error| error.to_string())
    }

    #[test]
    fn sound_conditions_pass() {
        for source in [
            "unit.level in ['none', 'lines'] && !has(unit.target)",
            "unit.flags.exists(flag, flag.startsWith('-O')) || '-G' in unit.flags",
            "unit.flags.filter(flag, flag.matches('^-D')).map(flag, size(flag)).all(length, length > 2)",
            "unit.flags.exists_one(flag, flag == '-g') ? unit.cause.at.line + 1 > 2 : unit['system'] == 'make'",
        ] {
            assert_eq!(complaint(source), None, "{source}");
        }
    }

    #[test]
    fn slips_that_cel_would_let_through_are_named() {
        for (source, expected) in [
            ("unit.levle == 'full'", "no fact `levle`; did you mean `level`?"),
            ("has(unit.cause.nmae)", "did you mean `name`?"),
            ("'ful' == unit.level", "'ful' is not a possible value; did you mean `full`?"),
            ("unit.system in ['make', 'mason']", "did you mean `meson`?"),
            ("unit.cause.at.line == '3'", "'3' is text, where a number is due"),
            ("unit.flags.exists(flag, flag > 3)", "a number, where text is due"),
            ("unit.flags.map(flag, size(flag)).exists(length, length == 'x')", "where a number is due"),
            ("unit.flags.contains('-G')", "unit.flags is a list (each text), where text is due"),
            ("unit.level < 'full'", "has no order"),
            ("unit.level == full", "text needs quotes"),
            ("unit.target != null", "never null"),
            ("unit.file", "where true or false is due"),
            ("unit.file.beginsWith('a')", "`beginsWith` cannot be called"),
            ("unit.file.matches('(')", "unclosed group"),
        ] {
            let said = complaint(source).unwrap_or_default();
            assert!(said.contains(expected), "{source}: {said}");
        }
    }
}
