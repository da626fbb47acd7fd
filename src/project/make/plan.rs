//! Rules, and the walk from a goal down to the recipes that would run for it.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::{
    GOAL, Make, functions,
    lines::Assignment,
    spanned::{self, SpannedChar, Text, UnknownId},
};
use crate::{
    base::{files, paths},
    project::flow::{Inquiry, Switch},
};

/// One target of a rule.
#[derive(Clone, Debug, Default)]
pub struct Rule {
    pub target: Text,
    pub prerequisites: Vec<Text>,
    pub order_only: Vec<Text>,
    /// What `%` matched.
    pub stem: Option<Text>,
    pub recipe: Vec<Text>,
    /// Written with `::`, so that its recipe adds to those of the target's other rules.
    pub is_double: bool,
    /// Why some of the recipe's lines may not be there.
    pub unknown: Option<UnknownId>,
}

#[derive(Default)]
pub struct Rules {
    all: Vec<Rule>,
    explicit: HashMap<PathBuf, Vec<usize>>,
    patterns: Vec<usize>,
    /// Variables that hold for the targets that match a pattern, and for all that those need.
    settings: Vec<(Text, Assignment)>,
    /// `vpath` lines: a pattern and a folder.
    search_paths: Vec<(Text, String)>,
    visited: HashSet<PathBuf>,
    /// Whether some prerequisite's name is not known.
    is_incomplete: bool,
}

fn is_pattern(text: &[SpannedChar]) -> bool {
    text.iter().any(|ch| ch.c == '%')
}

fn without_dot_slash(mut name: &[SpannedChar]) -> &[SpannedChar] {
    while let [SpannedChar { c: '.', .. }, SpannedChar { c: '/', .. }, rest @ ..] = name {
        name = rest;
    }
    name
}

impl Rule {
    /// `.cu.o:` as `%.o: %.cu`.
    fn suffixes_as_patterns(self) -> Self {
        let dot = functions::suffix_start(&self.target);
        let is_suffixes =
            self.target[0].c == '.' && self.prerequisites.is_empty() && functions::name_start(&self.target) == 0;
        if !is_suffixes || dot == 0 && spanned::string(&self.target) != ".cu" {
            return self;
        }
        let (from, to) = self.target.split_at(if dot == 0 { self.target.len() } else { dot });
        let pattern = |suffix| [&spanned::plain("%")[..], suffix].concat();
        Self { target: pattern(to), prerequisites: vec![pattern(from)], ..self }
    }

    /// Takes the recipe of a later rule for the same target. One that may not be there is kept beside this one.
    fn override_with(&mut self, later: &Self) {
        if !later.is_double && later.unknown.is_none() {
            self.recipe.clear();
        }
        self.recipe.extend_from_slice(&later.recipe);
        self.unknown = self.unknown.or(later.unknown);
    }

    /// This pattern rule, filled in for one target.
    fn applied_to(&self, target: &[SpannedChar]) -> Option<Self> {
        let pattern = without_dot_slash(&self.target);
        // A pattern with no folder is matched against the file's name alone.
        let (folder, name) =
            target.split_at(if functions::name_start(pattern) == 0 { functions::name_start(target) } else { 0 });
        let stem = spanned::stem(pattern, name).filter(|stem| !stem.is_empty())?;
        let fill = |word: &Text| {
            if is_pattern(word) { [folder, &spanned::with_stem(word, stem)].concat() } else { word.clone() }
        };
        Some(Self {
            target: target.into(),
            prerequisites: self.prerequisites.iter().map(fill).collect(),
            stem: Some([folder, stem].concat()),
            ..self.clone()
        })
    }
}

impl Rules {
    pub fn add(&mut self, folder: &Path, rules: impl Iterator<Item = Rule>) -> Range<usize> {
        let start = self.all.len();
        for rule in rules.map(Rule::suffixes_as_patterns) {
            let path = paths::resolve(folder, spanned::string(&rule.target));
            let list =
                if is_pattern(&rule.target) { &mut self.patterns } else { self.explicit.entry(path).or_default() };
            list.push(self.all.len());
            self.all.push(rule);
        }
        start..self.all.len()
    }

    pub fn add_recipe_line(&mut self, rules: Range<usize>, line: &[SpannedChar], unknown: Option<UnknownId>) {
        for rule in &mut self.all[rules] {
            rule.recipe.push(line.into());
            rule.unknown = rule.unknown.or(unknown);
        }
    }

