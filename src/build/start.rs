//! What a request says to start: a program on `PATH`, a Python script, or a CTest test.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::{Request, ctest, request::DebugBuild, tools::Interpreter};
use crate::{artifact::loader::Environment, project::python};

const LONGEST_FIRST_LINE: u64 = 256;

/// How a program is started, whichever copy of it that is.
#[derive(Default)]
pub struct Start {
    pub arguments: Vec<String>,
    pub folder: Option<PathBuf>,
    pub variables: BTreeMap<String, String>,
    unset: Vec<String>,
    pub python: Option<Interpreter>,
}

impl Start {
    /// Leaves `request.program` naming the file that the system would run.
    pub fn settle(request: &mut Request) -> Result<Self> {
        let mut start = Self::default();
        let names_target =
            request.selection.bin.is_some() || request.selection.example.is_some() || request.selection.test.is_some();
        let is_argument = |word: &mut PathBuf| names_target || !request.selection.is_empty() && !is_elf(word);
        let first_argument = request.program.take_if(is_argument);
        if let Some(test) =
            request.selection.test.as_deref().map(|name| ctest::find(request, name)).transpose()?.flatten()
        {
            request.selection.test = None;
            request.program = Some(test.program);
            start = Self { arguments: test.arguments, folder: test.folder, ..start };
            for (name, value) in test.variables {
                match value {
                    Some(value) => drop(start.variables.insert(name, value)),
                    None => start.unset.push(name),
                }
            }
        }
        start.arguments.extend(first_argument.map(|word| word.to_string_lossy().into()));

        let Some(program) = &mut request.program else { return Ok(start) };
        let is_bare = program.components().count() == 1 && !program.is_file();
        if let Some(found) = which::which(&*program).ok().filter(|_| is_bare) {
            *program = found;
        }
        if let Some(interpreter) = python_behind(program) {
            start.arguments.insert(0, std::mem::replace(program, interpreter).to_string_lossy().into());
        }
        if python::is_interpreter(program) {
            let python = Interpreter::ask(&request.folder.join(&*program))?;
            *program = python.path.clone();
            start.python = Some(python);
        }
        Ok(start)
    }

    pub fn environment(&self) -> Environment {
        Environment(self.variables.clone())
    }

    pub fn apply_to(&self, build: &mut DebugBuild) {
        build.arguments = self.arguments.clone();
        build.folder = self.folder.clone().or(build.folder.take());
        build.unset = self.unset.clone();
        for (name, value) in &self.variables {
            // What the copy sets are search paths, and its own folders stay in front.
            build
                .environment
                .0
                .entry(name.clone())
                .and_modify(|ours| *ours += &format!(":{value}"))
                .or_insert(value.clone());
        }
    }
}

fn first_line(file: &Path) -> Vec<u8> {
    let opened = file.is_file().then(|| File::open(file).ok()).flatten();
    opened.and_then(|file| BufReader::new(file.take(LONGEST_FIRST_LINE)).split(b'\n').next()?.ok()).unwrap_or_default()
}

fn is_elf(file: &Path) -> bool {
    first_line(file).starts_with(&object::elf::ELFMAG)
}

/// The Python that would run a script, if it is one.
fn python_behind(script: &Path) -> Option<PathBuf> {
    let line = String::from_utf8_lossy(&first_line(script)).into_owned();
    let named = line
        .strip_prefix("#!")
        .and_then(|line| line.split_whitespace().find(|word| python::is_interpreter(word.as_ref())));
    let implied = script.extension().is_some_and(|extension| extension == "py").then_some("python3");
    which::which(named.or(implied)?).ok()
}
