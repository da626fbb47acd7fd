//! The macros by which a command line can change what sources mean.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;

use super::lexer;
use crate::base::text;

static DIRECTIVE: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"(?m)^[ \t]*#[ \t]*(if|elif|ifdef|ifndef|elifdef|elifndef|define|endif)\b(.*)"));

/// `NAME` or `NAME=VALUE` for each macro that the texts test and leave open, with values that it has not by default.
pub fn open_macros<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let (mut open, mut settled) = (Vec::new(), HashSet::new());
    for code in texts.into_iter().map(|text| lexer::code_only(text).replace("\\\n", " ")) {
        // The macros that the conditions around a line test.
        let mut around: Vec<Vec<&str>> = Vec::new();
        for (_, [directive, rest]) in DIRECTIVE.captures_iter(&code).map(|found| found.extract()) {
            let words: Vec<_> =
                rest.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect();
            let (numbers, mut names): (Vec<&str>, Vec<&str>) =
                words.iter().partition(|word| word.parse::<u64>().is_ok());
            names.retain(|name| name.starts_with(char::is_alphabetic) && !["defined", "true", "false"].contains(name));
            match (directive, &words[..]) {
                ("endif", _) => drop(around.pop()),
                ("define", [name, ..]) => {
                    settled.insert((*name).to_owned());
                    let is_default = around.last().is_some_and(|tested| tested.contains(name));
                    let other = other_value(rest.trim()[name.len()..].trim()).filter(|_| is_default);
                    open.extend(other.map(|value| (String::new(), format!("{name}={value}"))));
                }
                _ => {
                    for name in &names {
                        let values =
                            numbers.iter().filter(|&&number| number != "1").map(|number| format!("{name}={number}"));
                        open.extend(
                            [(*name).into()].into_iter().chain(values).map(|setting| ((*name).to_owned(), setting)),
                        );
                    }
                    match around.last_mut().filter(|_| directive.starts_with("el")) {
                        Some(tested) => tested.extend(names),
                        None => around.push(names),
                    }
                }
            }
        }
        if lexer::tokens(&code).any(|token| token == "assert") {
            open.push(("NDEBUG".into(), "NDEBUG".into()));
        }
    }
    let mut seen = HashSet::new();
    let open = open.into_iter().filter(|(name, _)| !settled.contains(name)).map(|(_, setting)| setting);
    open.filter(|setting| seen.insert(setting.clone())).collect()
}

/// Another value of the same sort, with which the code is likely to compile. `None` for no value, as in an include guard.
pub fn other_value(value: &str) -> Option<String> {
    Some(match (value, value.parse::<u32>()) {
        ("", _) => return None,
        (_, Ok(number @ (0 | 1))) => (1 - number).to_string(),
        (_, Ok(number)) => (u64::from(number) * 2).to_string(),
        ("float" | "int", _) => "double".into(),
        ("double", _) => "float".into(),
        ("true", _) => "false".into(),
        ("false", _) => "true".into(),
        _ if value.starts_with('"') => "\"other\"".into(),
        _ => format!("(2*({}))", value.replace(' ', "")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn guards_and_the_compilers_own_macros_are_no_settings() {
        let header = "#ifndef K_H\r\n#define K_H\r\n#define FIXED 3\r\n#ifndef N\r\n#define N 64 // threads\r\n#endif\r\n#endif\r\n";
        let source = "#if defined(FAST) && __CUDA_ARCH__\n#elif MODE == 2 || FIXED\n#endif\n// #ifdef OLD\nvoid f() { assert(1); }";
        assert_eq!(open_macros([header, source]), ["N=128", "FAST", "MODE", "MODE=2", "NDEBUG"]);
    }
}
