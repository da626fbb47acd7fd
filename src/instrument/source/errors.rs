//! Reading the compiler's errors: which piece of a probe each is about, and how to put it to the user.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;

use super::{
    probe::{Piece, Probe},
    tokens::Tokens,
};
use crate::base::text::pattern;

const MAX_SUGGESTIONS: usize = 3;

static DIAGNOSTIC: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^\S.*?\(\d+\): (?:catastrophic )?(error|warning|remark)(?: #[\w-]+)?: (.*)"));
/// The innermost template's arguments, if they are short enough to read.
static INSTANCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"detected during:?\s+instantiation of "[^"]*\[with ([^"]{1,80})\]""#));
static UNKNOWN_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"identifier "(\w+)" is undefined|has no member "(\w+)""#));
/// In the C that `cicc` writes, a member of a closure follows a directive for the place of its first use.
static CAPTURE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)^# \d+ "(<cubreak-[^"]*)".*\n(?:[^;(){}=]*\W)?(\w+)(?:\[\d+\])*;"#));
static CLOSURE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)struct _ZZ\w*Ul\w* \{.*?\};"));

#[derive(Clone, Debug)]
pub struct Error {
    pub piece: Option<Piece>,
    pub message: String,
}

pub fn read(log: &str) -> Vec<Error> {
    let starts: Vec<_> = DIAGNOSTIC.find_iter(log).map(|found| found.start()).chain([log.len()]).collect();
    let error = |span: &[usize]| {
        // An error in a template names the piece further down, where it says what was being instantiated.
        let text = &log[span[0]..span[1]];
        let found = DIAGNOSTIC.captures(text).filter(|found| &found[1] == "error")?;
        let message = match text.starts_with("<cubreak>") && text.contains("cubreak_cell_of") {
            true => "--record takes numbers and pointers; name a member of this",
            false => found[2].trim(),
        };
        let is_of_types = text.starts_with("<cubreak-") && !UNKNOWN_NAME.is_match(message);
        let instance = INSTANCE.captures(text).filter(|_| is_of_types);
        let instance = instance.map(|found| format!(", in the instance with {}", &found[1])).unwrap_or_default();
        Some(Error { piece: Piece::named_in(text), message: format!("{message}{instance}") })
    };
    starts.windows(2).filter_map(error).collect()
}

/// An error for each variable that a lambda captures only for a probe. The host would never pass it.
pub fn new_captures(generated: &str) -> Vec<Error> {
    let captures = CLOSURE.find_iter(generated).flat_map(|closure| CAPTURE.captures_iter(closure.as_str()));
    let error = |found: regex::Captures| Error {
        piece: Piece::named_in(&found[1]),
        message: format!(
            "the lambda does not capture \"{}\", so the GPU does not have its value",
            found[2].trim_start_matches("__")
        ),
    };
    captures.map(error).collect()
}

impl Error {
    /// Whether gdb may accept what the compiler did not: it mixes up `.` and `->`, and compares a pointer with a number.
    pub fn is_lenient_in_gdb(&self) -> bool {
        let starts = |text| self.message.starts_with(text);
        (starts("expression must have class type") || starts("operand types are incompatible"))
            && self.message.contains('*')
            || starts("operator -> or ->* applied to")
            || self.message.contains("is inaccessible")
    }

    /// The message, with what may have been meant by a name that is not known.
    pub fn with_advice(&self, tokens: &Tokens, probe: &Probe) -> String {
        let Some(found) = UNKNOWN_NAME.captures(&self.message) else { return self.message.clone() };
        let (function, statement) = (probe.point.function, &probe.point.statement.tokens);
        let (name, is_member) = found.get(1).map_or_else(|| (&found[2], true), |name| (name.as_str(), false));
        let later = (statement.start..tokens.after(function.body)).find(|&at| tokens.word(at) == name);
        if let Some(at) = later.filter(|_| !is_member) {
            let line = tokens.list[at].line;
            return format!("{}; it has no value until line {line} has run, so choose a later line", self.message);
        }
        let file = tokens.list[function.body].file;
        let in_reach = (0..statement.end).filter(|&at| tokens.list[at].file == file && tokens.is_name(at));
        let near = in_reach.filter(|&at| tokens.word(at) != name).filter_map(|at| {
            let distance = strsim::damerau_levenshtein(&name.to_lowercase(), &tokens.word(at).to_lowercase());
            (distance <= name.len().div_ceil(3) && distance < name.len()).then_some((distance, tokens.word(at)))
        });
        let near: Vec<_> = near.collect::<BTreeSet<_>>().iter().map(|(_, name)| format!("`{name}`")).collect();
        match near.len() {
            0 => self.message.clone(),
            count => format!("{}; did you mean {}?", self.message, near[..count.min(MAX_SUGGESTIONS)].join(" or ")),
        }
    }
}
