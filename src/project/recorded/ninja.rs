//! `build.ninja` and the files that it includes.

use std::{
    collections::{HashMap, HashSet},
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

use super::step::{Edge, calls_in};
use crate::base::{allowance::Allowance, paths, text};

pub const FILE: &str = "build.ninja";
/// How deep includes may go.
const MAX_DEPTH: usize = 16;

/// How deep the variables of a rule may name each other.
const MAX_INDIRECTION: usize = 3;

/// How many bytes variables and repeated includes may come to: this many, and [`GROWTH`] for each byte of the files.
const MAX_EXPANDED: usize = 32 << 20;
const GROWTH: usize = 100;
/// What opening a file counts as.
const FILE_COST: usize = 4096;

type Variables = HashMap<String, String>;

/// The edges of the folder, in every configuration that it has.
pub fn edges(folder: &Path) -> Result<Vec<Edge>> {
    let is_entry = |name: &String| name == FILE || name.starts_with("build-") && name.ends_with(".ninja");
    let names = fs::read_dir(folder)?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let mut entries: Vec<_> = names.filter(is_entry).collect();
    entries.sort();
    let mut edges = Vec::new();
    for entry in entries {
        let (variables, rules, files) = Default::default();
        let bytes = Allowance::of(MAX_EXPANDED);
        let mut manifest = Manifest { folder, variables, rules, files, bytes, edges: &mut edges };
        manifest.include(&entry, 0)?;
    }
    let mut seen = HashSet::new();
    edges.retain(|edge| seen.insert((edge.outputs.first().cloned(), edge.calls.is_empty())));
    Ok(edges)
}

struct Manifest<'a> {
    folder: &'a Path,
    variables: Variables,
    /// Each rule's variables, not yet expanded.
    rules: HashMap<String, Variables>,
    /// The real paths of those that have been read.
    files: HashSet<PathBuf>,
    bytes: Allowance,
    edges: &'a mut Vec<Edge>,
}

impl Manifest<'_> {
    fn include(&mut self, name: &str, depth: usize) -> Result<()> {
        let file = self.folder.join(name);
        ensure!(depth < MAX_DEPTH, "{}: includes nest more than {MAX_DEPTH} deep", paths::shown(&file));
        let content = text::read(&file)?;
        if self.files.insert(paths::real(&file)) {
            self.bytes.grant(content.len() * GROWTH + FILE_COST);
        }
        self.bytes.spend(content.len() + FILE_COST);
        let lines = logical_lines(&content);
        let mut lines = lines.iter().peekable();
        while let Some((number, line)) = lines.next() {
            let mut bindings = Vec::new();
            while let Some((_, indented)) = lines.next_if(|(_, line)| line.starts_with(' ')) {
                bindings.extend(assignment(indented));
            }
            self.statement(line, &bindings, depth).with_context(|| format!("{}:{number}", paths::shown(&file)))?;
        }
        Ok(())
    }

    fn statement(&mut self, line: &str, bindings: &[(&str, &str)], depth: usize) -> Result<()> {
        let global = |name: &str| self.copy(self.variables.get(name));
        match line.split_once(' ').unwrap_or((line, "")) {
            ("include" | "subninja", file) => self.include(&expand(file.trim(), &global), depth + 1)?,
            ("rule", name) => {
                let variables = bindings.iter().map(|&(name, value)| (name.into(), value.into())).collect();
                self.rules.insert(name.trim().into(), variables);
            }
            ("build", header) => {
                let locals = bindings.iter().map(|&(name, value)| (name.into(), expand(value, &global))).collect();
                let edge = self.edge(header, locals)?;
                self.edges.push(edge);
            }
            ("default" | "pool", _) => {}
            _ => {
                let (name, value) = assignment(line).context("this is not Ninja's syntax")?;
                self.variables.insert(name.into(), expand(value, &global));
            }
        }
        ensure!(
            !self.bytes.is_overdrawn(),
            "the files expand to over {GROWTH} times their size, which is cubreak's limit"
        );
        Ok(())
    }

    /// Nothing, once the limit is passed.
    fn copy(&self, value: Option<&String>) -> String {
        value.filter(|value| self.bytes.spend(value.len())).cloned().unwrap_or_default()
    }

    fn edge(&self, header: &str, mut locals: Variables) -> Result<Edge> {
        let words = header_words(header);
        let colon = words.iter().position(|word| *word == ":").context("a build line has no colon")?;
        let [rule, inputs @ ..] = &words[colon + 1..] else { bail!("a build line names no rule") };
        let rule = self.rules.get(*rule);
        // The words before any of `ends`, without the bars that part them into kinds.
        let before = |words: &[&str], ends: &[&str], locals: &Variables| -> Vec<String> {
            let named = words.iter().take_while(|word| !ends.contains(word)).filter(|word| **word != "|");
            named.map(|word| expand(word, &|name| self.lookup(name, locals, None, 0))).collect()
        };
        let absolute = |files: Vec<String>| -> Vec<PathBuf> {
            files.iter().map(|file| paths::resolve(self.folder, file)).collect()
        };
        let outputs = absolute(before(&words[..colon], &[], &locals));
        let all_inputs = absolute(before(inputs, &["||", "|@"], &locals));
        let named_inputs = shell_words(before(inputs, &["|", "||", "|@"], &locals));
        locals.insert("out".into(), shell_words(before(&words[..colon], &["|"], &locals)));
        locals.extend(["in", "in_newline"].map(|name| (name.into(), named_inputs.clone())));

        let [mut command, file, content] =
            ["command", "rspfile", "rspfile_content"].map(|name| self.lookup(name, &locals, rule, 0));
        let logged_as = Some(if content.is_empty() { command.clone() } else { format!("{command};rspfile={content}") });
        // Ninja writes a response file only while the command runs.
        if !file.is_empty() {
            for mention in [format!("@{file}"), format!("--options-file {file}")] {
                command = command.replace(&mention, &content);
            }
        }
        Ok(Edge { outputs, inputs: all_inputs, calls: calls_in(&command, self.folder), logged_as })
    }

    fn lookup(&self, name: &str, locals: &Variables, rule: Option<&Variables>, depth: usize) -> String {
        match (locals.get(name), rule.and_then(|rule| rule.get(name))) {
            (Some(value), _) => self.copy(Some(value)),
            (None, Some(value)) if depth < MAX_INDIRECTION && self.bytes.spend(value.len()) => {
                expand(value, &|name| self.lookup(name, locals, rule, depth + 1))
            }
            _ => self.copy(self.variables.get(name)),
        }
    }
}

