//! The commands that look at files and paths. Nothing is ever written: what the project writes is kept in memory.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Arguments, Evaluator, expand::LONGEST};
use crate::{
    base::{files::Wildcards, paths, text},
    project::cmake::language::value::{Hole, Value},
};

const WILDCARDS: Wildcards = Wildcards { ignore_case: false, match_hidden: true, most: 200_000 };

fn path_value(path: &Path, like: &Value) -> Value {
    Value::derived(&path.to_string_lossy(), like.origin())
}

/// One part of a path, by the name that `get_filename_component` or `cmake_path` has for it.
fn component(path: &Value, part: &str) -> Option<Value> {
    let (text, length) = (path.text(), path.text().len());
    let name = text.rfind('/').map_or(0, |slash| slash + 1);
    let dot = |found: Option<usize>| found.map_or(length, |dot| name + dot);
    let (first_dot, last_dot) = (dot(text[name..].find('.')), dot(text[name..].rfind('.')));
    let is_one_hole = text[name..].chars().all(|c| Hole::of(c).is_some()) && name < length;
    let range = match part {
        _ if is_one_hole || !path.is_settled() => return None,
        "DIRECTORY" | "PATH" | "PARENT_PATH" => 0..if name > 1 { name - 1 } else { name },
        "NAME" | "FILENAME" => name..length,
        "NAME_WE" | "STEM" => name..first_dot,
        "NAME_WLE" => name..last_dot,
        "EXT" | "EXTENSION" => first_dot..length,
        "LAST_EXT" => last_dot..length,
        _ => return None,
    };
    Some(path.slice(range))
}

