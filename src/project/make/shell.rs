//! A recipe line as the shell would split it. `shlex` would lose the origins.

use std::{env::consts::ARCH, path::Path};

use super::spanned::{self, Origins, SpannedChar, Text};
use crate::base::process;

/// The words of each simple command. What the shell would substitute is unknown.
pub fn commands(line: &[SpannedChar], origins: &mut Origins) -> Vec<Vec<Text>> {
    let mut commands = vec![Vec::new()];
    let (mut word, mut quote, mut at) = (Text::new(), None, 0);
    let mut end_word = |word: &mut Text, ends_command: bool| {
        if let Some(command) = commands.last_mut().filter(|_| !word.is_empty()) {
            command.push(std::mem::take(word));
        }
        commands.extend(ends_command.then(Vec::new));
    };
    while let Some(ch) = line.get(at) {
        let rest = &line[at..];
        at += 1;
        match (ch.c, quote) {
            (c, Some(open)) if c == open => quote = None,
            (_, Some('\'')) => word.push(*ch),
            ('\\', _) => {
                word.extend(rest.get(1));
                at += 1;
            }
            ('$' | '`', _) => {
                let length = substitution_length(rest);
                word.extend(origins.unknown(&rest[..length]));
                at += length - 1;
            }
            (_, Some(_)) => word.push(*ch),
            ('"' | '\'', None) => quote = Some(ch.c),
            ('#', None) if word.is_empty() => at += rest.iter().take_while(|ch| ch.c != '\n').count() - 1,
            (';' | '&' | '|' | '(' | ')' | '<' | '>' | '\n', None) => end_word(&mut word, true),
            (' ' | '\t', None) => end_word(&mut word, false),
            _ => word.push(*ch),
        }
    }
    end_word(&mut word, false);
    commands.retain(|command| !command.is_empty());
    commands
}

fn substitution_length(text: &[SpannedChar]) -> usize {
    let up_to = |close| text.iter().skip(1).position(|ch| ch.c == close).map_or(text.len(), |at| at + 2);
    match (text[0].c, text.get(1).map(|ch| ch.c)) {
        ('`', _) => up_to('`'),
        (_, Some('(')) => up_to(')'),
        (_, Some('{')) => up_to('}'),
        _ => 1 + text[1..].iter().take_while(|ch| ch.c.is_alphanumeric() || ch.c == '_').count(),
    }
}

/// What a command would print, for the few by which Makefiles ask about the platform. Debugging a
/// kernel needs 64-bit Linux, so their answers are known with nothing run.
pub fn answer(command: &[SpannedChar], folder: &Path) -> Option<Text> {
    let written = spanned::string(command).replace("2>/dev/null", "").replace("2> /dev/null", "");
    let words = shlex::split(&written).filter(|_| spanned::unknown_in(command).is_none())?;
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let mut stages = words.split(|word| *word == "|");
    let printed = match stages.next()? {
        ["uname"] | ["uname", "-s"] => "Linux".into(),
        ["uname", "-m"] | ["arch"] => ARCH.into(),
        ["getconf", "LONG_BIT"] => "64".into(),
        ["pwd"] => folder.display().to_string(),
        ["which", name] | ["command", "-v", name] => process::find(name)?.display().to_string(),
        _ => return None,
    };
    let filtered = stages.try_fold(printed, |text: String, stage| match stage {
        ["tr", "[:upper:]" | "A-Z" | "[A-Z]", "[:lower:]" | "a-z" | "[a-z]"] => Some(text.to_lowercase()),
        ["tr", "[:lower:]" | "a-z" | "[a-z]", "[:upper:]" | "A-Z" | "[A-Z]"] => Some(text.to_uppercase()),
        _ => None,
    });
    filtered.as_deref().map(spanned::plain)
}
