//! Reading a Makefile's lines: conditionals, includes, assignments and rules.

use anyhow::{Context, Result, bail, ensure};

use super::{
    MAX_DEPTH, Make,
    lines::{self, Assignment, Operator},
    plan::Rule,
    spanned::{self, SpannedChar, Text, UnknownId},
    variables::{Rank, Variable},
};
use crate::base::{files, paths, text};

/// An `if` that has not met its `endif`.
struct Conditional {
    opening: Text,
    is_active: bool,
    /// Whether a branch is sure to have been taken, so that no later one is.
    is_settled: bool,
    /// The unknown outside it.
    outer: Option<UnknownId>,
}

const TESTS: [&str; 4] = ["ifeq", "ifneq", "ifdef", "ifndef"];

impl Make<'_> {
    pub(super) fn include(&mut self, name: &str) -> Result<()> {
        let file = paths::real(self.path(name));
        let source = text::read(&file)?;
        let has_lines = source.contains('\n') || !source.trim_end().contains('\r');
        ensure!(has_lines, "{}: its lines end in carriage returns alone, which Make cannot read", paths::shown(&file));
        let read_so_far = spanned::joined([self.value_of("MAKEFILE_LIST")?, spanned::plain(name)]);
        self.variables.insert("MAKEFILE_LIST".into(), Variable::new(read_so_far, Rank::File));
        self.shared.origins.files.push(file);
        self.spend(&[], source.len())?;
        self.read(lines::logical(&source, self.shared.origins.files.len() as u32 - 1))
    }

    pub(super) fn read(&mut self, lines: Vec<Text>) -> Result<()> {
        let mut open: Vec<Conditional> = Vec::new();
        // The rules that a recipe line would belong to.
        let mut current = None;
        let mut lines = lines.into_iter();
        while let Some(raw) = lines.next() {
            let is_active = open.iter().all(|conditional| conditional.is_active);
            if let Some(rules) = current.clone().filter(|_| raw.first().is_some_and(|ch| ch.c == '\t')) {
                if is_active {
                    self.rules.add_recipe_line(rules, spanned::trimmed(&raw), self.unknown);
                }
                continue;
            }
            let whole = lines::without_comment(&raw);
            let line = spanned::trimmed(&whole);
            if line.is_empty() || self.conditional(line, &mut open)? {
                continue;
            }
            let definition = self.definition(line, &mut lines)?;
            if is_active {
                current = match definition.or_else(|| Assignment::parse(&whole)) {
                    Some(assignment) => self.assign(&assignment).map(|_| None)?,
                    None => self.directive_or_rule(line)?,
                };
            }
        }
        match open.pop() {
            Some(unclosed) => bail!("{}: this has no `endif`", self.shared.origins.line(&unclosed.opening)),
            None => Ok(()),
        }
    }

    /// Follows a line that opens, continues or closes a conditional, and says whether it was one.
    fn conditional(&mut self, line: &[SpannedChar], open: &mut Vec<Conditional>) -> Result<bool> {
        let (word, rest) = spanned::first_word(line);
        let stray = || format!("{}: `{word}` has no `if` before it", self.shared.origins.line(line));
        let (mut conditional, test) = match word.as_str() {
            "endif" => {
                self.unknown = open.pop().with_context(stray)?.outer;
                return Ok(true);
            }
            "else" => (open.pop().with_context(stray)?, rest),
            word if TESTS.contains(&word) => {
                let place = || self.shared.origins.line(line);
                ensure!(open.len() < MAX_DEPTH, "{}: conditionals nest over {MAX_DEPTH} deep", place());
                let is_settled = !open.iter().all(|conditional| conditional.is_active);
                (Conditional { opening: line.into(), is_active: false, is_settled, outer: self.unknown }, line)
            }
            _ => return Ok(false),
        };
        let outcome = if conditional.is_settled { Ok(false) } else { self.test(test)? };
        conditional.is_active = outcome != Ok(false);
        conditional.is_settled |= outcome == Ok(true);
        self.unknown = self.unknown.or(outcome.err());
        open.push(conditional);
        Ok(true)
    }

    /// Whether a branch is taken, or why that is not known.
    fn test(&mut self, test: &[SpannedChar]) -> Result<Result<bool, UnknownId>> {
        let (word, operand) = spanned::first_word(test);
        if !TESTS.contains(&word.as_str()) {
            return Ok(Ok(true));
        }
        self.offer_switches(operand, test);
        let holds = if word.ends_with("def") {
            let name = spanned::string(&self.expand(operand)?);
            self.variables.get(&name).map_or(Ok(false), |variable| spanned::is_filled(&variable.value))
        } else {
            let malformed = || format!("{}: `{word}` needs two things to compare", self.shared.origins.line(test));
            let (left, right) = lines::compared(operand).with_context(malformed)?;
            let (left, right) = (self.expand(left)?, self.expand(right)?);
            let both = [&left[..], &right].concat();
            match spanned::unknown_in(&both) {
                _ if left.is_empty() || right.is_empty() => spanned::is_filled(&both).map(|is_filled| !is_filled),
                Some(unknown) => Err(unknown),
                None => Ok(spanned::same(&left, &right)),
            }
        };
        Ok(holds.map(|holds| holds != word.starts_with("ifn")))
    }

    /// A `define`, read up to its `endef`.
    fn definition(&self, line: &[SpannedChar], lines: &mut impl Iterator<Item = Text>) -> Result<Option<Assignment>> {
        let opened = |line: &[SpannedChar]| {
            let (word, rest) = spanned::first_word(line);
            let (word, rest) =
                if ["override", "export"].contains(&&*word) { spanned::first_word(rest) } else { (word, rest) };
            (word == "define").then(|| rest.to_vec())
        };
        let Some(header) = opened(line) else { return Ok(None) };
        let (mut value, mut depth) = (Text::new(), 1);
        for inner in lines {
            depth += i32::from(opened(&inner).is_some()) - i32::from(spanned::first_word(&inner).0 == "endef");
            if depth == 0 {
                value.pop();
                let assignment =
                    Assignment::parse(&header).or_else(|| Assignment::parse(&[header, spanned::plain("=")].concat()));
                return Ok(assignment.map(|assignment| Assignment { value, ..assignment }));
            }
            value.extend(inner.into_iter().chain(spanned::plain("\n")));
        }
        bail!("{}: this has no `endef`", self.shared.origins.line(line))
    }

    /// Gives the rules that the line adds, if it is one that a recipe may follow.
    fn directive_or_rule(&mut self, line: &[SpannedChar]) -> Result<Option<std::ops::Range<usize>>> {
        const DIRECTIVES: [&str; 7] = ["include", "-include", "sinclude", "export", "unexport", "undefine", "vpath"];
        let (word, rest) = spanned::first_word(line);
        if DIRECTIVES.contains(&word.as_str()) && rest.first().is_none_or(|ch| ch.c != ':') {
            let operands = self.expand(rest)?;
            self.directive(&word, &spanned::words(&operands).collect::<Vec<_>>(), line)?;
            return Ok(None);
        }
        if let (targets, Some(rest)) = spanned::split_outside(line, ':') {
            return self.rule(targets, rest).map(Some);
        }
        let expanded = self.expand(line)?;
        match spanned::split_outside(&expanded, ':') {
            (targets, Some(rest)) => self.rule(targets, rest).map(Some),
            _ if spanned::is_filled(&expanded) != Ok(true) => Ok(None),
            _ => bail!(
                "{}: this is no rule and no assignment; a recipe line starts with a tab",
                self.shared.origins.line(line)
            ),
        }
    }

    fn directive(&mut self, word: &str, operands: &[&[SpannedChar]], line: &[SpannedChar]) -> Result<()> {
        let names = operands.iter().map(|operand| spanned::string(operand));
        match word {
            "export" | "unexport" if operands.is_empty() => self.exports_all = word == "export",
            "export" | "unexport" => names.for_each(|name| {
                let variable = self.variables.entry(name).or_insert(Variable::new(Text::new(), Rank::Default));
                variable.is_exported = word == "export";
            }),
            "undefine" => names.for_each(|name| drop(self.variables.remove(&name))),
            "vpath" => self.rules.add_search_path(operands),
            _ => {
                // Dependency files only list headers.
                for (name, operand) in names.zip(operands).filter(|(name, _)| !name.ends_with(".d")) {
                    let found = files::glob(&self.folder, &name);
                    if found.is_empty()
                        && (word == "include" && !files::is_glob(&name) || spanned::has_unknown(operand))
                    {
                        self.missing_include = Some(self.shared.origins.note_unknown(line));
                    }
                    let outer = self.unknown;
                    self.unknown = outer.or(spanned::unknown_in(operand));
                    found.iter().try_for_each(|file| self.nested(line, |make| make.include(file)))?;
                    self.unknown = outer;
                }
            }
        }
        Ok(())
    }

    fn rule(&mut self, targets: &[SpannedChar], rest: &[SpannedChar]) -> Result<std::ops::Range<usize>> {
        let targets = self.expand(targets)?;
        let is_double = rest.first().is_some_and(|ch| ch.c == ':');
        let rest = &rest[usize::from(is_double)..];
        let (prerequisites, recipe) = spanned::split_outside(rest, ';');
        if let Some(mut assignment) = Assignment::parse(prerequisites) {
            if assignment.operator == Operator::Simple {
                assignment.value = self.expand(&assignment.value)?;
            }
            assignment.value = spanned::depending_on(&assignment.value, self.unknown);
            self.rules.add_setting(&targets, &assignment);
            return Ok(0..0);
        }
        let prerequisites = self.expand(prerequisites)?;
        let (pattern, prerequisites) = match spanned::split_outside(&prerequisites, ':') {
            (pattern, Some(prerequisites)) => (Some(spanned::trimmed(pattern)), prerequisites),
            (prerequisites, None) => (None, prerequisites),
        };
        let (normal, order_only) = spanned::split_outside(prerequisites, '|');
        let unknown = self.unknown;
        let rules = spanned::words(&targets).map(|target| {
            let stem = pattern.and_then(|pattern| spanned::stem(pattern, target));
            let filled = |word| stem.map_or_else(|| Text::from(word), |stem| spanned::with_stem(word, stem));
            Rule {
                target: target.into(),
                prerequisites: spanned::words(normal).map(filled).collect(),
                order_only: spanned::words(order_only.unwrap_or_default()).map(filled).collect(),
                stem: stem.map(Text::from),
                recipe: recipe.map(Text::from).into_iter().collect(),
                is_double,
                unknown,
            }
        });
        self.spend(&targets, spanned::words(&targets).count() * prerequisites.len() / 8)?;
        Ok(self.rules.add(&self.folder, rules))
    }
}
