//! A breakpoint in code that does not exist yet, from what its user knows: a kernel's name, a name that
//! NVRTC is given, or a line of the file in which the text stands.

use std::{
    collections::BTreeSet,
    path::{Component, Path, PathBuf},
};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::{
    literals::{self, Language, Snippet},
    pattern::SourcePattern,
    python,
    sources::saved_name,
};
pub use crate::project::python::runs_python;
use crate::{
    artifact::symbol,
    base::{files, location::Location, paths, text},
    device::{self, Code},
    project::model::{Project, definitions_of},
    source::{Definition, Outline, Side},
    verdict::Target,
};

/// A folder with more files than this is not searched to the end for Python.
const MAX_FILES: usize = 50_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct JitBreakpoint {
    /// As it was typed.
    pub location: String,
    pub targets: Vec<Target>,
    /// The text of the user's that the targets are in.
    pub patterns: Vec<SourcePattern>,
    /// Whether the sources alone show that it is compiled at run time: it is in a string, or in Python.
    pub is_in_host_file: bool,
    /// Where the function around it ends, if its file may hold others that are compiled apart from it.
    pub last_line: Option<u32>,
    /// The Python file that shows it.
    pub script: Option<PathBuf>,
    /// Whether Numba, Triton or Warp may be its compiler.
    pub may_be_python: bool,
    pub is_in_warp: bool,
    /// Whether a line was typed, as opposed to a name.
    pub is_line: bool,
    /// Whether the hunt is compiled into it.
    pub is_instrumented: bool,
    /// Whether its line gets a guard, with a hunt or without.
    pub is_guarded: bool,
}

impl JitBreakpoint {
    pub fn of(location: &Location, project: &Project) -> Result<Self> {
        let mut sought = Self { location: location.to_string(), ..Self::default() };
        for file in &files_to_search(location, project) {
            match location {
                Location::Line { file: typed, line } => sought.add_line(file, typed, *line, &text::read(file)?)?,
                Location::Function { file: typed, name } => {
                    sought.add_function(file, typed.as_deref(), name, &text::read(file).unwrap_or_default());
                }
            }
            sought.script = sought.script.or((sought.is_in_host_file && is_python(file)).then(|| file.clone()));
        }
        if sought.targets.is_empty() {
            sought.may_be_python = !sought.is_in_host_file && location.file().is_none_or(|file| is_python(file));
            sought.targets.push(match location {
                Location::Line { file, line } => target(&saved_name(file), *line),
                Location::Function { name, .. } => Target { symbols: vec![name.clone()], ..target("".as_ref(), 0) },
            });
        }
        Ok(Self { is_line: matches!(location, Location::Line { .. }), ..sought })
    }

    fn add_line(&mut self, file: &Path, typed: &Path, line: u32, content: &str) -> Result<()> {
        let snippets = kernel_texts_at(file, line, content);
        let mut last_line = snippets.iter().filter_map(|snippet| end_in_snippet(snippet, line)).max();
        if is_python(file) {
            let functions = python::functions(content);
            let around: Vec<_> = functions.iter().filter(|function| function.lines.contains(&line)).collect();
            if around.is_empty() && snippets.is_empty() {
                bail!("{}:{line} is neither in a function nor in a kernel's text", paths::shown(file));
            }
            last_line = last_line.or(around.last().map(|function| *function.lines.end()));
            self.may_be_python |= snippets.is_empty() || around.iter().any(|function| function.is_compiled);
            self.is_in_warp |= around.iter().any(|function| function.is_warps);
        }
        if snippets.is_empty() && !is_python(file) {
            last_line = end_of_function(content, line);
            self.add_whole_file(file, typed, line, content);
        } else {
            self.is_in_host_file = true;
            self.patterns.extend(snippets.iter().map(|snippet| SourcePattern::new(file.into(), snippet, content)));
            self.targets.push(target(file, line));
        }
        self.last_line = self.last_line.max(last_line);
        Ok(())
    }

