//! What a recipe would do: compile, link, or start another make.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::{
    Make, functions,
    lines::Assignment,
    plan::Rule,
    shell,
    spanned::{self, SpannedChar, Text},
    variables::{Rank, Variable},
};
use crate::{
    base::{files, paths, place::Place},
    facts::unit::{Cause, CauseKind},
    nvcc::{CompilerCommand, Dialect, compiles_cxx_as_cuda},
    project::{
        flow::{Compile, Flag, Link, UNKNOWN},
        query::CmakeCall,
    },
};

/// Words that may stand before a command.
const PREFIXES: [&str; 9] = ["if", "then", "else", "do", "{", "env", "time", "exec", "nice"];
/// Commands that only talk about their arguments.
const TALKERS: [&str; 5] = ["echo", "printf", "which", "command", "test"];

fn automatic_variables(rule: &Rule) -> Vec<(String, Text)> {
    let all = spanned::joined(&rule.prerequisites);
    let stem = rule.stem.clone().unwrap_or_else(|| rule.target[..functions::suffix_start(&rule.target)].into());
    let first = rule.prerequisites.first().cloned().unwrap_or_default();
    let mut variables = Vec::new();
    for (name, value) in [("@", &rule.target), ("<", &first), ("*", &stem), ("^", &all), ("+", &all), ("?", &all)] {
        // A name is sure, whatever was unknown about the list that it came from.
        let value: Text =
            value.iter().map(|it| SpannedChar { unknown: it.unknown.filter(|_| it.c == UNKNOWN), ..*it }).collect();
        let part = |function| functions::apply(function, std::slice::from_ref(&value)).unwrap_or_default();
        let folders = functions::patsubst(&spanned::plain("%/"), &spanned::plain("%"), &part("dir"));
        variables.extend([(format!("{name}D"), folders), (format!("{name}F"), part("notdir"))]);
        variables.push((name.into(), value));
    }
    variables
}