    pub fn add_setting(&mut self, targets: &[SpannedChar], assignment: &Assignment) {
        self.settings
            .extend(spanned::words(targets).map(|target| (without_dot_slash(target).into(), assignment.clone())));
        self.settings.sort_by_key(|(target, _)| !is_pattern(target));
    }

    pub fn add_search_path(&mut self, operands: &[&[SpannedChar]]) {
        let Some((pattern, folders)) = operands.split_first() else { return };
        let folders = spanned::string(&spanned::joined(folders));
        self.search_paths.extend(folders.split([' ', ':']).map(|folder| (pattern.to_vec(), folder.into())));
    }

    /// The targets that a user might name, in the order written.
    fn goals(&self) -> impl Iterator<Item = &Text> {
        let is_special = |target: &Text| target[0].c == '.' && functions::name_start(target) == 0;
        self.all.iter().map(|rule| &rule.target).filter(move |target| !is_pattern(target) && !is_special(target))
    }
}

impl Make<'_> {
    /// Walks from the goals, or the program that is asked about, or the default goal. Sources that
    /// this leaves out are then sought through the other targets and the pattern rules.
    pub(super) fn plan(&mut self, goals: &[String], inquiry: &Inquiry) -> Result<()> {
        let targets: Vec<_> = self.rules.goals().cloned().collect();
        let is_program = |target: &&Text| {
            inquiry
                .program
                .is_some_and(|program| paths::real(self.path(&spanned::string(target))) == paths::real(program))
        };
        match targets.iter().find(is_program) {
            Some(program) if goals.is_empty() => self.build(program)?,
            _ => self.build_goals(goals)?,
        }
        if !goals.is_empty() {
            return Ok(());
        }
        for target in &targets {
            let name = spanned::string(target);
            if !name.contains(['/', '.']) {
                let (at, advice) = (self.shared.origins.line(target), format!("build with `make -B {name}`"));
                self.shared.evaluation.switches.push(Switch::option(GOAL, &name, at, advice));
            }
            self.build_for_new_sources(target)?;
        }
        if self.rules.is_incomplete {
            for source in inquiry.source.map_or_else(|| files::cuda_sources(&self.folder), |source| vec![source.into()])
            {
                self.build_by_pattern(&source)?;
            }
        }
        Ok(())
    }

    pub(super) fn build_goals(&mut self, goals: &[String]) -> Result<()> {
        let named = spanned::joined(goals.iter().map(|goal| spanned::plain(goal)));
        let first = self.rules.goals().next().cloned().unwrap_or_default();
        let choices = [named, self.value_of(".DEFAULT_GOAL")?, first];
        let goals = choices.into_iter().find(|goals| !goals.is_empty()).unwrap_or_default();
        spanned::words(&goals).try_for_each(|goal| self.build(goal))
    }

    /// Builds a target, keeping only the compiles of sources that nothing has compiled yet.
    fn build_for_new_sources(&mut self, target: &[SpannedChar]) -> Result<()> {
        let before = self.shared.evaluation.compiles.len();
        self.build(target)?;
        let compiles = &mut self.shared.evaluation.compiles;
        let mut added = compiles.split_off(before);
        for compile in &mut added {
            compile.sources.retain(|source| !compiles.iter().any(|earlier| earlier.sources.contains(source)));
        }
        compiles.extend(added.into_iter().filter(|compile| !compile.sources.is_empty()));
        Ok(())
    }

    /// Builds whatever the pattern rules would make from a source.
    fn build_by_pattern(&mut self, source: &Path) -> Result<()> {
        let spellings = [
            source.strip_prefix(&self.folder).unwrap_or(source),
            source,
            Path::new(source.file_name().unwrap_or_default()),
        ];
        let spellings = spellings.map(|path| spanned::plain(&path.to_string_lossy()));
        for rule in self.rules.patterns.iter().map(|at| self.rules.all[*at].clone()).collect::<Vec<_>>() {
            let pattern = rule.prerequisites.first().map_or(&[][..], |first| without_dot_slash(first));
            for stem in spellings.iter().filter_map(|spelling| spanned::stem(pattern, spelling)) {
                self.build_for_new_sources(&spanned::with_stem(&rule.target, stem))?;
            }
        }
        Ok(())
    }

    fn build(&mut self, target: &[SpannedChar]) -> Result<()> {
        self.rules.is_incomplete |= spanned::has_unknown(target);
        let target = without_dot_slash(target);
        if !self.rules.visited.insert(self.path(&spanned::string(target))) {
            return Ok(());
        }
        let mut rule = self.rule_for(target)?;
        let mut saved = Vec::new();
        let settings = self.rules.settings.iter().filter(|(pattern, _)| spanned::stem(pattern, target).is_some());
        for assignment in settings.map(|(_, assignment)| assignment.clone()).collect::<Vec<_>>() {
            let name = spanned::string(&self.expand(&assignment.name)?);
            saved.push((name.clone(), self.variables.get(&name).cloned()));
            self.assign(&assignment)?;
        }
        for prerequisite in rule.prerequisites.iter_mut().chain(&mut rule.order_only) {
            self.nested(target, |make| make.build(prerequisite))?;
            *prerequisite = self.locate(prerequisite)?.unwrap_or_else(|| prerequisite.clone());
        }
        self.follow_recipe(&rule)?;
        self.restore(saved);
        Ok(())
    }

    /// All that the rules say about one target, as one rule.
    fn rule_for(&mut self, target: &[SpannedChar]) -> Result<Rule> {
        let written = self.rules.explicit.get(&self.path(&spanned::string(target))).into_iter().flatten();
        let mut rules: Vec<_> = written.map(|at| self.rules.all[*at].clone()).collect();
        if rules.iter().all(|rule| rule.recipe.is_empty()) {
            rules.extend(self.implicit_rule(target, true)?);
        }
        let mut merged = Rule { target: target.into(), ..Rule::default() };
        for rule in rules {
            if rule.recipe.is_empty() {
                merged.prerequisites.extend(rule.prerequisites);
            } else {
                merged.override_with(&rule);
                merged.prerequisites.splice(..0, rule.prerequisites);
                merged.stem = rule.stem;
            }
            merged.order_only.extend(rule.order_only);
        }
        Ok(merged)
    }

    /// The pattern rule with the shortest stem whose prerequisites exist or can be made.
    fn implicit_rule(&mut self, target: &[SpannedChar], may_chain: bool) -> Result<Option<Rule>> {
        let patterns = self.rules.patterns.iter().map(|at| &self.rules.all[*at]).filter(|rule| !rule.recipe.is_empty());
        // A rule that matches anything and needs nothing is a fallback, which says nothing about a file.
        let patterns = patterns.filter(|rule| rule.target.len() > 1 || may_chain && !rule.prerequisites.is_empty());
        let needs = |rule: &Rule| rule.prerequisites.iter().map(|word| is_pattern(word)).collect::<Vec<_>>();
        let mut candidates: Vec<_> =
            patterns.filter_map(|rule| Some((rule.applied_to(target)?, needs(rule)))).collect();
        candidates.sort_by_key(|(rule, _)| rule.stem.as_ref().map(Vec::len));
        for chains in [false, may_chain] {
            for (rule, needs) in &candidates {
                let mut applies = true;
                for (needed, _) in rule.prerequisites.iter().zip(needs).filter(|(_, is_needed)| **is_needed) {
                    applies &= self.locate(needed)?.is_some()
                        || self.rules.explicit.contains_key(&self.path(&spanned::string(needed)))
                        || chains && self.implicit_rule(needed, false)?.is_some();
                }
                if applies {
                    let shape = |rule: &Rule| {
                        (rule.stem.as_ref().map(Vec::len), spanned::string(&spanned::joined(&rule.prerequisites)))
                    };
                    let mut chosen = Rule { recipe: Vec::new(), ..rule.clone() };
                    let alike = candidates.iter().filter(|(other, _)| shape(other) == shape(rule));
                    alike.for_each(|(other, _)| chosen.override_with(other));
                    return Ok(Some(chosen));
                }
            }
        }
        Ok(None)
    }

    /// An existing file, by its own name or through `vpath` and `VPATH`.
    fn locate(&mut self, name: &[SpannedChar]) -> Result<Option<Text>> {
        let general = spanned::string(&self.value_of("VPATH")?);
        let matching = self.rules.search_paths.iter().filter(|(pattern, _)| spanned::stem(pattern, name).is_some());
        let folders =
            [""].into_iter().chain(matching.map(|(_, folder)| folder.as_str())).chain(general.split([' ', ':']));
        let mut candidates = folders.map(|folder| Path::new(folder).join(spanned::string(name)));
        Ok(candidates.find(|file| self.folder.join(file).exists()).map(|file| spanned::plain(&file.to_string_lossy())))
    }
}