    /// A file that NVRTC may read itself, or be given the text of, or have a namesake of in memory.
    fn add_whole_file(&mut self, file: &Path, typed: &Path, line: u32, content: &str) {
        let lines = (1..).zip(content.lines().map(String::from)).collect();
        self.patterns.push(SourcePattern::new(file.into(), &lines, ""));
        let is_plain =
            typed.components().all(|part| matches!(part, Component::Normal(_))) && saved_name(typed) == typed;
        let ending = (is_plain && file.ends_with(typed)).then(|| typed.to_string_lossy().into());
        let whole = target(file, line);
        self.targets.push(Target { recorded: ending.unwrap_or(whole.recorded.clone()), ..whole });
    }

    fn add_function(&mut self, file: &Path, typed: Option<&Path>, name: &str, content: &str) {
        if !content.contains(symbol::unqualified(&symbol::plain(name))) {
            return;
        }
        if is_python(file) {
            let meant =
                |function: &python::Function| function.name == name && (function.is_compiled || typed.is_some());
            for found in python::functions(content).into_iter().filter(meant) {
                (self.may_be_python, self.is_in_host_file) = (true, true);
                self.is_in_warp |= found.is_warps;
                self.last_line = self.last_line.max(Some(*found.lines.end()));
                self.targets.push(target(file, found.entry));
            }
        }
        for snippet in literals::snippets(content, Language::of(file)).iter().filter(|snippet| is_kernel_text(snippet))
        {
            for definition in definitions_of(name, &value(snippet)) {
                self.is_in_host_file = true;
                // With no file to keep to, the symbol is surer than a match of the text.
                if typed.is_some() {
                    self.patterns.push(SourcePattern::new(file.into(), snippet, content));
                    let entry = definition.last_line.min(definition.brace_line + 1);
                    self.targets.extend(snippet.get(entry as usize - 1).map(|(line, _)| target(file, *line)));
                }
            }
        }
        if let Some(typed) = typed.filter(|_| !is_python(file)) {
            for definition in definitions_of(name, content) {
                self.add_whole_file(file, typed, definition.last_line.min(definition.brace_line + 1), content);
            }
        }
    }

    /// Whether it is known to be in a kernel of Triton, Numba or Warp.
    pub fn is_in_python_kernel(&self) -> bool {
        self.may_be_python && (self.is_line || self.is_in_host_file)
    }

    /// The function to break on, where no line is known.
    pub fn function(&self) -> Option<&str> {
        self.targets.first()?.symbols.first().map(String::as_str)
    }

    pub fn is_among(&self, files: &[PathBuf]) -> bool {
        files.iter().any(|file| self.targets.iter().any(|target| means(target, file)))
    }

    /// Whether the code has the function, or a line from the breakpoint's to the end of its function.
    pub fn is_in(&self, code: &Code) -> bool {
        let is_in_reach = |line| {
            self.last_line.is_none_or(|last| self.targets.iter().any(|target| (target.line..=last).contains(&line)))
        };
        let Some(name) = self.function() else { return self.lines_in(code).any(is_in_reach) };
        let own = code.functions.iter().map(|function| &function.symbol);
        own.chain(code.inlined.iter().map(|(symbol, _)| symbol)).any(|symbol| symbol::is_named(symbol, name))
    }

    /// If the code has its function and nothing of its line, the next line that it has.
    pub fn next_line_in<'a>(&self, codes: impl Iterator<Item = &'a Code>) -> Option<u32> {
        let lines: BTreeSet<_> = codes.flat_map(|code| self.lines_in(code)).collect();
        let line = self.targets.first().filter(|_| self.function().is_none())?.line;
        let next = *lines.range(line..).next().filter(|&&next| next > line)?;
        self.last_line.map_or(lines.first() < Some(&line), |last| next <= last).then_some(next)
    }

    /// The lines of its files that have code.
    fn lines_in(&self, code: &Code) -> impl Iterator<Item = u32> {
        let is_meant = |file: &device::SourceFile| self.is_among(std::slice::from_ref(&file.path));
        let meant: Vec<_> = code.files.iter().map(is_meant).collect();
        code.functions.iter().flat_map(|function| &function.rows).filter(move |row| meant[row.file]).map(|row| row.line)
    }
}

