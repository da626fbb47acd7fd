//! Where `-G` went, when it does not reach a compile.

use std::{path::Path, sync::LazyLock};

use regex::Regex;

use super::{Compile, Evaluation, Flag, is_device_debug};
use crate::{
    base::{place::Place, text},
    facts::unit::{Cause, CauseKind},
};

pub fn cause(kind: CauseKind, at: Option<Place>) -> Cause {
    Cause { kind, at, ..Cause::default() }
}

fn asked_in(flags: &[Flag]) -> Option<&Flag> {
    flags.iter().find(|flag| flag.asks_for_device_debug() && flag.at.is_some())
}

/// A `-G` that the evaluation saw go elsewhere. The nearer the miss, the earlier it is tried.
pub fn astray(evaluation: &Evaluation, compile: &Compile) -> Option<Cause> {
    let command = compile.command();
    let for_host = command.all("-Xcompiler").find(|list| list.items().any(is_device_debug));
    let for_host = for_host.map(|list| &compile.flags[list.index + list.words.len() - 1]);
    let joined = compile.flags.iter().find(|flag| flag.text.contains(' ') && flag.text.split(' ').any(is_device_debug));
    let on_link = evaluation.links.iter().find_map(|link| asked_in(&link.flags));
    let on_other = evaluation.compiles.iter().find_map(|other| asked_in(&other.flags));
    let seen = |kind| evaluation.strays.iter().rfind(|stray| stray.kind == kind).cloned();
    let at_flag = |kind, flag: Option<&Flag>| flag.map(|flag| cause(kind, flag.at.clone()));
    at_flag(CauseKind::WrongLanguage, for_host)
        .or_else(|| Some(Cause { name: Some(joined?.text.clone()), ..at_flag(CauseKind::JoinedFlags, joined)? }))
        .or_else(|| seen(CauseKind::Overwritten))
        .or_else(|| at_flag(CauseKind::WrongSource, on_other))
        .or_else(|| seen(CauseKind::WrongLanguage))
        .or_else(|| at_flag(CauseKind::LinkOnly, on_link))
        .or_else(|| seen(CauseKind::UnreadVariable))
}

/// A `-G` in the text of the build files: in code that was not reached, or else in a comment.
pub fn mentioned(evaluation: &Evaluation) -> Option<Cause> {
    let mentions: Vec<_> = evaluation.files.iter().flat_map(|file| mentions(file)).collect();
    mentions.iter().find(|mention| mention.kind == CauseKind::NotReached).or(mentions.first()).cloned()
}

fn mentions(file: &Path) -> Vec<Cause> {
    static FLAG: LazyLock<Regex> =
        LazyLock::new(|| text::pattern(r#"(?-u)[ \t"',=(#](-G|--device-debug)(?:$|[ \t"',)\\#])"#));
    let opener = if file.extension().is_some_and(|extension| extension == "rs") { "//" } else { "#" };
    let source = text::read(file).unwrap_or_default();
    // To CMake, `-G` names a generator.
    let lines = source.lines().zip(1..).filter(|(line, _)| line.contains("-G") || line.contains("--device-debug"));
    let lines = lines.filter(|(line, _)| !line.to_lowercase().contains("cmake"));
    let mention = |(line, number): (&str, u32)| {
        let flag = FLAG.captures(line)?.get(1)?;
        let before = &line[..flag.start()];
        let (column, width) = (Some(before.chars().count() as u32 + 1), Some(flag.len() as u32));
        let kind = if before.contains(opener) { CauseKind::OnlyInComment } else { CauseKind::NotReached };
        Some(cause(kind, Some(Place { column, width, ..Place::line(file, number) })))
    };
    lines.filter_map(mention).collect()
}
