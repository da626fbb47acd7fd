//! The report of `build`.

use std::path::PathBuf;

use serde::Serialize;

use super::{Report, human};
use crate::{
    artifact::loader::Environment,
    base::{paths, text},
    build::Prepared,
    rules::Judgement,
};

#[derive(Serialize)]
pub struct Built<'a> {
    program: &'a PathBuf,
    env: &'a Environment,
    /// What goes before the user's own arguments, and the folder to launch in, for a test.
    arguments: &'a [String],
    folder: &'a Option<PathBuf>,
    artifacts: &'a [PathBuf],
    /// The sources that were given debug info.
    rebuilt: &'a [PathBuf],
    /// What was run or, in a dry run, would be.
    commands: &'a [String],
    #[serde(flatten)]
    judgement: &'a Judgement,
    #[serde(skip)]
    prepared: &'a Prepared,
    #[serde(skip)]
    dry_run: bool,
}

impl<'a> Built<'a> {
    pub fn new(prepared: &'a Prepared, dry_run: bool) -> Self {
        let (build, artifacts, judgement) = (&prepared.build, &prepared.artifacts, &prepared.judgement);
        let (program, env, rebuilt, commands) = (&build.program, &build.environment, &build.sources, &build.commands);
        let (arguments, folder) = (&build.arguments, &build.folder);
        Self { program, env, arguments, folder, artifacts, rebuilt, commands, judgement, prepared, dry_run }
    }
}

impl Report for Built<'_> {
    fn human(&self) -> String {
        let (build, mut shown) = (&self.prepared.build, String::new());
        if self.dry_run && !build.replaced.is_empty() {
            shown.extend(self.commands.iter().map(|command| format!("{command}\n")));
        } else {
            let program = if build.replaced.is_empty() { paths::shown(self.program) } else { "the debug copy".into() };
            for (facts, _) in &self.prepared.breakpoints {
                shown += &format!("{} {} in {program}\n", facts.location, facts.verdict.outcome());
            }
            let settings = self.env.0.iter().map(|(name, value)| format!("{name}={} ", text::quoted(value)));
            shown += &match (build.replaced.is_empty() && !build.facts.compiled_on_import, self.prepared.is_ready) {
                (true, true) => "Nothing needs rebuilding.\n".into(),
                (true, false) => "No rebuild can help.\n".into(),
                (false, _) => {
                    let folder = self.folder.iter().map(|folder| format!("cd {} && ", text::quoted_path(folder)));
                    let words = [self.program.to_string_lossy().into()].into_iter().chain(self.arguments.to_vec());
                    format!("{}{}\n", folder.chain(settings).collect::<String>(), text::command_line(words))
                }
            };
        }
        text::printable(&shown) + &human::judgement(self.judgement)
    }

    fn judgement(&self) -> &Judgement {
        self.judgement
    }
}
