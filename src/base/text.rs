//! Reading text files, and making text safe to show or run.

use std::path::Path;

use anyhow::{Context, Result};

use super::{files, paths};

/// The text of a file, without its byte order mark. Generated Ninja files reach tens of megabytes.
pub fn read(path: &Path) -> Result<String> {
    read_at_most(path, 512)
}

/// As [`read`], for a build file that is parsed into a tree many times its size.
pub fn read_script(path: &Path) -> Result<String> {
    read_at_most(path, 4)
}

fn read_at_most(path: &Path, max_mib: u64) -> Result<String> {
    let bytes = files::read(path, max_mib).with_context(|| format!("cannot read {}", paths::shown(path)))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// One word as a POSIX shell needs it written.
pub fn quoted(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_+=,./:@%".contains(c)) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// As [`quoted`].
pub fn quoted_path(path: &Path) -> String {
    quoted(&path.to_string_lossy())
}

/// Text as a string of C, which is also how gdb reads a quoted argument.
pub fn c_string(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_ascii_control() => format!("\\{:03o}", u32::from(c)),
        _ => c.into(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// A command as a POSIX shell needs it written.
pub fn command_line<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    words.into_iter().map(|word| quoted(word.as_ref())).collect::<Vec<_>>().join(" ")
}

/// Whether a character could steer a terminal, turn the text after it around, or spoil an XML file.
pub fn steers(character: char) -> bool {
    character.is_control() && character != '\n'
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// Text from a file or a binary, with anything that could steer a terminal spelled out.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    text.chars().for_each(|c| if steers(c) { shown.extend(c.escape_default()) } else { shown.push(c) });
    shown
}

/// As [`printable`], for a name, which must not pass for several lines of a report.
pub fn one_line(name: &str) -> String {
    printable(name).replace('\n', "\\n")
}

/// Such as "1 file" and "2 files".
pub fn counted(count: usize, noun: &str) -> String {
    match noun.strip_suffix('y') {
        _ if count == 1 => format!("1 {noun}"),
        Some(stem) => format!("{count} {stem}ies"),
        None => format!("{count} {noun}s"),
    }
}

/// The candidates that a mistyped `word` most likely meant, best first.
pub fn near_matches<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let word = word.to_lowercase();
    let allowed = (word.chars().count() / 3).max(1);
    let mut near: Vec<_> = candidates
        .into_iter()
        .filter_map(|candidate| {
            let lower = candidate.to_lowercase();
            let distance = strsim::damerau_levenshtein(&word, &lower);
            (distance <= allowed || word.len() > 3 && lower.contains(&word)).then_some((distance, candidate))
        })
        .collect();
    near.sort_unstable();
    near.dedup();
    near.into_iter().take(3).map(|(_, candidate)| candidate).collect()
}

/// A regular expression that is written in the source.
pub fn pattern(text: &str) -> regex::Regex {
    regex::Regex::new(text).expect("a valid pattern")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_words_survive_a_shell() {
        let words = ["plain", "", "a b", "it's", "$(rm x); `y`", "two\nlines", "é"];
        assert_eq!(shlex::split(&command_line(words)).unwrap(), words);
    }

    #[test]
    fn control_codes_are_spelled_out() {
        assert_eq!(printable("a\x1b[2Jé"), "a\\u{1b}[2Jé");
    }

    #[test]
    fn near_matches_forgive_case_and_slips() {
        assert_eq!(near_matches("Reduse", ["gather", "reduce"]), ["reduce"]);
        assert!(near_matches("zzz", ["gather"]).is_empty());
    }
}
