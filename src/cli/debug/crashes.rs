//! The flags of `debug` for a program that crashes.

use std::{
    path::{Path, PathBuf},
    process,
    time::Duration,
};

use anyhow::{Context as _, Result, ensure};

use super::{Context, Status};
use crate::{
    base::{paths, workspace},
    build::Prepared,
    launch::{self, Checker, Debugger, Entry, Mode, Session, Watch},
    machine::tools,
    report::{self, debug::Debugged},
};

const HEADING: &str = "Crashes";
const OWN_STOPS: [&str; 4] = ["locations", "on_launch", "attach", "core"];

#[derive(clap::Args)]
#[group(id = "crashes")]
pub struct Flags {
    /// Run under compute-sanitizer, then stop at the line and thread that it blames
    #[arg(long, value_name = "TOOL", num_args = 0..=1, require_equals = true, default_missing_value = "memcheck")]
    #[arg(group = "timed", conflicts_with_all = OWN_STOPS, help_heading = HEADING)]
    pub sanitize: Option<Checker>,
    /// Run with no debugger, and keep a GPU core file if it crashes [default: in cubreak's own folder]
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true)]
    #[arg(group = "timed", conflicts_with_all = OWN_STOPS, help_heading = HEADING)]
    dump: Option<Option<PathBuf>>,
    /// Open a GPU core file. It needs no GPU
    #[arg(long, value_name = "FILE", conflicts_with_all = ["locations", "on_launch", "attach", "dry_run"])]
    #[arg(help_heading = HEADING)]
    pub core: Option<PathBuf>,
    /// Run the program a second time without asking, where that finds the thread of a crash or cures a failed launch
    #[arg(long, help_heading = HEADING)]
    pub rerun: bool,
    /// Never run the program a second time, even after --sanitize
    #[arg(long, conflicts_with = "rerun", help_heading = HEADING)]
    pub once: bool,
    /// Build the debug copy with at most this many registers a thread
    #[arg(long, value_name = "N", help_heading = HEADING)]
    pub max_registers: Option<u32>,
}

impl Flags {
    pub fn needs_debugger(&self) -> bool {
        self.dump.is_none()
    }

    /// What watches the first run in place of a debugger.
    pub fn watch(&self, timeout: Option<Duration>, dry_run: bool) -> Result<Option<Watch>> {
        let sanitizer = self.sanitize.map(|checker| anyhow::Ok((tools::compute_sanitizer()?, checker))).transpose()?;
        let core = self.dump.as_ref().map(|named| core_path(named.as_deref(), dry_run)).transpose()?;
        Ok((sanitizer.is_some() || core.is_some()).then_some(Watch { sanitizer, core, timeout }))
    }
}

fn core_path(named: Option<&Path>, dry_run: bool) -> Result<PathBuf> {
    let file = match named {
        Some(file) => paths::real(file),
        None => {
            let folder = workspace::Workspace::path_for(paths::current())?;
            if !dry_run {
                // It is then one that `clean` knows.
                workspace::Workspace::open(paths::current())?;
            }
            folder.join(format!("core-{}.nvcudmp", process::id()))
        }
    };
    let shown = paths::shown(&file);
    ensure!(!file.to_string_lossy().contains('%'), "the driver would expand the % in {shown}: give --dump=FILE");
    ensure!(!file.exists(), "{shown} exists already, and is left as it is: name a new file");
    ensure!(named.is_none() || file.parent().is_some_and(Path::is_dir), "the folder of {shown} does not exist");
    Ok(file)
}

pub fn open_core(file: &Path, debugger: Debugger, mode: &Mode, context: &Context) -> Result<Status> {
    let session = Session {
        entry: Entry::Core { file: paths::real(file) },
        program: file.into(),
        debugger,
        ..Session::default()
    };
    let outcome = launch::check_core(file).and_then(|()| launch::run(&session, mode));
    let outcome = outcome.with_context(|| format!("cannot open {}", paths::shown(file)))?;
    let mut prepared = Prepared::default();
    prepared.build.program = file.into();
    for miss in &outcome.misses {
        prepared.judgement.merge(context.rules.judge(miss)?);
    }
    report::print(&Debugged::launched(&prepared, &outcome), context.format)?;
    Ok(if outcome.misses.is_empty() { Status::Fine } else { Status::Faulty })
}
