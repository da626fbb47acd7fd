//! Silencing findings, and remembering which exemptions did.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use super::{Finding, Ignore, Pattern};
use crate::base::{files, paths, place::Place, text};

const MARKER: &str = "cubreak:";

/// One rule named in a `cubreak: ignore[…]` comment.
struct Comment {
    rule: Pattern,
    /// The line that it silences: its own, or the next line of code if it stands alone.
    covers: u32,
}

#[derive(Default)]
pub struct Exemptions {
    /// The comments of each file read so far.
    comments: HashMap<PathBuf, Vec<Comment>>,
    matched: BTreeSet<(Option<Place>, String)>,
}

impl Exemptions {
    /// Whether a finding is silenced. `source` is the file that its subject is about.
    pub fn silence(&mut self, ignores: &[Ignore], finding: &Finding, source: Option<&Path>) -> bool {
        let covers = |ignore: &&Ignore| {
            let Some((folder, globs)) = &ignore.files else { return true };
            let mut files = finding.places().map(|place| place.file.as_path()).chain(source).map(paths::real);
            files.any(|file| file.strip_prefix(folder).is_ok_and(|inside| globs.is_match(inside)))
        };
        let named = ignores.iter().filter(|ignore| ignore.rule.matches(&finding.rule));
        let mut matching: Vec<_> = named.filter(covers).map(|ignore| ignore.rule.clone()).collect();
        for (file, line) in finding.places().filter_map(|place| Some((&place.file, place.line?))) {
            let here = self.comments_in(file).iter().filter(|comment| comment.covers == line);
            matching.extend(here.map(|comment| &comment.rule).filter(|rule| rule.matches(&finding.rule)).cloned());
        }
        let is_silenced = !matching.is_empty();
        self.matched.extend(matching.into_iter().map(|pattern| (pattern.at, pattern.text)));
        is_silenced
    }

    /// The exemptions written in files under `folders`, each with whether it has silenced anything.
    pub fn written_under(&mut self, ignores: &[Ignore], folders: &[PathBuf]) -> Vec<(Pattern, bool)> {
        let folders: BTreeSet<_> = folders.iter().map(paths::real).filter(|folder| folder.is_dir()).collect();
        let is_inside = |place: &Place| folders.iter().any(|folder| paths::real(&place.file).starts_with(folder));
        let configured = ignores.iter().map(|ignore| &ignore.rule);
        let mut written: Vec<_> = configured.filter(|rule| rule.at.as_ref().is_some_and(is_inside)).cloned().collect();
        for file in folders.iter().flat_map(|folder| build_files(folder)) {
            written.extend(self.comments_in(&file).iter().map(|comment| comment.rule.clone()));
        }
        let has_matched = |pattern: &Pattern| self.matched.contains(&(pattern.at.clone(), pattern.text.clone()));
        written.into_iter().map(|pattern| (pattern.clone(), has_matched(&pattern))).collect()
    }

    fn comments_in(&mut self, file: &Path) -> &[Comment] {
        // A file that cannot be read holds no exemption; its reader is the one to complain.
        let read = |file: &PathBuf| comments(file, &text::read(file).unwrap_or_default());
        self.comments.entry(paths::real(file)).or_insert_with_key(read)
    }
}

fn comments(file: &Path, source: &str) -> Vec<Comment> {
    let is_comment = |line: &str| line.trim_start().starts_with('#') || line.trim_start().starts_with("//");
    let mut found = Vec::new();
    for (line, number) in source.lines().zip(1..) {
        let Some((before, after)) = line.split_once(MARKER) else { continue };
        let list = after.trim_start().strip_prefix("ignore[").and_then(|rest| rest.split_once(']'));
        let Some((list, _)) = list.filter(|_| before.contains('#') || before.contains("//")) else { continue };
        let skipped = source.lines().skip(number as usize - 1).take_while(|line| is_comment(line)).count();
        found.extend(list.split(',').map(|rule| Comment {
            rule: Pattern { text: rule.trim().into(), at: Some(Place::line(file, number)) },
            covers: number + skipped as u32,
        }));
    }
    found
}

fn build_files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    const NAMES: [&str; 7] =
        ["cmakelists.txt", "makefile", "gnumakefile", "meson.build", "setup.py", "build.rs", "cargo.toml"];
    files::under(folder).filter(|file| {
        let name = paths::name(file).to_lowercase();
        NAMES.contains(&name.as_str()) || name.ends_with(".cmake") || name.ends_with(".mk")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_covers_its_line_or_the_next_line_of_code() {
        let source =
            "a() # cubreak: ignore[x, y] why\r\n  // cubreak: ignore[z]\r\n# more\r\nb(\"cubreak: ignore[w]\")";
        let found = comments(Path::new("f"), source);
        let found: Vec<_> = found.iter().map(|comment| (comment.rule.text.as_str(), comment.covers)).collect();
        assert_eq!(found, [("x", 1), ("y", 1), ("z", 4)]);
    }
}