impl Make<'_> {
    pub(super) fn follow_recipe(&mut self, rule: &Rule) -> Result<()> {
        if rule.recipe.is_empty() {
            return Ok(());
        }
        let before = self.shared.evaluation.compiles.len();
        self.with(automatic_variables(rule), |make| {
            rule.recipe.iter().try_for_each(|line| make.follow_line(line, rule))
        })?;
        if let Some(unknown) = rule.unknown {
            let mut choices = self.shared.evaluation.compiles.split_off(before);
            Compile::keep_one_per_source(&mut choices, &self.shared.origins.unknowns[unknown as usize]);
            self.shared.evaluation.compiles.append(&mut choices);
        }
        Ok(())
    }

    fn follow_line(&mut self, line: &[SpannedChar], rule: &Rule) -> Result<()> {
        let expanded = self.expand(line)?;
        let mut folder = self.folder.clone();
        for mut words in shell::commands(&expanded, &mut self.shared.origins) {
            let marks = words[0].iter().take_while(|ch| matches!(ch.c, '@' | '-' | '+')).count();
            words[0].drain(..marks);
            let is_prefix = |word: &Text| word.is_empty() || PREFIXES.contains(&spanned::string(word).as_str());
            let start = words.iter().take_while(|word| is_prefix(word) || word.iter().any(|it| it.c == '=')).count();
            let Some((program, arguments)) = words[start..].split_first() else { continue };
            match paths::name(Path::new(&spanned::string(program))).as_str() {
                "cd" => folder = paths::resolve(&folder, spanned::string(&spanned::joined(arguments))),
                name if name == "ar" || name.ends_with("-ar") => self.shared.evaluation.has_archive = true,
                "make" | "gmake" => self.nested(line, |make| make.recurse(&folder, arguments))?,
                "cmake" | "cmake3" => self.shared.evaluation.cmake_calls.extend(cmake_call(&folder, arguments)),
                // An `echo` that may be absent is a dry-run switch before the real command.
                name if TALKERS.contains(&name) && spanned::unknown_in(program).is_none() => {}
                _ => {
                    let flags: Vec<_> = words[start..].iter().map(|word| self.shared.origins.flag(word)).collect();
                    self.compiler_call(&flags, &folder, self.shared.origins.line(line), rule)?;
                }
            }
        }
        Ok(())
    }

    fn compiler_call(&mut self, words: &[Flag], folder: &Path, at: Place, rule: &Rule) -> Result<()> {
        let is_wrapped = compiles_cxx_as_cuda(&folder.join(&words[0].text));
        let Some((dialect, start)) = is_wrapped.then_some((Dialect::Nvcc, 1)).or_else(|| compiler_in(words)) else {
            return Ok(());
        };
        let mut flags = words[start..].to_vec();
        let written = CompilerCommand::of_flags(dialect, &flags);
        let has_cxx = written.sources().any(|source| !source.ends_with(".c"));
        if is_wrapped && has_cxx && written.only_compiles() && !written.has("-x") && !written.has("--host-only") {
            flags.extend(["-x", "cu"].map(|word| Flag::new(word, None)));
        }
        let command = CompilerCommand::of_flags(dialect, &flags);
        if ["-E", "-M", "-MM"].iter().any(|option| command.has(option)) {
            return Ok(());
        }
        self.shared.evaluation.has_archive |= command.has("-lib");
        if !command.only_compiles() {
            let output = Some(paths::name(Path::new(command.value("-o").unwrap_or("a.out"))));
            self.shared.evaluation.links.push(Link {
                output,
                folder: folder.into(),
                flags: flags.clone(),
                at: at.clone(),
            });
        } else if let Some(flag) = flags.iter().find(|flag| flag.asks_for_device_debug() && !command.compiles_cuda()) {
            let stray = Cause { kind: CauseKind::WrongLanguage, at: flag.at.clone(), ..Cause::default() };
            self.shared.evaluation.strays.push(stray);
        }
        if !command.compiles_cuda() {
            return Ok(());
        }
        for name in CompilerCommand::FLAG_VARIABLES {
            if self.variables.get(name).is_some_and(|variable| self.is_passed_on(variable)) {
                let value = self.value_of(name)?;
                flags.extend(spanned::words(&value).map(|word| self.shared.origins.flag(word)));
            }
        }
        flags.extend(
            self.missing_include.map(|unknown| Flag::anything(self.shared.origins.unknowns[unknown as usize].clone())),
        );
        let named = command.sources().filter(|name| command.has("-x") || files::is_cuda(Path::new(name)));
        let sources = named.flat_map(|name| files::glob(folder, name)).map(|name| paths::real(folder.join(name)));
        let asks = if dialect == Dialect::Nvcc { "-g -G" } else { "-g -O0" };
        let advice = format!("give {asks} to the command at {at}, then run `make -B`");
        let compile = Compile::by_nvcc(sources.collect(), flags, at, &advice);
        self.shared.evaluation.compiles.push(Compile {
            dialect,
            target: Some(spanned::string(&rule.target)),
            folder: Some(folder.into()),
            ..compile
        });
        Ok(())
    }

    fn is_passed_on(&self, variable: &Variable) -> bool {
        let is_outside = matches!(variable.rank, Rank::Environment | Rank::CommandLine);
        variable.is_exported || is_outside || self.exports_all && variable.rank != Rank::Default
    }

    /// Follows `make ARGUMENTS`. Where the shell picks the folder, every folder inside is taken.
    fn recurse(&mut self, start: &Path, arguments: &[Text]) -> Result<()> {
        let mut variables = self.inherited()?;
        let (mut folder, mut file, mut goals) = (start.to_owned(), None, Vec::new());
        let mut arguments = arguments.iter();
        while let Some(argument) = arguments.next() {
            let word = spanned::string(argument);
            let mut value = |short: &str, long: &str| match word.strip_prefix(short).or(word.strip_prefix(long))? {
                "" => arguments.next().map(|next| spanned::string(next)),
                joined => Some(joined.trim_start_matches('=').into()),
            };
            if let Some(inside) = value("-C", "--directory") {
                folder = paths::resolve(&folder, inside);
            } else if let Some(name) = value("-f", "--file") {
                file = Some(name);
            } else if let Some(assignment) = Assignment::parse(argument) {
                variables.insert(spanned::string(&assignment.name), Variable::new(assignment.value, Rank::CommandLine));
            } else if !word.starts_with('-') && word.parse::<u32>().is_err() {
                goals.push(word);
            }
        }
        for folder in self.folders_meant(&folder) {
            let named = file.as_ref().map(|name| folder.join(name)).filter(|file| file.is_file());
            let Some(file) = named.or_else(|| super::file_in(&folder)) else { continue };
            // A Makefile that calls itself under a guard that we cannot decide would never end.
            let call = (file.clone(), goals.clone());
            if !self.shared.running.contains(&call) {
                self.shared.running.push(call);
                let mut make = Make::new(self.shared, &folder, variables.clone());
                make.start(&file, &goals)?;
                make.build_goals(&goals)?;
                self.shared.running.pop();
            }
        }
        Ok(())
    }

    fn folders_meant(&self, folder: &Path) -> Vec<PathBuf> {
        match folder.to_string_lossy() {
            name if name.contains(UNKNOWN) => {
                files::glob(&self.folder, "*/").iter().map(|name| self.path(name)).collect()
            }
            _ => vec![folder.into()],
        }
    }

    /// The variables that a make started from a recipe begins with.
    fn inherited(&mut self) -> Result<HashMap<String, Variable>> {
        let passed = self.variables.iter().filter(|(_, variable)| self.is_passed_on(variable));
        let passed: Vec<_> = passed.map(|(name, variable)| (name.clone(), variable.rank)).collect();
        let inherit = |(name, rank): (String, Rank)| {
            let rank = if rank == Rank::CommandLine { rank } else { Rank::Environment };
            Ok((name.clone(), Variable { is_exported: true, ..Variable::new(self.value_of(&name)?, rank) }))
        };
        passed.into_iter().map(inherit).collect()
    }
}

