//! One step of a build, and how it is recognised among a generator's commands.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use super::{Cache, findcuda};
use crate::{
    base::paths,
    nvcc::{CompilerCommand, Dialect},
};

/// A program call, as the shell would make it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub folder: PathBuf,
    pub words: Vec<String>,
    /// Whether these are the very words, with no variable, wildcard or redirection left for the shell or Make.
    pub is_literal: bool,
}

/// The calls in one line of shell. Generators join calls with `&&` and move about with `cd`.
pub fn calls_in(line: &str, start: &Path) -> Vec<Call> {
    let words = shlex::split(line).unwrap_or_default();
    let mut folder = start.to_owned();
    let (mut calls, is_literal) = (Vec::new(), is_literal(line));
    for words in words.split(|word| ["&&", ";", "||", "|"].contains(&word.as_str())) {
        match words {
            [] => {}
            [cd, target] if cd == "cd" => folder = paths::resolve(&folder, target),
            _ => calls.push(Call { folder: folder.clone(), words: words.to_vec(), is_literal }),
        }
    }
    calls
}

fn is_literal(line: &str) -> bool {
    let (mut characters, mut quote, mut last) = (line.chars(), None, ' ');
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some(open), _) if open == character => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => drop(characters.next()),
            (_, '$' | '`') | (None, '*' | '?' | '<' | '>' | '(') => return false,
            (None, '~' | '#') if last == ' ' => return false,
            (None, '"' | '\'') => quote = Some(character),
            _ => {}
        }
        last = character;
    }
    true
}

/// A rule as its generator wrote it, with absolute paths.
#[derive(Debug, Default)]
pub struct Edge {
    pub outputs: Vec<PathBuf>,
    pub inputs: Vec<PathBuf>,
    pub calls: Vec<Call>,
    /// The command as Ninja hashes it for its log.
    pub logged_as: Option<String>,
}

/// What a step does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Compiles, device-links or links.
    Compiler(CompilerCommand),
    /// Calls of `ar` and `ranlib` that make a static library.
    Archiver(Vec<Vec<String>>),
    /// Gives its inputs another name: a phony target, or the links to a versioned library.
    Alias,
    /// A command of the project's own, whose effects are not known.
    Custom,
}

/// One file that a build makes. All paths are absolute, with links in their folders followed.
#[derive(Clone, Debug)]
pub struct Step {
    /// The main product first.
    pub outputs: Vec<PathBuf>,
    /// What it is made from, headers aside.
    pub inputs: Vec<PathBuf>,
    /// The folder that its command runs in.
    pub folder: PathBuf,
    pub action: Action,
    /// Whether running `action` makes just what the build tool would. A launcher, a variable that is
    /// expanded later, or a command that edits the product is known to the build tool alone.
    pub is_exact: bool,
}

impl Step {
    pub fn output(&self) -> &Path {
        &self.outputs[0]
    }

    pub fn command(&self) -> Option<&CompilerCommand> {
        match &self.action {
            Action::Compiler(command) => Some(command),
            _ => None,
        }
    }

    /// The source files that it compiles.
    pub fn sources(&self) -> impl Iterator<Item = PathBuf> {
        self.command()
            .into_iter()
            .flat_map(CompilerCommand::sources)
            .map(|source| paths::real(self.folder.join(source)))
    }

    pub fn compiles(&self) -> bool {
        self.command().is_some_and(|command| command.sources().next().is_some())
    }

    pub fn compiles_cuda(&self) -> bool {
        self.command().is_some_and(CompilerCommand::compiles_cuda)
    }

    pub fn makes_library(&self) -> bool {
        self.links() && self.command().is_some_and(|command| command.has("-shared"))
    }

    /// Whether it makes a program or a shared library.
    pub fn links(&self) -> bool {
        const STOPS_EARLY: [&str; 5] = ["-dlink", "-lib", "-E", "-S", "-r"];
        let stops_early = |command: &CompilerCommand| STOPS_EARLY.iter().any(|option| command.has(option));
        self.command().is_some_and(|command| !command.only_compiles() && !stops_early(command))
    }
}

/// Turns edges into steps.
pub struct Reader {
    /// The compilers that the folder was configured with, whatever they are called.
    compilers: Vec<(String, Dialect)>,
    real_folders: HashMap<PathBuf, PathBuf>,
}

impl Reader {
    pub fn new(cache: Option<&Cache>) -> Self {
        let compiler = |language: &str| {
            let program = cache?.get(&format!("CMAKE_{language}_COMPILER"))?;
            let is_nvcc = language == "CUDA" && !paths::name(Path::new(program)).contains("clang");
            Some((program.to_owned(), if is_nvcc { Dialect::Nvcc } else { Dialect::Gnu }))
        };
        let compilers = ["CUDA", "CXX", "C", "Fortran"].into_iter().filter_map(compiler).collect();
        Self { compilers, real_folders: HashMap::new() }
    }

