//! C++ as tokens that know their file and line, by the text's own line directives.

use std::{ops::Range, path::PathBuf};

use memchr::memmem;

const PAIRS: [&[u8]; 16] =
    [b"::", b"->", b"&&", b"||", b"==", b"!=", b"<=", b">=", b"++", b"--", b"+=", b"-=", b"*=", b"/=", b"|=", b"&="];
const RAW_PREFIXES: [&[u8]; 5] = [b"R", b"LR", b"uR", b"UR", b"u8R"];

#[derive(Clone, Debug)]
pub struct Token {
    pub span: Range<usize>,
    /// A position in [`Tokens::files`].
    pub file: usize,
    pub line: u32,
    /// The position of the matching bracket, or else the token's own.
    pub partner: usize,
}

pub struct Tokens<'a> {
    pub text: &'a [u8],
    pub list: Vec<Token>,
    /// As the directives spell them, in quotes. The first stands for the text before any directive.
    pub files: Vec<&'a [u8]>,
    /// Each `#define` and `#undef`.
    pub definitions: Vec<Range<usize>>,
}

impl<'a> Tokens<'a> {
    /// Of the directives, only `#pragma unroll` is a token, since nothing may come between it and its loop.
    pub fn of(text: &'a [u8]) -> Self {
        let mut tokens = Self { text, list: Vec::new(), files: vec![b"\"\""], definitions: Vec::new() };
        let (mut at, mut file, mut line, mut starts_line, mut open) = (0, 0, 1_u32, true, Vec::new());
        // The open brackets at each `#if` around, since each of its branches may open the same one.
        let mut at_conditionals: Vec<Vec<usize>> = Vec::new();
        while at < text.len() {
            let rest = &text[at..];
            let (length, is_token) = match rest[0] {
                b'\n' => {
                    (at, line, starts_line) = (at + 1, line.wrapping_add(1), true);
                    continue;
                }
                b' ' | b'\t' | b'\r' | b'\x0c' | b'\\' => {
                    at += 1;
                    continue;
                }
                b'#' if starts_line => {
                    let directive = &rest[..logical_line(rest)];
                    let words = directive[1..].trim_ascii_start();
                    if let Some((number, name)) = line_directive(words) {
                        file = name.map_or(file, |name| tokens.file_named(name));
                        line = number.wrapping_sub(1);
                    } else if words.starts_with(b"define") || words.starts_with(b"undef") {
                        tokens.definitions.push(at..at + directive.len());
                    } else if words.starts_with(b"if") {
                        at_conditionals.push(open.clone());
                    } else if words.starts_with(b"el") {
                        open = at_conditionals.last().cloned().unwrap_or(open);
                    } else if words.starts_with(b"endif") {
                        at_conditionals.pop();
                    }
                    (directive.len(), words.starts_with(b"pragma") && memmem::find(words, b"unroll").is_some())
                }
                b'/' if rest.starts_with(b"//") => (logical_line(rest), false),
                b'/' if rest.starts_with(b"/*") => (through(rest, 2, b"*/"), false),
                _ => (token_length(rest), true),
            };
            if is_token {
                let own = tokens.list.len();
                tokens.list.push(Token { span: at..at + length, file, line, partner: own });
                match rest[0] {
                    b'(' | b'[' | b'{' => open.push(own),
                    b')' | b']' | b'}' => {
                        let partner = open.pop().unwrap_or(own);
                        (tokens.list[own].partner, tokens.list[partner].partner) = (partner, own);
                    }
                    _ => {}
                }
                starts_line = false;
            }
            if !is_token || rest[length - 1] == b'"' {
                line = line.wrapping_add(memchr::memchr_iter(b'\n', &rest[..length]).count() as u32);
            }
            at += length;
        }
        tokens
    }

    fn file_named(&mut self, name: &'a [u8]) -> usize {
        self.files.iter().rposition(|&known| known == name).unwrap_or_else(|| {
            self.files.push(name);
            self.files.len() - 1
        })
    }

