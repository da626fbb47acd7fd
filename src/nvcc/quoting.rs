//! How a compiler splits options that come as one text. None of the three ways is the shell's.
//! Each gives the words that mean the same on a command line, or `None` if a quote is not closed.

/// gcc's and clang's `@file`.
pub fn response_file(text: &str) -> Option<Vec<String>> {
    split(text, &['"', '\''], false)
}

/// `NVCC_APPEND_FLAGS` and `NVCC_PREPEND_FLAGS`, whose quotes and backslashes stay in the words.
pub fn variable(text: &str) -> Option<Vec<String>> {
    split(text, &['"'], true)
}

/// nvcc's `--options-file`. A single quote is an ordinary character, an escaped double quote is dropped, and no
/// quote protects a comma.
pub fn options_file(text: &str) -> Option<Vec<String>> {
    let unquoted = |word: String| {
        let (mut plain, mut characters) = (String::new(), word.chars());
        while let Some(character) = characters.next() {
            match character {
                '\\' => plain.extend([character].into_iter().chain(characters.next())),
                '"' => {}
                _ => plain.push(character),
            }
        }
        plain
    };
    Some(split(text, &['"'], false)?.into_iter().map(unquoted).collect())
}

fn split(text: &str, quotes: &[char], keeps_marks: bool) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote, mut characters) = (Vec::new(), None::<String>, None, text.chars());
    while let Some(character) = characters.next() {
        if character.is_ascii_whitespace() && quote.is_none() {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        let is_quote = quote.map_or(quotes.contains(&character), |open| open == character);
        if is_quote {
            quote = quote.xor(Some(character));
        }
        word.extend(Some(character).filter(|_| keeps_marks || !is_quote && character != '\\'));
        word.extend((character == '\\').then(|| characters.next()).flatten());
    }
    quote.is_none().then(|| words.into_iter().chain(word).collect())
}

/// The items of a list value, as they are written. Double quotes and a backslash keep a separator in an item.
pub fn split_unquoted(list: &str, separator: char) -> impl Iterator<Item = &str> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    list.split(move |character| {
        let is_plain = !std::mem::take(&mut is_escaped);
        is_escaped = is_plain && character == '\\';
        is_quoted ^= is_plain && character == '"';
        is_plain && !is_quoted && character == separator
    })
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// The macros that nvcc hands to the preprocessor.
    fn macros(arguments: &[String], appended: &str) -> String {
        let mut nvcc = Command::new("nvcc");
        nvcc.args(["-dryrun", "-E", "-x", "c++", "k.cu"]).args(arguments).env("NVCC_APPEND_FLAGS", appended);
        let said = String::from_utf8(nvcc.output().expect("scripts/test installs nvcc").stderr).unwrap();
        let macros = said.lines().last().unwrap().split(" -D ").skip(1).collect::<Vec<_>>().join(" ");
        assert!(!macros.is_empty(), "{said}");
        macros
    }

    #[test]
    fn split_words_mean_to_nvcc_what_the_text_did() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for text in [
            r"-DV='7' -DH=#1",
            r#"-DV="a b" "-DW=c,d""#,
            r#"-DV=\"a\" -DW=a\ b -DX=\\\"s\\\""#,
            r#"-DV="\"a,b\"" -DW=a\\,b"#,
        ] {
            std::fs::write(&file, text).unwrap();
            let from_file = macros(&["--options-file".into(), file.path().to_str().unwrap().into()], "");
            assert_eq!(macros(&options_file(text).unwrap(), ""), from_file, "{text}");
        }
        for text in [r"-DV='7' -DW=a\,b", r#"-DV="a b"  -DW="a,b""#] {
            assert_eq!(macros(&variable(text).unwrap(), ""), macros(&[], text), "{text}");
        }
    }

    #[test]
    fn a_response_file_has_no_comments() {
        assert_eq!(response_file("#a.o 'b c' d\\ e\r\n").unwrap(), ["#a.o", "b c", "d e"]);
        assert_eq!(response_file("'open"), None);
    }
}