/// Paths as Ninja quotes them, to the letter, since its log holds a hash of the command.
fn shell_words(paths: Vec<String>) -> String {
    let is_plain = |path: &str| path.chars().all(|c| c.is_ascii_alphanumeric() || "_+-./".contains(c));
    let quoted = |path: String| if is_plain(&path) { path } else { format!("'{}'", path.replace('\'', r"'\''")) };
    paths.into_iter().map(quoted).collect::<Vec<_>>().join(" ")
}

/// Numbered lines, with continuations joined and comments and blank lines gone.
fn logical_lines(content: &str) -> Vec<(usize, String)> {
    let (mut lines, mut continues) = (Vec::<(usize, String)>::new(), false);
    for (number, line) in (1..).zip(content.lines()) {
        if !continues && (line.trim().is_empty() || line.trim_start().starts_with('#')) {
            continue;
        }
        let is_open = line.bytes().rev().take_while(|&byte| byte == b'$').count() % 2 == 1;
        let line = &line[..line.len() - usize::from(is_open)];
        match lines.last_mut() {
            Some((_, last)) if continues => last.push_str(line.trim_start()),
            _ => lines.push((number, line.into())),
        }
        continues = is_open;
    }
    lines
}

fn assignment(line: &str) -> Option<(&str, &str)> {
    line.split_once('=').map(|(name, value)| (name.trim(), value.trim_start()))
}

/// The words of a build line, still escaped, with its colon as a word of its own.
fn header_words(header: &str) -> Vec<&str> {
    let (mut words, mut start, mut escaped) = (Vec::new(), 0, false);
    for (at, byte) in header.bytes().enumerate() {
        if !escaped && (byte == b' ' || byte == b':') {
            words.extend([&header[start..at], header[at..=at].trim()]);
            start = at + 1;
        }
        escaped = !escaped && byte == b'$';
    }
    words.push(&header[start..]);
    words.retain(|word| !word.is_empty());
    words
}

fn expand(text: &str, variable: &dyn Fn(&str) -> String) -> String {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('$') {
        expanded += before;
        let bare = after.find(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-').unwrap_or(after.len());
        if let Some((name, tail)) = after.strip_prefix('{').and_then(|braced| braced.split_once('}')) {
            expanded += &variable(name);
            rest = tail;
        } else if bare > 0 {
            expanded += &variable(&after[..bare]);
            rest = &after[bare..];
        } else {
            let mut escaped = after.chars();
            expanded.extend(escaped.next());
            rest = escaped.as_str();
        }
    }
    expanded + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(content: &str) -> Result<Vec<Edge>> {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(FILE), content).unwrap();
        edges(folder.path())
    }

    #[test]
    fn escapes_continuations_and_response_files_are_expanded() {
        let edges = read(
            "cc = g++\nrule link\n  command = : && $cc @$rspfile ${flags} -o $out\n  rspfile = $out.rsp\n  \
             rspfile_content = $in\nbuild app | extra: link a$ b.o $\n    c$:.o | lib.a || order\n  flags = '$$ORIGIN'\n",
        );
        let edge = &edges.unwrap()[0];
        assert_eq!(edge.calls[1].words, ["g++", "a b.o", "c:.o", "$ORIGIN", "-o", "app"]);
        assert_eq!(edge.inputs.iter().map(|input| paths::name(input)).collect::<Vec<_>>(), ["a b.o", "c:.o", "lib.a"]);
    }

    #[test]
    fn broken_files_are_named_with_their_line() {
        assert!(
            format!("{:#}", read("a = 1\nbuild x\n").unwrap_err()).contains("build.ninja:2: a build line has no colon")
        );
        assert!(format!("{:#}", read("include build.ninja\n").unwrap_err()).contains("nest more than"));
    }
}
