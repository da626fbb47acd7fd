//! `cubreak check`: are these source folders and build folders debuggable?

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::{Context as _, Result, bail};

use super::{Context, Status};
use crate::{
    base::{arch::Arch, level::DebugLevel, paths},
    fix::{self, Rewrite},
    machine::gpu,
    project::blame::{self, Settings, Survey},
    report::{self, check::CheckReport},
};

#[derive(clap::Args)]
pub struct Args {
    /// Source folders, whose Debug configuration is judged, or build folders, which are judged as configured
    #[arg(default_value = ".")]
    pub paths: Vec<PathBuf>,
    /// Configure with this CMake preset
    #[arg(long, value_name = "NAME")]
    preset: Option<String>,
    /// Configure with this CMake cache entry
    #[arg(short = 'D', value_name = "NAME=VALUE", value_parser = definition)]
    definitions: Vec<(String, String)>,
    /// Judge this CMake configuration instead of Debug
    #[arg(long, value_name = "NAME")]
    build_type: Option<String>,
    /// Require code that runs on this GPU, such as sm_90 [default: this machine's, if it has one]
    #[arg(long)]
    arch: Option<Arch>,
    /// Let CMake configure a copy of the project, and read its trace. This runs the project's CMake code
    #[arg(long)]
    trace: bool,
    /// Make the smallest edit of the CMake files that gives Debug builds -g -G and leaves other configurations alone
    #[arg(long)]
    fix: bool,
    /// Show what --fix would change, and change nothing
    #[arg(long)]
    diff: bool,
}

/// Reads `NAME=VALUE` or `NAME:TYPE=VALUE`.
fn definition(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write it as -DNAME=VALUE")?;
    Ok((name.split(':').next().unwrap_or(name).into(), value.into()))
}

/// The folder that a path names: itself, or the one that a build file is in.
fn folder_of(path: &Path) -> Result<PathBuf> {
    const BUILD_FILES: [&str; 8] = [
        "CMakeLists.txt",
        "CMakeCache.txt",
        "CMakePresets.json",
        "Cargo.toml",
        "Makefile",
        "meson.build",
        "setup.py",
        "compile_commands.json",
    ];
    let data = path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
    match paths::resolve(paths::current(), path).parent() {
        _ if data.is_dir() => Ok(paths::real(path)),
        Some(folder) if BUILD_FILES.contains(&paths::name(path).as_str()) => Ok(paths::real(folder)),
        _ => bail!("{} is neither a folder nor a project's main build file", path.display()),
    }
}

/// Plans edits for the sources that have findings, which leaves out those that the user has exempted.
fn plan_fix(folder: &Path, settings: &Settings, survey: &Survey, context: &Context) -> Result<Vec<Rewrite>> {
    let mut faulty = HashSet::new();
    for unit in &survey.units {
        let judgement = context.rules.judge(unit)?;
        if !judgement.findings.is_empty() && (unit.level == Some(DebugLevel::Full) || judgement.has_errors()) {
            faulty.insert((paths::real(&unit.file), &unit.target));
        }
    }
    fix::plan(folder, settings, &|compile| faulty.contains(&(paths::real(&compile.source), &compile.target)))
}

pub fn run(args: &Args, context: &Context) -> Result<Status> {
    let folders = args.paths.iter().map(|path| folder_of(path)).collect::<Result<Vec<_>>>()?;
    let settings = Settings {
        preset: args.preset.clone(),
        definitions: args.definitions.clone(),
        configuration: args.build_type.clone(),
        gpu: args.arch.or_else(|| Some(gpu::current().ok()?.arch)),
        trace: args.trace,
    };
    let mut report = CheckReport::default();
    for folder in &folders {
        let mut survey = blame::project(folder, &settings)?;
        if args.fix || args.diff {
            let rewrites = plan_fix(folder, &settings, &survey, context)?;
            if !args.diff && !rewrites.is_empty() {
                rewrites.iter().try_for_each(Rewrite::write)?;
                survey = blame::project(folder, &settings)?;
            }
            rewrites.iter().for_each(|rewrite| report.add_edit(&rewrite.file, rewrite.diff(), !args.diff));
        }
        report.add_project(folder, survey, &context.rules)?;
    }
    report.judgement.merge(context.rules.judge_exemptions(&folders)?);
    report::print(&report, context.format)?;
    Ok(match (report.judgement.has_errors(), report.is_complete()) {
        (true, _) => Status::Faulty,
        (false, true) => Status::Fine,
        (false, false) => Status::Unable,
    })
}
