//! Saving a program's texts, and making the debug info name where each of their lines can be read.
//!
//! Names stay as the program gave them, since `#include` goes by them. `#line` directives do the rest.

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
    sync::LazyLock,
};

use anyhow::Result;
use regex::Regex;

use super::{
    literals::{self, Language},
    pattern::SourcePattern,
};
use crate::base::{paths, text, text::c_string, workspace};

static LINE_DIRECTIVE: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r#"^\s*#\s*(?:line\s)?\s*(\d+)\s*(?:"(.*)"[\s\d]*)?$"#));
static BRANCH_END: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"^\s*#\s*(el|endif)"));
/// Below the 255 bytes that file systems allow.
const LONGEST_NAME: usize = 200;
/// A file is not padded out to a line beyond this.
const LAST_LINE: u32 = 1_000_000;

/// A name as a relative path that stays in its folder, and that nvcc and gdb carry unchanged.
pub fn saved_name(name: &Path) -> PathBuf {
    let plain = |part: &[u8]| {
        let is_plain = |byte: u8| byte == b' ' || byte.is_ascii_graphic() && !b"\"'\\".contains(&byte);
        let spell = |&byte: &u8| if is_plain(byte) { char::from(byte).into() } else { format!("%{byte:02X}") };
        let spelt: String = part.iter().map(spell).collect();
        spelt[spelt.len().saturating_sub(LONGEST_NAME)..].to_owned()
    };
    let parts = name.components().filter_map(|part| match part {
        Component::Normal(part) => Some(plain(part.as_encoded_bytes())),
        Component::ParentDir => Some("__".into()),
        _ => None,
    });
    Some(parts.collect::<PathBuf>()).filter(|path| path.file_name().is_some()).unwrap_or("unnamed".into())
}

/// The folder of one program.
pub struct Folder<'a> {
    path: PathBuf,
    patterns: &'a [SourcePattern],
    /// Each file, as lines that end in their breaks.
    files: BTreeMap<PathBuf, Vec<Vec<u8>>>,
    /// Every file that the debug info may name.
    pub named: Vec<PathBuf>,
}

/// A text that was added to a [`Folder`].
pub struct Saved {
    pub file: PathBuf,
    /// What to compile in its place.
    pub text: Vec<u8>,
}

impl<'a> Folder<'a> {
    pub fn new(path: PathBuf, patterns: &'a [SourcePattern]) -> Self {
        Self { path, patterns, files: BTreeMap::new(), named: Vec::new() }
    }

    pub fn write(&self) -> Result<()> {
        self.files.iter().try_for_each(|(file, lines)| workspace::write_whole(file, lines.concat()))
    }

    pub fn add(&mut self, name: &Path, text: &[u8]) -> Saved {
        let text = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text);
        let (lines, readable): (Vec<_>, _) =
            (text.split_inclusive(|&byte| byte == b'\n').collect(), String::from_utf8_lossy(text));
        let (words, can_take_directive): (Vec<_>, _) = (readable.lines().collect(), directive_sites(&readable));
        let located = self.patterns.iter().flat_map(|pattern| {
            pattern.locate(&words).into_iter().map(|(at, line)| (at, (pattern.file.clone(), line)))
        });
        let located: BTreeMap<_, _> = located.collect();

        // A breakpoint by the end of a path would bind to both the user's file and a namesake here.
        let hides = |name: &Path| match located.values().any(|(file, _)| file.file_name() == name.file_name()) {
            true => name.with_file_name(format!("as-compiled-{}", paths::name(name))),
            false => name.to_owned(),
        };
        let own = self.claim(&hides(name));
        self.files.insert(own.clone(), lines.iter().map(|line| line.to_vec()).collect());

