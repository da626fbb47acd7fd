//! Rule texts with `{subject.fact}` in them.

use std::path::Path;

use serde_json::Value as Json;

use crate::base::{paths, place::Place, text};

/// A list shows this many items before "and N more".
const MAX_LISTED: usize = 6;

/// The fact at a dotted path such as `unit.cause.at`. `facts` holds the subject under its name.
pub fn lookup<'a>(facts: &'a Json, path: &str) -> Option<&'a Json> {
    path.split('.').try_fold(facts, |inside, name| inside.get(name)).filter(|fact| !fact.is_null())
}

/// Splits a template into text and placeholders. Braces around anything but a path that starts
/// with `subject` are plain text, so `${CMAKE_CUDA_FLAGS}` needs no escape.
fn pieces<'a>(template: &'a str, subject: &str) -> Vec<(&'a str, Option<&'a str>)> {
    let opening = format!("{{{subject}.");
    let (mut pieces, mut rest) = (Vec::new(), template);
    while let Some(start) = rest.find(&opening)
        && let Some(length) = rest[start..].find('}')
    {
        pieces.push((&rest[..start], Some(&rest[start + 1..start + length])));
        rest = &rest[start + length + 1..];
    }
    pieces.push((rest, None));
    pieces
}

/// Whatever looks like a placeholder, of any subject, so that a misspelt subject is caught too.
pub fn paths(template: &str) -> impl Iterator<Item = &str> {
    let is_path = |inside: &&str| {
        inside.starts_with(|c: char| c.is_ascii_lowercase())
            && inside.contains('.')
            && inside.chars().all(|c| c.is_ascii_alphanumeric() || "._|-".contains(c))
    };
    let braced = template.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    braced.filter(is_path).map(|inside| inside.strip_suffix("|shell").unwrap_or(inside))
}

/// The template with its facts filled in, or `None` if one is unknown or an empty list.
pub fn fill(template: &str, subject: &str, facts: &Json) -> Option<String> {
    fill_with(template, subject, |placeholder| value(placeholder, facts))
}

/// The template with its facts filled in, for text that must be said even if one is unknown.
pub fn fill_regardless(template: &str, subject: &str, facts: &Json) -> String {
    let or_unknown = |placeholder: &str| value(placeholder, facts).or_else(|| Some("(unknown)".into()));
    fill_with(template, subject, or_unknown).unwrap_or_default()
}

fn fill_with(template: &str, subject: &str, value: impl Fn(&str) -> Option<String>) -> Option<String> {
    let mut filled = String::new();
    for (literal, placeholder) in pieces(template, subject) {
        filled += literal;
        filled += &placeholder.map_or(Some(String::new()), &value)?;
    }
    Some(filled)
}

/// `{x.y|shell}` quotes the fact for a shell, so that advice can be pasted.
fn value(placeholder: &str, facts: &Json) -> Option<String> {
    let Some(path) = placeholder.strip_suffix("|shell") else { return show(lookup(facts, placeholder)?) };
    Some(match lookup(facts, path)? {
        Json::Array(words) if !words.is_empty() => text::command_line(words.iter().filter_map(show)),
        word => text::quoted(&show(word)?),
    })
}

fn show(fact: &Json) -> Option<String> {
    match fact {
        Json::String(text) if text.starts_with('/') => Some(paths::shown(Path::new(text))),
        Json::String(text) => Some(text.clone()),
        Json::Array(items) if items.is_empty() => None,
        Json::Array(items) => {
            let listed = items.iter().take(MAX_LISTED).filter_map(show).collect::<Vec<_>>().join(", ");
            Some(match items.len().saturating_sub(MAX_LISTED) {
                0 => listed,
                more => format!("{listed} and {more} more"),
            })
        }
        Json::Object(_) => place(fact).map(|place| place.to_string()),
        other => Some(other.to_string()),
    }
}

/// A fact read as a place: either a place proper or a path.
pub fn place(fact: &Json) -> Option<Place> {
    let place = match fact {
        Json::String(file) => Place::file(file),
        _ => serde_json::from_value(fact.clone()).ok()?,
    };
    Some(Place { file: paths::shown(&place.file).into(), ..place })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn facts_are_filled_in_once_and_other_braces_stay() {
        let facts = json!({"unit": {"name": "{unit.at} it's", "at": {"file": "a", "line": 2}, "none": []}});
        let fill = |template| fill(template, "unit", &facts);
        assert_eq!(fill("${X} {unit.name} {unit.at}").unwrap(), "${X} {unit.at} it's a:2");
        assert_eq!(fill("{unit.name|shell}").unwrap(), r"'{unit.at} it'\''s'");
        assert_eq!((fill("{unit.none}"), fill("{unit.absent}")), (None, None));
    }
}
