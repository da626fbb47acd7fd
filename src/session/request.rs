//! What was asked of `debug`.

use std::{
    fs,
    path::{Path, PathBuf},
    process,
    time::Duration,
};

use anyhow::{Result, ensure};

use crate::{
    backend::{Backend, support::Feature},
    base::{level::DebugLevel, paths, text, workspace::Workspace},
    build,
    debugger::{Checker, Entry, Mode, Processor, Readings, Watch},
    jit,
    transport::Destination,
};

/// It is never changed after parsing. What a run teaches goes into an `Attempt`.
pub struct DebugRequest {
    /// cubreak's own command line.
    pub words: Vec<String>,
    pub processor: Processor,
    /// The program, the locations and how to build for them.
    pub build: build::Request,
    /// The program's own.
    pub arguments: Vec<String>,
    pub entry: Entry,
    /// The CSV file that the values go to, in a run with no stop.
    pub record: Option<PathBuf>,
    pub on_launch: bool,
    pub blocking: bool,
    pub readings: Readings,
    /// How often a batch stops at each breakpoint. `None` if the user is to get the prompt.
    pub hits: Option<usize>,
    pub timeout: Option<Duration>,
    pub sanitize: Option<Checker>,
    /// Whether to keep a GPU core file, and under which name.
    pub dump: Option<Option<PathBuf>>,
    pub reruns: Reruns,
    pub capture: jit::Options,
    pub destination: Destination,
    pub rank: Option<u32>,
    pub is_for_editor: bool,
}

/// Whether the program may be run a second time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reruns {
    Ask,
    Always,
    Never,
}

impl DebugRequest {
    pub(super) fn features(&self) -> Vec<Feature> {
        let hunt = &self.build.instrumentation.hunt;
        let all = [
            (Feature::NthLaunch, hunt.nth_launch.is_some()),
            (Feature::Nan, hunt.nan.is_some()),
            (Feature::Record, self.record.is_some()),
            (Feature::LinesOnly, self.build.settings.level == DebugLevel::Lines),
            (Feature::NoBlocking, !self.blocking),
            (Feature::Batch, self.hits.is_some()),
            (Feature::Readings, self.readings != Readings::default()),
            (Feature::Timeout, self.timeout.is_some()),
            (Feature::Sanitize, self.sanitize.is_some()),
            (Feature::Dump, self.dump.is_some()),
            (Feature::Attach, matches!(self.entry, Entry::Attach { .. })),
            (Feature::Core, matches!(self.entry, Entry::Core { .. })),
            (Feature::RunTimeKernels, self.capture.is_forced),
            (Feature::Rank, self.rank.is_some()),
            (Feature::Job, self.destination.is_job()),
            (Feature::Ssh, self.destination.host.is_some()),
            (Feature::Editor, self.is_for_editor),
            (Feature::OnLaunch, self.on_launch),
            (Feature::Cpu, self.processor == Processor::Cpu),
        ];
        all.into_iter().filter_map(|(feature, is_asked)| is_asked.then_some(feature)).collect()
    }

    pub(super) fn debugger_mode(&self) -> Mode {
        self.hits.map_or(Mode::Interactive, |hits| Mode::Batch { hits })
    }

    pub(super) fn first_mode(&self, backend: &dyn Backend) -> Result<Mode> {
        if self.record.is_some() {
            return Ok(Mode::Unattended(Watch::default()));
        }
        let core = self.dump.as_ref().map(|named| self.core_path(named.as_deref())).transpose()?;
        Ok(backend.watch(self.sanitize, core.as_deref())?.map_or(self.debugger_mode(), Mode::Unattended))
    }

    fn core_path(&self, named: Option<&Path>) -> Result<PathBuf> {
        let file = match named {
            Some(file) => paths::real(file),
            None => {
                if !self.build.dry_run {
                    // It is then one that `clean` knows.
                    Workspace::open(&self.build.folder)?;
                }
                Workspace::path_for(&self.build.folder)?.join(format!("core-{}.nvcudmp", process::id()))
            }
        };
        let shown = paths::shown(&file);
        ensure!(!file.to_string_lossy().contains('%'), "the driver would expand the % in {shown}: give --dump=FILE");
        ensure!(fs::symlink_metadata(&file).is_err(), "{shown} exists already, and is left as it is: name a new file");
        ensure!(named.is_none() || file.parent().is_some_and(Path::is_dir), "the folder of {shown} does not exist");
        Ok(file)
    }

    /// cubreak's command line, with one more option.
    pub(super) fn command_with(&self, option: &str) -> String {
        let mut words = self.words.clone();
        words.insert(words.iter().position(|word| word == "debug").map_or(words.len(), |at| at + 1), option.into());
        text::command_line(words)
    }
}
