//! Source text with its comments and literals out of the way.

/// The text with comments turned into spaces and literals emptied. Every line keeps its number.
pub fn code_only(text: &str) -> String {
    let mut code = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(at) = rest.find(['/', '"', '\'']) {
        code += &rest[..at];
        rest = &rest[at..];
        let word = code.rsplit(|c: char| !is_word(c)).next().unwrap_or_default();
        let (length, replacement) = if rest.starts_with("//") {
            (literal_length(rest, '\n').unwrap_or(rest.len()), " ")
        } else if let Some(comment) = rest.strip_prefix("/*") {
            (comment.find("*/").map_or(rest.len(), |end| end + 4), " ")
        } else if rest.starts_with('/') || word.starts_with(|c: char| c.is_ascii_digit()) {
            // Division, or the separator in 1'000.
            (1, "/")
        } else if rest.starts_with('"') && ["R", "LR", "uR", "UR", "u8R"].contains(&word) {
            let closing = format!("){}\"", rest[1..].split('(').next().unwrap_or_default());
            (rest.find(&closing).map_or(rest.len(), |end| end + closing.len()), "\"\"")
        } else {
            // A quote that is not closed on its line is prose, as in `#error don't`.
            (literal_length(rest, char::from(rest.as_bytes()[0])).unwrap_or(1), "\"\"")
        };
        code += replacement;
        code.extend(rest[..length].matches('\n'));
        rest = &rest[length..];
    }
    code + rest
}

/// The bytes up to and with the first `end` that no backslash escapes, if that is on this line.
fn literal_length(text: &str, end: char) -> Option<usize> {
    let mut characters = text.char_indices().skip(1).filter(|&(_, c)| c != '\r');
    while let Some((at, c)) = characters.next() {
        match c {
            '\\' => drop(characters.next()),
            _ if c == end => return Some(at + 1),
            '\n' => break,
            _ => {}
        }
    }
    None
}

pub fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The words and single punctuation marks of code.
pub fn tokens(code: &str) -> impl Iterator<Item = &str> {
    let mut rest = code;
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let first = rest.chars().next()?;
        let length = if is_word(first) { rest.find(|c| !is_word(c)).unwrap_or(rest.len()) } else { first.len_utf8() };
        let (token, tail) = rest.split_at(length);
        rest = tail;
        Some(token)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_in_comments_and_literals_vanish_and_lines_stay() {
        let code = code_only("a /* {\n */ '{' \"\\\"{\" // { \\\r\n {\nR\"x(\n)\" {)x\" 1'000 {");
        assert_eq!((code.matches('{').count(), code.lines().count()), (1, 5));
        assert!(code.lines().last().unwrap().ends_with('{'));
    }
}