        let (mut rewritten, mut claimed) = (Vec::new(), BTreeMap::new());
        // Where the next line is by the text's own directives, and where the compiler takes it to be.
        let (mut by_text, mut assumed) = ((own.clone(), 1), None::<(PathBuf, u32)>);
        let mut has_inserted = false;
        for (at, (line, word)) in lines.iter().zip(&words).enumerate() {
            if let Some(found) = LINE_DIRECTIVE.captures(word).filter(|_| can_take_directive[at]) {
                let name = found.get(2).map(|name| PathBuf::from(name.as_str().replace(r"\\", r"\")));
                let file = name.map(|name| match name.is_file() {
                    true => paths::real(name),
                    false if self.path.join(saved_name(&hides(&name))) == own => own.clone(),
                    false => claimed.entry(name.clone()).or_insert_with(|| self.claim(&hides(&name))).clone(),
                });
                (by_text, assumed) = ((file.unwrap_or(by_text.0), found[1].parse().unwrap_or(1)), None);
                continue;
            }
            self.place(&by_text, line);
            // Between two lines of a pattern, blank lines and directives are the pattern's too.
            let carried_on = assumed.clone().filter(|(file, number)| {
                let next = located.range(at..).next();
                next.is_some_and(|(&later, place)| *place == (file.clone(), number + (later - at) as u32))
            });
            let meant = located.get(&at).cloned().or(carried_on).unwrap_or_else(|| by_text.clone());
            if can_take_directive[at] && assumed.as_ref() != Some(&meant) {
                rewritten.extend(format!("#line {} {}\n", meant.1, c_string(&meant.0.to_string_lossy())).bytes());
                has_inserted |= at > 0;
                if !self.named.contains(&meant.0) {
                    self.named.push(meant.0.clone());
                }
                assumed = Some(meant);
            }
            rewritten.extend(*line);
            by_text.1 = by_text.1.saturating_add(1);
            // A directive of ours in a branch that was skipped still counted as a line.
            let is_lost = has_inserted && BRANCH_END.is_match(word);
            assumed = assumed.filter(|_| !is_lost).map(|(file, number)| (file, number.saturating_add(1)));
        }
        Saved { file: own, text: rewritten }
    }

    /// A path for the name that clashes with no other text's.
    fn claim(&mut self, name: &Path) -> PathBuf {
        let is_free =
            |path: &PathBuf| !self.files.keys().any(|taken| taken.starts_with(path) || path.starts_with(taken));
        let folders = [self.path.clone()].into_iter().chain((2..).map(|number| self.path.join(format!("{number}"))));
        let path = folders.map(|folder| folder.join(saved_name(name))).find(is_free).unwrap_or_default();
        self.files.insert(path.clone(), Vec::new());
        path
    }

    /// Puts a line where a directive says that it is, if that is a file of ours.
    fn place(&mut self, (file, number): &(PathBuf, u32), line: &[u8]) {
        if let Some(lines) = self.files.get_mut(file).filter(|_| (1..LAST_LINE).contains(number)) {
            let at = *number as usize - 1;
            lines.resize(lines.len().max(at + 1), b"\n".into());
            lines[at] = line.into();
            if at + 1 < lines.len() && !line.ends_with(b"\n") {
                lines[at].push(b'\n');
            }
        }
    }
}

/// For each line, whether a directive before it would be one: not inside a comment, a string or a macro.
fn directive_sites(text: &str) -> Vec<bool> {
    let mut spans = literals::tokens(text, Language::Cpp).into_iter().map(|token| token.span).peekable();
    let starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1));
    let is_site = |start: usize| {
        while spans.next_if(|span| span.end <= start).is_some() {}
        let is_continued = ["\\\n", "\\\r\n"].iter().any(|ending| text[..start].ends_with(ending));
        !is_continued && spans.peek().is_none_or(|span| span.start >= start)
    };
    starts.map(is_site).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(folder: &mut Folder, text: &str) -> String {
        String::from_utf8(folder.add("k.cu".as_ref(), text.as_bytes()).text).unwrap()
    }

    #[test]
    fn a_name_cannot_leave_its_folder_or_take_another_texts_file() {
        let mut folder = Folder::new("/f".into(), &[]);
        let files = ["../../é\".h", "/a", "./a", "a/b", ""].map(|name| folder.add(name.as_ref(), b"").file);
        assert_eq!(files, ["/f/__/__/%C3%A9%22.h", "/f/a", "/f/2/a", "/f/3/a/b", "/f/unnamed"].map(PathBuf::from));
    }

    #[test]
    fn a_file_that_only_a_directive_names_is_written_out() {
        let mut folder = Folder::new("/f".into(), &[]);
        let text = rewritten(&mut folder, "a\n#line 2 \"step_impl.cu\"\nb\n");
        assert_eq!(text, "#line 1 \"/f/k.cu\"\na\n#line 2 \"/f/step_impl.cu\"\nb\n");
        assert_eq!(folder.files[Path::new("/f/step_impl.cu")].concat(), b"\nb\n");
    }

    #[test]
    fn no_directive_goes_inside_a_comment_or_a_macro() {
        assert_eq!(directive_sites("/* a\n*/\n#define X \\\n 1\nb"), [true, false, true, false, true]);
    }

    #[test]
    fn a_pattern_gets_the_lines_of_the_users_file() {
        let snippet = vec![(7, "one();".into()), (9, "two();".into())];
        let patterns = [SourcePattern::new("/p/a.py".into(), &snippet, "")];
        let text = rewritten(&mut Folder::new("/f".into(), &patterns), "x\none();\n\ntwo();\ny");
        assert_eq!(text, "#line 1 \"/f/k.cu\"\nx\n#line 7 \"/p/a.py\"\none();\n\ntwo();\n#line 5 \"/f/k.cu\"\ny");
    }
}