    /// Empty past either end, and for a literal that is not UTF-8.
    pub fn word(&self, at: usize) -> &'a str {
        self.list.get(at).and_then(|token| str::from_utf8(&self.text[token.span.clone()]).ok()).unwrap_or_default()
    }

    pub fn words(&self, range: Range<usize>) -> impl Iterator<Item = &'a str> {
        range.map(|at| self.word(at))
    }

    pub fn is_name(&self, at: usize) -> bool {
        self.word(at).starts_with(|c: char| c.is_alphabetic() || c == '_')
    }

    /// The position after a token, or after the group that it opens.
    pub fn after(&self, at: usize) -> usize {
        self.list.get(at).map_or(at, |token| token.partner.max(at)) + 1
    }

    /// The positions in a range that no bracket in it encloses. A group counts as its opening bracket.
    pub fn outermost(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(range.start), |&at| Some(self.after(at))).take_while(move |&at| at < range.end)
    }

    pub fn path(&self, file: usize) -> PathBuf {
        let quoted = String::from_utf8_lossy(self.files[file]);
        quoted[1..quoted.len() - 1].replace(r#"\""#, "\"").replace(r"\\", r"\").into()
    }
}

/// Reads `12 "a.cu" 3` or `line 12 "a.cu"`.
fn line_directive(words: &[u8]) -> Option<(u32, Option<&[u8]>)> {
    let words = words.strip_prefix(b"line").unwrap_or(words).trim_ascii_start();
    let digits = words.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let name = words[digits..].trim_ascii_start();
    let name = name.starts_with(b"\"").then(|| &name[..literal_length(name)]).filter(|name| name.len() > 1);
    Some((str::from_utf8(&words[..digits]).ok()?.parse().ok()?, name))
}

/// The bytes before the first line break that no backslash continues.
fn logical_line(text: &[u8]) -> usize {
    let is_continued = |end: usize| text[..end].ends_with(b"\\") || text[..end].ends_with(b"\\\r");
    memchr::memchr_iter(b'\n', text).find(|&end| !is_continued(end)).unwrap_or(text.len())
}

fn through(text: &[u8], from: usize, closing: &[u8]) -> usize {
    memmem::find(&text[from..], closing).map_or(text.len(), |at| from + at + closing.len())
}

fn token_length(text: &[u8]) -> usize {
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte >= 0x80;
    if is_word(text[0]) {
        let is_number = text[0].is_ascii_digit();
        let length = text.iter().take_while(|&&byte| is_word(byte) || is_number && b".'".contains(&byte)).count();
        if text.get(length) == Some(&b'"') && RAW_PREFIXES.contains(&&text[..length]) {
            let delimiter = text[length + 1..].split(|&byte| byte == b'(').next().unwrap_or_default();
            return through(text, length, &[b")", delimiter, b"\""].concat());
        }
        length
    } else if matches!(text[0], b'"' | b'\'') {
        literal_length(text)
    } else {
        if PAIRS.iter().any(|pair| text.starts_with(pair)) { 2 } else { 1 }
    }
}

/// A quote that is not closed on its line stands alone.
fn literal_length(text: &[u8]) -> usize {
    let mut at = 1;
    while at < text.len() && text[at] != b'\n' {
        if text[at] == text[0] {
            return at + 1;
        }
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_follow_directives_comments_and_raw_strings() {
        let text =
            b"# 7 \"a b.cu\" 3\na /* {\n */ R\"x(\n)\")x\" b\r\n#define X \\\n {\nc('{', 1'0) // \xe9\n#line 2\nd";
        let tokens = Tokens::of(text);
        let names = (0..tokens.list.len()).filter(|&at| tokens.word(at).len() == 1 && tokens.is_name(at));
        let lines: Vec<_> = names.map(|at| (tokens.word(at), tokens.list[at].line)).collect();
        assert_eq!(lines, [("a", 7), ("b", 9), ("c", 12), ("d", 2)]);
        assert_eq!((tokens.path(tokens.list[0].file), tokens.definitions.len()), ("a b.cu".into(), 1));
        assert_eq!(tokens.word(tokens.after(4)), "d");
    }

    #[test]
    fn a_brace_that_both_branches_open_is_closed_once() {
        let tokens = Tokens::of(b"{\n#if A\nif (a) {\n#else\nif (b) {\n#endif\n} } end");
        assert_eq!(tokens.word(tokens.after(0)), "end");
    }
}
