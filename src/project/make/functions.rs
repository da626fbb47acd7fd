//! Make's functions on text.

use super::spanned::{self, SpannedChar, Text, joined, words};

/// How many arguments a function of this file takes.
pub fn arity(name: &str) -> Option<usize> {
    match name {
        "strip" | "sort" | "words" | "firstword" | "lastword" | "dir" | "notdir" | "suffix" | "basename" => Some(1),
        "findstring" | "filter" | "filter-out" | "word" | "addsuffix" | "addprefix" | "join" => Some(2),
        "subst" | "patsubst" | "wordlist" => Some(3),
        _ => None,
    }
}

/// The most characters that a call can add, or what its comparisons count as, for those that multiply their arguments.
pub fn cost(name: &str, arguments: &[Text]) -> usize {
    match (name, arguments) {
        ("addsuffix" | "addprefix", [added, list]) | ("patsubst", [_, added, list]) => {
            added.len() * words(list).count()
        }
        ("subst", [from, to, text]) => {
            to.len() * text.windows(from.len().max(1)).filter(|it| spanned::same(it, from)).count()
        }
        ("filter" | "filter-out", [patterns, text]) => patterns.len() * words(text).count() / 64,
        _ => 0,
    }
}

/// `None` if the result depends on a part that is not known.
pub fn apply(name: &str, arguments: &[Text]) -> Option<Text> {
    let sure = |text: &Text| spanned::unknown_in(text).is_none().then_some(());
    let number = |text: &Text| spanned::string(text).trim().parse::<usize>().ok();
    Some(match (name, arguments) {
        ("strip", [text]) => joined(words(text)),
        ("subst", [from, to, text]) => subst(from, to, text),
        ("patsubst", [from, to, text]) => patsubst(spanned::trimmed(from), spanned::trimmed(to), text),
        ("findstring", [part, text]) => match spanned::find(text, part) {
            Some(at) => spanned::depending_on(&text[at..at + part.len()], spanned::unknown_in(part)),
            None if spanned::has_unknown(text) || spanned::has_unknown(part) => return None,
            None => Text::new(),
        },
        ("filter" | "filter-out", [patterns, text]) => {
            let matches = |word| words(patterns).any(|pattern| spanned::stem(pattern, word).is_some());
            let is_open = |word| spanned::has_unknown(word) || spanned::has_unknown(patterns);
            let kept = words(text).filter(|word| is_open(word) || matches(word) == (name == "filter"));
            spanned::depending_on(&joined(kept), spanned::unknown_in(patterns))
        }
        ("sort", [text]) => {
            let mut sorted: Vec<_> = words(text).collect();
            sorted.sort_by_cached_key(|word| spanned::string(word));
            sorted.dedup_by(|one, other| spanned::same(one, other));
            joined(sorted)
        }
        ("words", [text]) => sure(text).map(|()| spanned::plain(&words(text).count().to_string()))?,
        ("firstword", [text]) => joined(words(text).next()),
        ("lastword", [text]) => joined(words(text).next_back()),
        ("word", [position, text]) => {
            sure(text).and(number(position)?.checked_sub(1)).map(|at| joined(words(text).nth(at)))?
        }
        ("wordlist", [from, to, text]) => joined(words(text).take(number(to)?).skip(number(from)?.checked_sub(1)?)),
        ("dir", [text]) => joined(words(text).map(folder_of)),
        ("notdir", [text]) => joined(words(text).map(|word| &word[name_start(word)..])),
        ("suffix", [text]) => joined(words(text).map(|word| &word[suffix_start(word)..])),
        ("basename", [text]) => joined(words(text).map(|word| &word[..suffix_start(word)])),
        ("addsuffix", [suffix, text]) => joined(words(text).map(|word| [word, suffix].concat())),
        ("addprefix", [prefix, text]) => joined(words(text).map(|word| [prefix, word].concat())),
        ("join", [first, second]) => {
            let (mut first, mut second) = (words(first), words(second));
            joined(std::iter::from_fn(|| match (first.next(), second.next()) {
                (None, None) => None,
                (start, end) => Some([start.unwrap_or_default(), end.unwrap_or_default()].concat()),
            }))
        }
        _ => return None,
    })
}

pub fn patsubst(from: &[SpannedChar], to: &[SpannedChar], text: &[SpannedChar]) -> Text {
    joined(words(text).map(|word| spanned::stem(from, word).map_or(word.into(), |stem| spanned::with_stem(to, stem))))
}

fn subst(from: &[SpannedChar], to: &[SpannedChar], mut text: &[SpannedChar]) -> Text {
    let mut replaced = Text::new();
    while let Some(at) = spanned::find(text, from) {
        replaced.extend(text[..at].iter().chain(to));
        text = &text[at + from.len()..];
    }
    [&replaced, text].concat()
}

pub fn name_start(word: &[SpannedChar]) -> usize {
    word.iter().rposition(|ch| ch.c == '/').map_or(0, |slash| slash + 1)
}

pub fn suffix_start(word: &[SpannedChar]) -> usize {
    word.iter().rposition(|ch| ch.c == '.').filter(|dot| *dot >= name_start(word)).unwrap_or(word.len())
}

fn folder_of(word: &[SpannedChar]) -> Text {
    match name_start(word) {
        _ if spanned::has_unknown(word) => [word, &spanned::plain("/")].concat(),
        0 => spanned::plain("./"),
        end => word[..end].into(),
    }
}