impl Evaluator<'_> {
    /// The answer to `EXISTS` and its like. What a first run of CMake would make is not known.
    pub(super) fn is_on_disk(&self, test: &str, path: &Value) -> Option<bool> {
        let file = self.path(path).filter(|_| !path.is_empty());
        let Some(file) = file else { return Some(false) };
        match test {
            "IS_DIRECTORY" => Some(file.is_dir()),
            "IS_SYMLINK" => Some(file.is_symlink()),
            _ if file.exists() || self.written.contains_key(&file) => Some(true),
            _ => (self.setup.is_configured || !file.starts_with(&self.setup.binary)).then_some(false),
        }
    }

    pub(super) fn file(&mut self, arguments: Arguments) {
        let input = arguments.value(1);
        let (output, result) = match arguments.word(0) {
            mode @ ("GLOB" | "GLOB_RECURSE") => (1, self.glob(arguments, mode == "GLOB_RECURSE")),
            "READ" => (2, self.contents(&input).filter(|_| arguments.0.len() == 3)),
            "STRINGS" => (2, self.strings(&input, arguments)),
            "TO_CMAKE_PATH" | "TO_NATIVE_PATH" => (2, Some(input)),
            "REAL_PATH" => (2, self.path(&input).map(|path| path_value(&paths::real(path), &input))),
            "RELATIVE_PATH" => {
                let both = self.path(&arguments.value(3)).zip(self.path(&arguments.value(2)));
                (1, both.map(|(path, base)| path_value(&paths::relative(&path, &base), &input)))
            }
            mode @ ("WRITE" | "APPEND") => {
                let Some(path) = self.path(&input) else { return };
                let old = self.written.remove(&path).unwrap_or_default();
                let kept = if mode == "APPEND" { old.given(self.guard) } else { Value::default() };
                let new = Value::join(std::iter::once(&kept).chain(arguments.from(2)), "");
                self.written.insert(path, old.replaced(&new, self.guard));
                return;
            }
            _ => return self.unknown_outputs(Arguments(arguments.from(2)), Hole::Harmless),
        };
        let result = result.unwrap_or_else(|| match arguments.word(0) {
            "READ" | "STRINGS" => self.hole(Hole::Wild),
            _ => self.unknown_from(arguments.0),
        });
        self.assign(arguments.word(output), Some(&result));
    }

    pub(super) fn contents(&self, path: &Value) -> Option<Value> {
        let path = self.path(path)?;
        if let Some(written) = self.written.get(&path) {
            return Some(written.given(self.guard));
        }
        path.metadata().ok().filter(|data| data.len() <= LONGEST as u64)?;
        Some(Value::derived(&text::read_script(&path).ok()?, Some(self.event.at)))
    }

    fn strings(&mut self, path: &Value, arguments: Arguments) -> Option<Value> {
        let contents = self.contents(path)?;
        let regex = self.patterns.get(arguments.after("REGEX").map_or("", Value::text))?;
        let most = arguments.after("LIMIT_COUNT").and_then(|count| count.text().parse().ok()).unwrap_or(usize::MAX);
        let lines = contents.known()?.lines().filter(|line| !line.is_empty() && regex.is_match(line)).take(most);
        let lines: Vec<_> = lines.map(|line| line.replace(';', "\\;")).collect();
        Some(Value::derived(&lines.join(";"), Some(self.event.at)))
    }

    /// Only what may be included later is worth filling in.
    pub(super) fn configure_file(&mut self, arguments: Arguments) -> Result<()> {
        let binary = self.value("CMAKE_CURRENT_BINARY_DIR");
        if let Some(output) = arguments.value(1).known().filter(|output| output.ends_with(".cmake"))
            && let Some(mut contents) = self.contents(&arguments.value(0))
        {
            if !arguments.has("COPYONLY") {
                contents = self.configured(&contents, arguments.has("@ONLY"))?;
            }
            self.written.insert(paths::resolve(Path::new(binary.text()), output), contents);
        }
        Ok(())
    }

    fn glob(&mut self, arguments: Arguments, recurse: bool) -> Option<Value> {
        let base = arguments.after("RELATIVE").and_then(|base| self.path(base));
        let lists_folders =
            arguments.after("LIST_DIRECTORIES").map_or(!recurse, |on| !super::is_false_constant(on.text()));
        let (mut found, mut patterns) = (Vec::new(), arguments.from(2).iter());
        while let Some(pattern) = patterns.next() {
            match pattern.text() {
                "RELATIVE" | "LIST_DIRECTORIES" => drop(patterns.next()),
                "CONFIGURE_DEPENDS" | "FOLLOW_SYMLINKS" => {}
                _ => {
                    let mut files = matching_files(&self.path(pattern)?, recurse)?;
                    files.retain(|file| lists_folders || !file.is_dir());
                    let shown =
                        files.iter().map(|file| base.as_ref().map_or(file.clone(), |base| paths::relative(file, base)));
                    found.extend(shown.map(|file| path_value(&file, pattern)));
                }
            }
        }
        found.sort_by(|a, b| a.text().cmp(b.text()));
        found.dedup_by(|a, b| a.text() == b.text());
        Some(Value::join(&found, ";"))
    }

    pub(super) fn aux_source_directory(&mut self, arguments: Arguments) {
        let folder = arguments.value(0);
        let found = match self.path(&folder).and_then(|path| matching_files(&path.join("*.c*"), false)) {
            Some(files) => {
                let named = files.iter().map(|file| Path::new(folder.text()).join(paths::name(file)));
                named.map(|file| path_value(&file, &folder)).collect()
            }
            None => vec![self.unknown_from(arguments.0)],
        };
        let list = self.value(arguments.word(1)).extended(&found);
        self.set(arguments.word(1), &list);
    }

    pub(super) fn filename_component(&mut self, arguments: Arguments) {
        let path = arguments.value(1);
        let result = match arguments.word(2) {
            mode @ ("ABSOLUTE" | "REALPATH") => {
                let whole = self.absolute(&path, arguments.after("BASE_DIR"));
                whole.map(|whole| path_value(&if mode == "REALPATH" { paths::real(whole) } else { whole }, &path))
            }
            part => component(&path, part),
        };
        let result = result.unwrap_or_else(|| self.unknown_from(&[path]));
        self.set(arguments.word(0), &result);
    }

    fn absolute(&self, path: &Value, base: Option<&Value>) -> Option<PathBuf> {
        Some(paths::resolve(&self.path(base.unwrap_or(&Value::default()))?, path.known()?))
    }

    pub(super) fn cmake_path(&mut self, arguments: Arguments) {
        let (name, base) = (arguments.word(1), arguments.after("BASE_DIRECTORY"));
        let path = self.value(name);
        let changed = arguments.after("OUTPUT_VARIABLE").map_or(name, Value::text);
        let (output, result) = match arguments.word(0) {
            "SET" => (name, arguments.0.last().cloned()),
            "GET" => {
                let part = match (arguments.word(2), arguments.has("LAST_ONLY")) {
                    ("STEM", true) => "NAME_WLE",
                    ("EXTENSION", true) => "LAST_EXT",
                    (part, _) => part,
                };
                (arguments.last(), component(&path, part))
            }
            "APPEND" => {
                let parts = std::iter::once(&path).chain(arguments.until(2, &["OUTPUT_VARIABLE"]));
                (changed, Some(path_value(&parts.map(Value::text).collect::<PathBuf>(), &path)))
            }
            "NORMAL_PATH" => (changed, Some(path_value(&paths::resolve(Path::new(""), path.text()), &path))),
            "ABSOLUTE_PATH" => (changed, self.absolute(&path, base).map(|whole| path_value(&whole, &path))),
            "RELATIVE_PATH" => {
                let both = self.path(&path).zip(self.absolute(&Value::default(), base));
                (changed, both.map(|(whole, base)| path_value(&paths::relative(&whole, &base), &path)))
            }
            mode if mode.starts_with("RE") || mode == "APPEND_STRING" => (changed, None),
            _ => (arguments.last(), None),
        };
        let result = result.filter(|_| path.is_settled()).unwrap_or_else(|| self.unknown_from(&[path]));
        self.set(output, &result);
    }
}

/// The files that an absolute pattern matches, unless there are too many to look at.
fn matching_files(pattern: &Path, recurse: bool) -> Option<Vec<PathBuf>> {
    // A folder that exists is no pattern, whatever is in its name.
    let top = pattern.ancestors().skip(1).find(|folder| folder.is_dir())?;
    let rest = pattern.strip_prefix(top).ok()?;
    let mut written = rest.to_path_buf();
    if recurse {
        written = rest.with_file_name("**").join(rest.file_name()?);
    }
    Some(WILDCARDS.matches(top, &written.to_string_lossy())?.iter().map(|inside| top.join(inside)).collect())
}
