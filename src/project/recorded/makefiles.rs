//! The Makefiles that CMake generates. They use a small part of Make, and only that part is read.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use super::{
    moves::Moves,
    step::{Call, Edge, calls_in},
};
use crate::base::{paths, text};

pub fn edges(folder: &Path, moves: &Moves) -> Result<Vec<Edge>> {
    let targets = text::read(&folder.join("CMakeFiles/TargetDirectories.txt"))
        .with_context(|| format!("CMake did not finish generating {}", paths::shown(folder)))?;
    let mut edges = Vec::new();
    for makefile in
        targets.lines().map(|target| moves.path(target.as_ref()).join("build.make")).filter(|file| file.is_file())
    {
        let mut target = BuildMake { top: folder, moves, variables: HashMap::new(), edges: BTreeMap::new() };
        target.read(&makefile, true)?;
        edges.extend(target.edges.into_values());
    }
    Ok(edges)
}

/// The file that marks when the Makefiles were generated, and the files that they were generated from.
pub fn generated_from(folder: &Path) -> Option<(PathBuf, Vec<PathBuf>)> {
    let record = text::read(&folder.join("CMakeFiles/Makefile.cmake")).ok()?;
    let list = record.split_once("set(CMAKE_MAKEFILE_DEPENDS")?.1.split("\n  )").next()?;
    let inputs = list.split('"').skip(1).step_by(2).map(|file| folder.join(file)).collect();
    Some((folder.join("CMakeFiles/cmake.check_cache"), inputs))
}

/// The rules of one target's `build.make`.
struct BuildMake<'a> {
    top: &'a Path,
    moves: &'a Moves,
    variables: HashMap<String, String>,
    edges: BTreeMap<PathBuf, Edge>,
}

impl BuildMake<'_> {
    fn read(&mut self, file: &Path, follow_includes: bool) -> Result<()> {
        let mut current: Option<PathBuf> = None;
        for line in text::read(file)?.replace("\\\n", " ").lines().filter(|line| !line.starts_with('#')) {
            if let Some(recipe) = line.strip_prefix('\t') {
                let calls = self.calls(recipe.trim_start_matches('@'))?;
                current.iter().for_each(|output| self.edge(output).calls.extend(calls.clone()));
            } else if let Some(included) = line.strip_prefix("include ") {
                // The compiler's own dependency files say the same as compiler_depend.make, and sooner.
                if follow_includes && (included.ends_with("/flags.make") || included.ends_with("/depend.make")) {
                    self.read(&self.top.join(words(included).concat()), false)?;
                }
            } else if let Some((name, value)) = line.split_once(" =").filter(|(name, _)| !name.contains([' ', ':'])) {
                self.variables.insert(name.into(), value.trim().replace("\\#", "#"));
            } else if let Some((outputs, inputs)) = split_rule(&self.expand(line)) {
                current = outputs.first().map(|output| paths::resolve(self.top, output));
                let inputs: Vec<_> = inputs.iter().map(|input| paths::resolve(self.top, input)).collect();
                current.iter().for_each(|output| self.edge(output).inputs.extend(inputs.clone()));
            }
        }
        Ok(())
    }

    fn edge(&mut self, output: &Path) -> &mut Edge {
        self.edges.entry(output.into()).or_insert_with(|| Edge { outputs: vec![output.into()], ..Edge::default() })
    }

    /// The calls of a recipe line, with a link script replaced by the calls in it.
    fn calls(&self, recipe: &str) -> Result<Vec<Call>> {
        let mut calls = Vec::new();
        let line = self.expand(recipe);
        let is_expanded = !line.replace("$$", "").contains('$');
        for call in calls_in(&line.replace("$$", "$"), self.top) {
            match call.words.get(2).map(String::as_str).zip(call.words.get(3)) {
                Some(("cmake_link_script", script)) => {
                    let script = text::read(&self.moves.path(&call.folder).join(script))?;
                    // CMake runs these with no shell.
                    let listed = script.lines().flat_map(|line| calls_in(line, &call.folder));
                    calls.extend(listed.map(|call| Call { is_literal: true, ..call }));
                }
                Some(("cmake_echo_color", _)) => {}
                _ => calls.push(Call { is_literal: call.is_literal && is_expanded, ..call }),
            }
        }
        Ok(calls)
    }

    /// Fills in `$(NAME)`. CMake's variables do not name each other, and one of the user's is left as it is.
    fn expand(&self, line: &str) -> String {
        let (mut expanded, mut rest) = (String::new(), line);
        while let Some((before, after)) = rest.split_once("$(")
            && let Some((name, tail)) = after.split_once(')')
        {
            expanded += before;
            match self.variables.get(name) {
                Some(value) => expanded += value,
                None if name == "VERBOSE" => {}
                None => expanded += &format!("$({name})"),
            }
            rest = tail;
        }
        expanded + rest
    }
}

/// The targets and prerequisites of a rule line.
pub fn split_rule(line: &str) -> Option<(Vec<String>, Vec<String>)> {
    let (targets, prerequisites) = line.split_once(": ").or_else(|| Some((line.strip_suffix(':')?, "")))?;
    Some((words(targets), words(prerequisites)))
}

fn words(list: &str) -> Vec<String> {
    let guarded = list.replace("\\ ", "\0").replace("\\#", "#").replace("$$", "$");
    guarded.split_ascii_whitespace().map(|word| word.replace('\0', " ")).collect()
}
