//! A bare `compile_commands.json`: with no build files to follow, the entry itself is pointed at.

use std::{collections::HashMap, path::PathBuf};

use anyhow::Result;
use serde_json::value::RawValue;

use super::{
    flow::{Compile, Evaluation, Flag, Reader, Switch},
    recorded::{BuildFolder, Step},
};
use crate::{
    base::{paths, place::Place, text, text_file::TextFile},
    facts::unit::System,
};

pub struct Database(pub PathBuf);

impl Reader for Database {
    fn system(&self) -> System {
        System::CompileCommands
    }

    fn evaluate(&self, _: &[Switch]) -> Result<Evaluation> {
        let graph = BuildFolder::open(self.0.parent().unwrap_or(&self.0))?.graph()?;
        let file = TextFile::new(&self.0, text::read(&self.0)?);
        let entries = Entries::of(&file)?;
        let compiles = graph.steps.iter().filter_map(|step| entries.compile(step)).collect();
        Ok(Evaluation { compiles, ..Evaluation::default() })
    }

    fn rebuild_advice(&self) -> &'static str {
        "build again"
    }
}

struct Entries<'a> {
    file: &'a TextFile,
    /// The text of each entry, by the real path of its source file.
    texts: HashMap<PathBuf, &'a str>,
}

impl<'a> Entries<'a> {
    fn of(file: &'a TextFile) -> Result<Self> {
        let entry = |raw: &'a RawValue| {
            let fields: serde_json::Value = serde_json::from_str(raw.get()).ok()?;
            let folder = file.path.with_file_name(fields["directory"].as_str()?);
            Some((paths::real(folder.join(fields["file"].as_str()?)), raw.get()))
        };
        let texts = serde_json::from_str::<Vec<&RawValue>>(&file.text)?.into_iter().rev().filter_map(entry).collect();
        Ok(Self { file, texts })
    }

    /// The first whole `word` in an entry, which is a slice of the file's text.
    fn place(&self, entry: &str, word: &str) -> Option<Place> {
        let is_whole =
            |at: &usize| entry[..*at].ends_with([' ', '"']) && entry[at + word.len()..].starts_with([' ', '"']);
        let offset = entry.as_ptr().addr() - self.file.text.as_ptr().addr()
            + entry.match_indices(word).map(|(at, _)| at).find(is_whole)?;
        Some(self.file.place(offset..offset + word.len()))
    }

    fn compile(&self, step: &Step) -> Option<Compile> {
        let command = step.command().filter(|command| command.compiles_cuda())?;
        let sources: Vec<_> = step.sources().collect();
        let entry = self.texts.get(sources.first()?)?;
        let flags = command.words().iter().skip(1).map(|word| Flag::new(word, self.place(entry, word))).collect();
        let at = self.place(entry, "command").or_else(|| self.place(entry, "arguments"))?;
        let compile = Compile::by_nvcc(sources, flags, at, "add -g -G in the build that writes this file");
        Some(Compile { dialect: command.dialect, ..compile })
    }
}

#[cfg(test)]
mod tests {
    use crate::project::testing::{diagnosis, expect};

    #[test]
    fn the_entry_or_its_flag_is_pointed_at() {
        let cases = [
            (r#"[{"directory": ".", "file": "k.cu", "command": "nvcc -G -c k.cu"}]"#, "k.cu None"),
            (
                "[{\"directory\": \".\", \"file\": \"k.cu\",\n\"command\": \"nvcc -c k.cu\"}]",
                "k.cu NeverRequested compile_commands.json:2",
            ),
            (
                "[{\"directory\": \".\", \"file\": \"k.cu\", \"arguments\": [\"nvcc\", \"-Dé\",\n\"-lineinfo\", \"-c\", \"k.cu\"]}]",
                "k.cu LineinfoOnly compile_commands.json:2",
            ),
        ];
        expect(&cases, |text| diagnosis(&[(crate::project::recorded::COMPILE_COMMANDS, text)]));
    }
}