/// Whether the sources show that a line is compiled at run time: it is in a kernel's text, or in a
/// Python function with a compiler's decorator.
pub fn is_run_time_line(location: &Location, project: &Project) -> bool {
    let Location::Line { line, .. } = *location else { return false };
    files_to_search(location, project).iter().any(|file| {
        let content = text::read(file).unwrap_or_default();
        let compiles = |function: &python::Function| function.is_compiled && function.lines.contains(&line);
        !kernel_texts_at(file, line, &content).is_empty()
            || is_python(file) && python::functions(&content).iter().any(compiles)
    })
}

fn files_to_search(location: &Location, project: &Project) -> Vec<PathBuf> {
    match location.file() {
        Some(file) if file.is_file() || !is_python(file) => project.files_meant_by(location),
        Some(file) => scripts(project).filter(|script| script.ends_with(file)).collect(),
        None => scripts(project).chain(project.source_files().iter().cloned()).collect(),
    }
}

/// The strings on a line that may become a kernel. In Python any may, since CuPy takes bare statements.
fn kernel_texts_at(file: &Path, line: u32, content: &str) -> Vec<Snippet> {
    let mut snippets = literals::snippets(content, Language::of(file));
    snippets.retain(|snippet| snippet.iter().any(|(own, text)| *own == line && !text.trim().is_empty()));
    snippets.retain(|snippet| is_python(file) || is_kernel_text(snippet));
    // A string in device code is inline PTX or a message.
    let is_on_device = |found: &Definition| found.lines().contains(&line) && found.own_side() != Side::Host;
    if !snippets.is_empty() && !is_python(file) && Outline::of(content).bodies().any(is_on_device) {
        snippets.clear();
    }
    snippets
}

fn value(snippet: &Snippet) -> String {
    snippet.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>().join("\n")
}

/// The last line of the function around a line, or else of the one that follows it.
fn end_of_function(text: &str, line: u32) -> Option<u32> {
    let functions = Outline::of(text).definitions.into_iter();
    functions.map(|found| found.last_line).filter(|&last| last >= line).min()
}

/// The same in a string, by the lines of its file. Bare statements end with the string.
fn end_in_snippet(snippet: &Snippet, line: u32) -> Option<u32> {
    let at = snippet.iter().rposition(|(own, _)| *own == line)?;
    let end = end_of_function(&value(snippet), at as u32 + 1).and_then(|last| snippet.get(last as usize - 1));
    end.or(snippet.last()).map(|(line, _)| *line)
}

fn means(target: &Target, file: &Path) -> bool {
    file.ends_with(&target.recorded) || file.file_name() == target.file.file_name() && paths::real(file) == target.file
}

fn target(file: &Path, line: u32) -> Target {
    Target { recorded: device::as_recorded(file), is_traceable: false, ..Target::at(file, line, true) }
}

pub fn is_python(file: &Path) -> bool {
    Language::of(file) == Language::Python
}

pub fn any_script_mentions(word: &str, project: &Project) -> bool {
    scripts(project).any(|script| text::read(&script).is_ok_and(|text| text.contains(word)))
}

fn scripts(project: &Project) -> impl Iterator<Item = PathBuf> {
    files::under(&project.root).take(MAX_FILES).filter(|file| is_python(file)).map(paths::real)
}

/// Whether a string reads as device code, and not as a message.
fn is_kernel_text(snippet: &Snippet) -> bool {
    let is_statement = |text: &str| text.trim_end().ends_with(';') && text.contains(['=', '(']);
    let has_body = snippet.iter().any(|(_, text)| text.contains('{'));
    has_body && snippet.iter().any(|(_, text)| text.contains("__global__") || text.contains("__device__"))
        || snippet.len() > 2 && snippet.iter().any(|(_, text)| is_statement(text))
}
