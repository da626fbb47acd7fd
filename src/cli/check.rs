//! `cubreak check`: are these source folders and build folders debuggable?

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};

use super::{Context, Status};
use crate::{
    base::{arch::Arch, paths},
    project::blame::{self, Settings},
    report::{self, check::CheckReport},
};

#[derive(clap::Args)]
pub struct Args {
    /// Source folders, whose Debug configuration is judged, or build folders, which are judged as configured
    #[arg(default_value = ".")]
    paths: Vec<PathBuf>,
    /// Configure with this CMake preset
    #[arg(long, value_name = "NAME")]
    preset: Option<String>,
    /// Configure with this CMake cache entry
    #[arg(short = 'D', value_name = "NAME=VALUE", value_parser = definition)]
    definitions: Vec<(String, String)>,
    /// Judge this CMake configuration instead of Debug
    #[arg(long, value_name = "NAME")]
    build_type: Option<String>,
    /// Also require code that runs on this GPU, such as sm_90
    #[arg(long)]
    arch: Option<Arch>,
    /// Let CMake configure a copy of the project, and read its trace. This runs the project's CMake code
    #[arg(long)]
    trace: bool,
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

pub fn run(args: &Args, context: &Context) -> Result<Status> {
    let folders = args.paths.iter().map(|path| folder_of(path)).collect::<Result<Vec<_>>>()?;
    let settings = Settings {
        preset: args.preset.clone(),
        definitions: args.definitions.clone(),
        configuration: args.build_type.clone(),
        gpu: args.arch,
        trace: args.trace,
    };
    let mut report = CheckReport::default();
    for folder in &folders {
        report.add_project(folder, blame::project(folder, &settings)?, &context.rules)?;
    }
    report.judgement.merge(context.rules.judge_exemptions(&folders)?);
    report::print(&report, context.format)?;
    Ok(match (report.judgement.has_errors(), report.is_complete()) {
        (true, _) => Status::Faulty,
        (false, true) => Status::Fine,
        (false, false) => Status::Unable,
    })
}
