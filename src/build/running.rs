//! A process that is running already. No copy can take its place, so it is judged as it is.

use std::{collections::BTreeSet, fs, path::PathBuf};

use anyhow::{Context, Result};

use super::{Prepared, Request, prepared::assess, request::DebugBuild, sites};
use crate::{
    base::{paths, progress, text},
    project::model::Project,
    rules::RuleSet,
    verdict::Program,
};

/// What the kernel puts after the path of a mapped file that has been removed or replaced.
const GONE: &str = " (deleted)";

pub fn prepare_running(pid: u32, request: &Request, rules: &RuleSet) -> Result<Prepared> {
    let unreadable = || format!("cannot look at process {pid}: it must be running, on this machine, as you");
    let path = fs::read_link(format!("/proc/{pid}/exe")).with_context(unreadable)?;
    let maps = fs::read(format!("/proc/{pid}/maps")).with_context(unreadable)?;
    let maps = String::from_utf8_lossy(&maps);
    let (gone, mapped): (BTreeSet<_>, BTreeSet<_>) = code_files(&maps).partition(|file| file.ends_with(GONE));
    for file in gone.iter().filter_map(|file| file.strip_suffix(GONE)).filter(|file| fs::exists(file).unwrap_or(false))
    {
        progress::say(&format!(
            "{} was replaced after the process loaded it, and cannot be debugged there.",
            text::one_line(file)
        ));
    }
    let libraries: Vec<_> =
        mapped.into_iter().map(PathBuf::from).filter(|file| *file != path && file.is_file()).collect();

    let project = Project::of(&request.folder, None);
    let program = Program::running(&path, &libraries, &project)?;
    let mut prepared = Prepared::default();
    let mut assessments = assess(&program, request)?;
    prepared.describe(&program, &mut assessments, request, rules)?;
    let mut request = request.clone();
    request.instrumentation = sites::wanted(&prepared.breakpoints, &request);
    prepared.hunt = request.instrumentation.hunt.clone();
    prepared.sites = sites::present(prepared.artifacts.iter(), &request)?;
    Ok(Prepared { build: DebugBuild { program: paths::real(path), ..DebugBuild::default() }, ..prepared })
}

/// The files that `/proc/PID/maps` shows as executable.
fn code_files(maps: &str) -> impl Iterator<Item = &str> {
    let is_code = |line: &&str| line.split_whitespace().nth(1).is_some_and(|rights| rights.contains('x'));
    maps.lines().filter(is_code).filter_map(|line| Some(&line[line.find('/')?..]))
}
