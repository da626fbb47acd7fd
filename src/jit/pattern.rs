//! Finding the text of a user's file again in what a program gave NVRTC.

use std::{collections::BTreeMap, path::PathBuf, sync::LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::literals::Snippet;
use crate::base::text;

/// What Python's and Rust's formatting, `printf`, `string.Template` and Jinja fill in.
const PLACEHOLDER: &str = r#"\$\{\w+\}|\$\w+|\{\{ [^{};]+ \}\}|\{[\w.\[\]()'":!*+/-]*\}|%(\(\w+\))?[\d.]*[sdifgu]"#;
static REPLACED: LazyLock<Regex> = LazyLock::new(|| text::pattern(r#"\.replace\w*\(\s*["']([^"'\n]+)["']"#));
/// Fewer fixed characters than this could be any line.
const LEAST_EVIDENCE: usize = 5;

/// Lines of a user's file that a kernel may be made of.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SourcePattern {
    pub file: PathBuf,
    /// Runs of lines that follow each other. Between two runs may stand anything.
    runs: Vec<Vec<Pattern>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Pattern {
    line: u32,
    /// Its fixed text, squeezed, cut at each placeholder.
    pieces: Vec<String>,
}

/// A compiled line's position, and its squeezed text.
type Numbered = (usize, String);

/// A line without what indenting and escaping change: spaces and doubled characters.
fn squeezed(line: &str) -> String {
    let mut kept: Vec<_> = line.chars().filter(|c| !c.is_whitespace() && *c != '\u{feff}').collect();
    kept.dedup_by(|a, b| a == b && "{}%".contains(*a));
    kept.into_iter().collect()
}

impl SourcePattern {
    /// `around` is the whole file, which may say what it replaces in the snippet.
    pub fn new(file: PathBuf, snippet: &Snippet, around: &str) -> Self {
        let replaced = REPLACED.captures_iter(around).map(|found| regex::escape(&found[1]));
        let holes = Regex::new(&replaced.chain([PLACEHOLDER.into()]).collect::<Vec<_>>().join("|")).ok();
        let mut runs = vec![Vec::new()];
        for (at, (line, text)) in snippet.iter().filter(|(_, text)| !text.trim().is_empty()).enumerate() {
            let pieces: Vec<_> = holes.iter().flat_map(|holes| holes.split(text)).map(squeezed).collect();
            // Jitify rewrites directives, and takes a first line that is only a name for the program's.
            let is_name = at == 0 && !text.contains([';', '(', '{', '=']);
            let is_loose = is_name || text.trim_start().starts_with('#') || pieces.iter().all(String::is_empty);
            match runs.last_mut().filter(|_| !is_loose) {
                Some(run) => run.push(Pattern { line: *line, pieces }),
                None => runs.push(Vec::new()),
            }
        }
        runs.retain(|run| !run.is_empty());
        Self { file, runs }
    }

    /// The line of the file for each position in `lines` that it accounts for. All of the pattern
    /// must be there, or a kernel that only resembles it would take its breakpoints.
    pub fn locate(&self, lines: &[&str]) -> BTreeMap<usize, u32> {
        let squeezed = lines.iter().map(|line| squeezed(line)).enumerate();
        let lines: Vec<_> = squeezed.filter(|(_, line)| !line.is_empty()).collect();
        let patterns = || self.runs.iter().flatten();
        let evidence: usize = patterns().flat_map(|pattern| &pattern.pieces).map(String::len).sum();
        let (mut found, mut rest) = (BTreeMap::new(), &lines[..]);
        // A snippet may be pasted in more than once.
        while evidence >= LEAST_EVIDENCE
            && let Some((places, after)) = self.first_in(rest)
        {
            found.extend(places.into_iter().zip(patterns().map(|pattern| pattern.line)));
            rest = after;
        }
        found
    }

    fn first_in<'a>(&self, mut lines: &'a [Numbered]) -> Option<(Vec<usize>, &'a [Numbered])> {
        let mut places = Vec::new();
        for run in &self.runs {
            let fits = |window: &[Numbered]| {
                let mut pairs = run.iter().zip(window).enumerate();
                pairs.all(|(at, (pattern, (_, line)))| pattern.fits(line, at == 0, at + 1 == run.len()))
            };
            let start = lines.windows(run.len()).position(fits)?;
            places.extend(lines[start..start + run.len()].iter().map(|(at, _)| at));
            lines = &lines[start + run.len()..];
        }
        Some((places, lines))
    }
}

impl Pattern {
    /// The first and last lines of a run may share their line with other statements.
    fn fits(&self, line: &str, is_first: bool, is_last: bool) -> bool {
        let is_edge = |c: char| "{};".contains(c);
        let edges = || line.match_indices(is_edge).flat_map(|(at, _)| [at, at + 1]);
        let starts = [0].into_iter().chain(is_first.then(edges).into_iter().flatten());
        let mut starts =
            starts.filter(|&start| self.pieces.first().is_some_and(|first| line[start..].starts_with(first)));
        starts.any(|start| {
            let mut ends =
                [line.len()].into_iter().chain(is_last.then(edges).into_iter().flatten().filter(|&end| end > start));
            ends.any(|end| self.is_all_of(&line[start..end]))
        })
    }

    fn is_all_of(&self, line: &str) -> bool {
        let [first, middle @ .., last] = &self.pieces[..] else { return self.pieces.concat() == line };
        let inside = line.strip_prefix(first.as_str()).and_then(|rest| rest.strip_suffix(last.as_str()));
        let after = |rest: &'_ str, piece: &String| rest.find(piece.as_str()).map(|at| at + piece.len());
        inside.is_some_and(|inside| {
            middle.iter().try_fold(0, |at, piece| Some(at + after(&inside[at..], piece)?)).is_some()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn located(written: &str, compiled: &str) -> Vec<(usize, u32)> {
        let snippet = (10..).zip(written.lines().map(String::from)).collect();
        let pattern = SourcePattern::new("a.py".into(), &snippet, "code.replace('TYPE', name)");
        pattern.locate(&compiled.lines().collect::<Vec<_>>()).into_iter().collect()
    }

    #[test]
    fn text_is_found_through_prefixes_indents_and_placeholders() {
        let written = "void k(TYPE *p) {{\n\n  p[0] = {scale} * %d;\n  {body}\n}}";
        let compiled = "#include <x>\nvoid k(float *p) {\np[0] = 2.5f * 3;\na();\nb();\n}";
        assert_eq!(located(written, compiled), [(1, 10), (2, 12), (5, 14)]);
        assert_eq!(located("z = x * y", "{\n  z = x * y;\n}"), [(1, 10)]);
    }

    #[test]
    fn a_kernel_that_only_resembles_it_is_not_taken() {
        assert_eq!(located("void a() {\nint i = 0;\np[i] = 1;\n}", "void b() {\nint i = 0;\np[i] = 1;\n}"), []);
        assert_eq!(located("z = x * y", "z = x * y + 1;"), []);
    }
}
