//! Type-checking a whole rule against the facts of its subject.

use anyhow::{Context, Result, ensure};

use super::{
    rule::{Line, Pointer, Rule},
    shape::Shape,
    subjects, template, typing,
};

/// A fault in a rule file, under one of its keys.
pub struct Fault {
    pub key: &'static str,
    pub error: anyhow::Error,
}

/// The first thing in the rule that could never work.
pub fn rule(rule: &Rule) -> Result<(), Fault> {
    let under = |key, result: Result<()>| result.map_err(|error| Fault { key, error });
    under("id", id(&rule.id))?;
    let facts = subjects::shape(&rule.subject).map_err(|error| Fault { key: "subject", error })?;
    let subject = Facts { name: &rule.subject, shape: &facts };
    under("when", typing::check(&rule.when, &rule.subject, &facts))?;
    under("message", subject.template(&rule.message))?;
    under("notes", rule.notes.iter().try_for_each(|line| subject.line(line)))?;
    under("help", rule.help.iter().try_for_each(|line| subject.line(line)))?;
    under("location", rule.location.iter().try_for_each(|pointer| subject.pointer(pointer)))?;
    under("related", rule.related.iter().try_for_each(|pointer| subject.pointer(pointer)))?;
    under("examples", facts.admit(&rule.examples.fires).context("`fires`"))?;
    under("examples", facts.admit(&rule.examples.passes).context("`passes`"))
}

fn id(id: &str) -> Result<()> {
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'));
    ensure!(id.split('-').all(is_word), "an id is lower-case words joined by hyphens");
    Ok(())
}

struct Facts<'a> {
    name: &'a str,
    shape: &'a Shape,
}

impl Facts<'_> {
    fn at(&self, path: &str) -> Result<&Shape> {
        let mut names = path.split('.');
        ensure!(names.next() == Some(self.name), "`{path}` does not start with `{}.`", self.name);
        names.try_fold(self.shape, Shape::field)
    }

    fn template(&self, text: &str) -> Result<()> {
        for path in template::paths(text) {
            let shape = item(self.at(path)?);
            let has_parts = matches!(shape, Shape::Map(_) | Shape::Record(_)) && !is_located(shape);
            ensure!(!has_parts, "`{path}` cannot be shown as text; name one of its fields");
        }
        Ok(())
    }

    fn line(&self, line: &Line) -> Result<()> {
        if let Line::Sometimes { when, .. } = line {
            typing::check(when, self.name, self.shape)?;
        }
        self.template(line.text())
    }

    fn pointer(&self, pointer: &Pointer) -> Result<()> {
        let shape = item(self.at(&pointer.at)?);
        ensure!(*shape == Shape::Text || is_located(shape), "`{}` is {shape}, not a place or a file", pointer.at);
        pointer.label.iter().try_for_each(|label| self.template(label))
    }
}

fn item(shape: &Shape) -> &Shape {
    if let Shape::List(item) = shape { item } else { shape }
}

fn is_located(shape: &Shape) -> bool {
    matches!(shape, Shape::Record(fields) if fields.contains_key("file"))
}