/// The project that `cmake ARGUMENTS` configures. There is none for `--build`, or if a setting is unknown.
fn cmake_call(folder: &Path, arguments: &[Text]) -> Option<CmakeCall> {
    let words: Vec<_> = arguments.iter().map(|argument| spanned::string(argument)).collect();
    let does_other = |word: &String| ["--build", "--install", "--version", "-E", "-P"].contains(&word.as_str());
    if words.iter().any(|word| does_other(word) || word.contains(UNKNOWN)) {
        return None;
    }
    let mut call = CmakeCall::new(PathBuf::new(), "");
    let source = call.add_arguments(words.iter().map(String::as_str));
    call.source = paths::real(paths::resolve(folder, source.unwrap_or(".")));
    call.source.join("CMakeLists.txt").is_file().then_some(call)
}

/// The compiler among a command's first words, past any launcher, and where its flags start.
fn compiler_in(words: &[Flag]) -> Option<(Dialect, usize)> {
    let leading = words.iter().take_while(|word| !word.text.starts_with('-')).take(3);
    let dialect = |word: &Flag| {
        let is_nvcc = paths::name(Path::new(&word.text)).starts_with("nvcc")
            || word.could_be_anything() && word.unknown.as_ref().is_some_and(|unknown| unknown.about.contains("nvcc"));
        let known = || CompilerCommand::parse(std::slice::from_ref(&word.text)).map(|command| command.dialect);
        is_nvcc.then_some(Dialect::Nvcc).or_else(known)
    };
    let found = leading.enumerate().find_map(|(at, word)| Some((dialect(word)?, at + 1)));
    // A program of unknown name stays among the flags, since it might add any.
    found.or_else(|| words[0].could_be_anything().then_some((Dialect::Nvcc, 0)))
}
