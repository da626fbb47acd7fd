//! `$(Property)`, `%(Setting)` and the property functions that conditions and imports use.

use std::{collections::HashMap, path::Path, rc::Rc, sync::LazyLock};

use regex::Regex;

use super::{
    disk,
    sheet::{Element, Span},
    steps::Steps,
    value::{Known, Value, unknown_at},
};
use crate::{
    base::{paths, text},
    project::flow::Unknown,
};

const MAX_BYTES: usize = 1 << 18;
/// How deep parentheses may nest in one reference or condition.
pub const MAX_NESTED: usize = 32;

/// Values by their names in lower case.
pub type Values = HashMap<String, Value>;

/// What a reference can see.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub properties: &'a Values,
    /// The settings of the item or item definition that is being read.
    pub settings: Option<&'a Values>,
    /// The property that is being given a value. If it has none yet it is empty, which is what a
    /// default or an addition to it expects. Any other might come from Visual Studio or the environment.
    pub defining: Option<&'a str>,
    /// What relative paths start from.
    pub folder: &'a Path,
    pub steps: &'a Steps,
}

impl Scope<'_> {
    pub fn value(&self, element: &Element) -> Value {
        self.expand(&element.text, &element.span)
    }

    /// The value after an assignment that may or may not happen.
    pub fn perhaps(&self, old: &Value, assignment: &Element, unknown: &Rc<Unknown>) -> Value {
        let (new, at) = (self.value(assignment), &assignment.span);
        let is_allowed = self.steps.allow(old.weight() + old.weight() * new.weight() / 16, at);
        if is_allowed { old.or(&new, unknown, at) } else { Value::default() }
    }

    pub fn expand(&self, mut text: &str, at: &Span) -> Value {
        static OPENER: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"[$%@]\("));
        let unreadable =
            || Value::unknown(unknown_at("a value that is too long, too deeply nested or not closed", at), at);
        let (mut value, mut bytes) = (Value::default(), text.len());
        if bytes > MAX_BYTES || !self.steps.allow(1 + bytes / 16, at) {
            return unreadable();
        }
        while let Some(opener) = OPENER.find(text) {
            let (before, rest) = text.split_at(opener.start());
            value.append(Value::of(&unescaped(before), at));
            let Some(length) = reference_length(rest) else { return unreadable() };
            let (reference, after) = rest.split_at(length);
            let part = self.reference(reference, at).unwrap_or_else(|unknown| Value::unknown(unknown, at));
            bytes += part.bytes();
            if bytes > MAX_BYTES || !self.steps.allow(part.weight(), at) {
                return unreadable();
            }
            value.append(part);
            text = after;
        }
        value.append(Value::of(&unescaped(text), at));
        value
    }

    fn reference(&self, reference: &str, at: &Span) -> Known<Value> {
        let inside = reference[2..reference.len() - 1].trim();
        let found = match &reference[..1] {
            "$" if inside.contains(['.', '[']) => self.function(inside, at)?.map(|text| Value::of(&text, at)),
            "$" => Some(self.property(inside, at)?),
            "%" => self.settings.map(|settings| {
                let name = inside.rsplit('.').next().unwrap_or(inside);
                settings.get(&name.to_lowercase()).cloned().unwrap_or_default()
            }),
            _ => None,
        };
        found.ok_or_else(|| unknown_at(format!("`{reference}`"), at))
    }

    fn property(&self, name: &str, at: &Span) -> Known<Value> {
        let key = name.to_lowercase();
        let of_this_file = key.strip_prefix("msbuildthisfile").and_then(|part| part_of_path(at.file(), part));
        let is_own = self.defining.is_some_and(|own| own.eq_ignore_ascii_case(name));
        (of_this_file.map(|text| Value::of(&text, at)))
            .or_else(|| self.properties.get(&key).cloned())
            .or_else(|| is_own.then(Value::default))
            .ok_or_else(|| {
                unknown_at(format!("the property {name}, which the project does not set: give it with -D"), at)
            })
    }

    /// `Name.Method(…)…` or `[MSBuild]::Function(…)`. `None` if it is not one that is followed.
    fn function(&self, call: &str, at: &Span) -> Known<Option<String>> {
        let (mut text, mut rest) = match call.split_once("::") {
            Some((class, rest)) if class.eq_ignore_ascii_case("[MSBuild]") => (String::new(), rest),
            _ if call.starts_with('[') => return Ok(None),
            _ => {
                let (name, rest) = call.split_once('.').unwrap_or((call, ""));
                (self.property(name, at)?.known()?, rest)
            }
        };
        while !rest.is_empty() {
            let (Some(open), Some(length)) = (rest.find('('), reference_length(rest)) else { return Ok(None) };
            let written = rest[open + 1..length - 1].split(',').map(str::trim).filter(|argument| !argument.is_empty());
            let arguments = written.map(|argument| self.expand(argument.trim_matches(['\'', '"', '`']), at).known());
            let Some(result) = self.call(&text, &rest[..open], &arguments.collect::<Known<Vec<_>>>()?, at) else {
                return Ok(None);
            };
            (text, rest) = (result, rest[length..].trim_start_matches('.'));
        }
        Ok(Some(text))
    }

    fn call(&self, text: &str, name: &str, arguments: &[String], at: &Span) -> Option<String> {
        let above = |folder: &str, name| disk::above(&disk::locate(self.folder, folder), name).unwrap_or_default();
        Some(match (name.to_lowercase().as_str(), arguments) {
            ("contains", [part]) => text.contains(part).to_string(),
            ("startswith", [part]) => text.starts_with(part).to_string(),
            ("endswith", [part]) => text.ends_with(part).to_string(),
            ("tolower" | "tolowerinvariant", []) => text.to_lowercase(),
            ("toupper" | "toupperinvariant", []) => text.to_uppercase(),
            ("trim", []) => text.trim().into(),
            ("getpathoffileabove", [name]) => above(&at.folder().to_string_lossy(), name).display().to_string(),
            ("getpathoffileabove", [name, folder]) => above(folder, name).display().to_string(),
            ("getdirectorynameoffileabove", [folder, name]) => {
                above(folder, name).parent().unwrap_or(Path::new("")).display().to_string()
            }
            _ => return None,
        })
    }
}

/// What follows `MSBuildThisFile` or `MSBuildProject` in the name of a property about that file.
pub fn part_of_path(file: &Path, part: &str) -> Option<String> {
    Some(match part {
        "" | "file" => paths::name(file),
        "fullpath" => file.display().to_string(),
        "name" => file.file_stem()?.to_string_lossy().into(),
        "directory" => format!("{}/", file.parent()?.display()),
        _ => return None,
    })
}

/// The length of the text up to and with the parenthesis that closes its first.
pub fn reference_length(text: &str) -> Option<usize> {
    let mut depth = 0;
    for (at, c) in text.char_indices() {
        match c {
            '(' if depth == MAX_NESTED => return None,
            '(' => depth += 1,
            ')' if depth == 1 => return Some(at + 1),
            ')' => depth = depth.checked_sub(1)?,
            _ => {}
        }
    }
    None
}

/// MSBuild writes its special characters as `%3B` and the like.
fn unescaped(text: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| text::pattern("%([2-7][0-9A-Fa-f])"));
    let character = |code: &regex::Captures| u8::from_str_radix(&code[1], 16).map_or('%', char::from).to_string();
    ESCAPE.replace_all(text, character).into()
}