    pub fn step(&mut self, edge: Edge) -> Step {
        let mut outputs: Vec<_> = edge.outputs.iter().map(|path| self.real(path)).collect();
        let inputs = edge.inputs.iter().map(|path| self.real(path)).collect();
        for (position, call) in edge.calls.iter().enumerate() {
            let Some((command, is_whole)) = self.compiler_in(call) else { continue };
            let written = command.value("-o").map(|file| self.real(&paths::resolve(&call.folder, file)));
            if let Some(at) = outputs.iter().position(|output| Some(output) == written.as_ref()) {
                outputs.swap(0, at);
                let may_matter = |(at, other): (usize, &Call)| {
                    !keeps_code(other) && (at < position || at > position && self.names(other, &outputs[0]))
                };
                let is_exact = is_whole && call.is_literal && !edge.calls.iter().enumerate().any(may_matter);
                return Step {
                    outputs,
                    inputs,
                    folder: call.folder.clone(),
                    action: Action::Compiler(command),
                    is_exact,
                };
            }
        }
        let mut archives =
            |call: &&Call| is_archiver(&call.words[0]) && outputs.iter().any(|file| self.names(call, file));
        let archiving: Vec<_> = edge.calls.iter().filter(&mut archives).collect();
        let is_exact = archiving.iter().all(|call| call.is_literal);
        let folder = archiving.first().map(|call| call.folder.clone()).unwrap_or_default();
        let action = if !archiving.is_empty() {
            Action::Archiver(archiving.into_iter().map(|call| call.words.clone()).collect())
        } else if edge.calls.iter().all(makes_only_names) {
            Action::Alias
        } else {
            Action::Custom
        };
        Step { outputs, inputs, folder, action, is_exact }
    }

    fn names(&mut self, call: &Call, file: &Path) -> bool {
        let mut namesakes = call.words.iter().map(Path::new).filter(|word| word.file_name() == file.file_name());
        namesakes.any(|word| self.real(&paths::resolve(&call.folder, word)) == file)
    }

    /// The compiler command in a call, past any launcher before it, and whether no unknown launcher was passed.
    fn compiler_in(&self, call: &Call) -> Option<(CompilerCommand, bool)> {
        let words = &call.words;
        let configured = || {
            words.iter().enumerate().find_map(|(at, word)| {
                let (_, dialect) = self.compilers.iter().find(|(program, _)| program == word)?;
                Some(CompilerCommand::new(word, *dialect, &words[at + 1..]))
            })
        };
        let after_launcher = || {
            let at = words.iter().position(|word| word.ends_with("/nvcc"))?;
            CompilerCommand::parse(&words[at..])
        };
        let known = CompilerCommand::parse(words).or_else(|| findcuda::command(call));
        let is_known = known.is_some();
        let command = known.or_else(after_launcher).or_else(configured)?;
        let is_whole = is_known || words.iter().find(|word| !CompilerCommand::is_cache(word)) == Some(&command.program);
        // A missing response file fails the replay with the compiler's own message.
        Some((command.clone().expand_response_files(&call.folder).unwrap_or(command), is_whole))
    }

    /// Only the folder is resolved: a library and the links to it are different outputs.
    fn real(&mut self, path: &Path) -> PathBuf {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return path.into() };
        self.real_folders.entry(folder.into()).or_insert_with(|| paths::real(folder)).join(name)
    }
}

fn is_archiver(program: &str) -> bool {
    paths::name(Path::new(program)).split('-').any(|part| part == "ar" || part == "ranlib")
}

/// Whether a call beside a compiler's has no effect on the product, or one that a debug copy is better without.
fn keeps_code(call: &Call) -> bool {
    const TOOLS: [&str; 11] = [":", "true", "echo", "mkdir", "rm", "cp", "ln", "install", "size", "strip", "ranlib"];
    let name = paths::name(Path::new(&call.words[0]));
    let is_about_debug_info = |option: &String| ["strip", "debug"].iter().any(|word| option.contains(word));
    match name.rsplit('-').next().unwrap_or_default() {
        "cmake" => call.words.get(1).is_some_and(|mode| mode == "-E") && !call.words.iter().any(|word| word == "env"),
        "objcopy" => call.words.iter().filter(|word| word.starts_with('-')).all(is_about_debug_info),
        tool => TOOLS.contains(&tool),
    }
}

fn makes_only_names(call: &Call) -> bool {
    const HARMLESS: [&str; 5] =
        [":", "cmake_symlink_library", "cmake_symlink_executable", "symbolextractor", "touch_nocreate"];
    call.words.iter().take(4).any(|word| HARMLESS.contains(&word.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_is_exact_only_if_nothing_but_the_compiler_shapes_its_product() {
        let is_exact = |line: &str| {
            let edge =
                Edge { outputs: vec!["/b/app".into()], calls: calls_in(line, Path::new("/b")), ..Edge::default() };
            Reader::new(None).step(edge).is_exact
        };
        for line in [
            r#"ccache /x/nvcc '-DA=$x' -Wl,-rpath,"\$ORIGIN" k.cu -o app"#,
            ": && g++ a.o -o app && strip app && cmake -E copy app /bin && ./sign other",
        ] {
            assert!(is_exact(line), "{line}");
        }
        for line in [
            "cmake -E env A=1 /x/nvcc k.cu -o app",
            "export A=1 && nvcc k.cu -o app",
            "nvcc `pkg-config --cflags x` k.cu -o app",
            r#"nvcc "-I$SDK" k.cu -o app"#,
            "g++ a.o -o app && patchelf --add-needed x app",
        ] {
            assert!(!is_exact(line), "{line}");
        }
    }
}
