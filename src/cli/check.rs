//! `cubreak check`: are these sources, build folders and artifacts debuggable?

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;

use super::{Context, Status};
use crate::{
    artifact::survey::is_artifact,
    base::{arch::Arch, files, level::DebugLevel, location::Location, paths, text},
    facts::binary::Expect,
    fix::{self, Rewrite},
    gate::{Baseline, Checked, Gate, Policy},
    machine::gpu,
    project::{
        cmake,
        query::{self, Settings, Survey},
        recorded::BuildFolder,
        systems::BuildSystem,
    },
    report::{
        self, Format,
        check::{CheckReport, Edit},
    },
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cubreak check                                    # this project's build files
  cubreak check setup.py                           # one of its build systems alone
  cubreak check --fix --for src/solver.cu          # -G for one file, in Debug
  cubreak check build/app -b solver.cu:42          # this line can be debugged
  cubreak check --expect optimized dist/           # no -G in a release
  cubreak check --expect lines --require-arch sm_80,sm_90 --format sarif solver.whl
  cubreak check build --write-baseline cubreak-baseline.json
  cubreak check solver.vcxproj --build-type Debug")]
pub struct Args {
    /// Source folders, build files, build folders, programs, libraries, wheels, conda packages, tarballs, or folders of those
    #[arg(default_value = ".")]
    pub paths: Vec<PathBuf>,
    /// Judge only this side of a folder that has both
    #[arg(long, value_enum, value_name = "WHAT")]
    only: Option<Side>,
    /// Judge the code that this GPU would load, such as sm_90 [default: all of it; for build files, this machine's]
    #[arg(long)]
    arch: Option<Arch>,
    #[command(flatten)]
    demands: DemandFlags,
    #[command(flatten)]
    project: ProjectFlags,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Side {
    BuildFiles,
    Binaries,
}

#[derive(clap::Args)]
#[command(next_help_heading = "What is required")]
struct DemandFlags {
    /// The debug level that device code must have [default: full]
    #[arg(long, value_enum, value_name = "LEVEL", ignore_case = true)]
    expect: Option<Expect>,
    /// Require machine code for these GPUs, such as sm_80,sm_90
    #[arg(long, value_name = "ARCH", value_delimiter = ',')]
    require_arch: Vec<Arch>,
    /// Require debug info for the host code too, in the binary or in the files that it names
    #[arg(long)]
    require_host_debug: bool,
    /// Require that this breakpoint stops: file:line, a function's name, or file:function
    #[arg(short = 'b', long = "break", value_name = "LOCATION")]
    breakpoints: Vec<Location>,
    /// Accept the findings that this file lists
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Accept every finding of this run, and list them in this file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["baseline", "fix", "diff"])]
    write_baseline: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Build files")]
struct ProjectFlags {
    /// Configure with this CMake preset
    #[arg(long, value_name = "NAME")]
    preset: Option<String>,
    /// Judge the build with this CMake cache entry, Make variable or MSBuild property
    #[arg(short = 'D', value_name = "NAME=VALUE", value_parser = definition)]
    definitions: Vec<(String, String)>,
    /// Judge this configuration instead of Debug, or with `--expect optimized` instead of Release
    #[arg(long, value_name = "NAME")]
    build_type: Option<String>,
    /// Let CMake configure the project in a sandbox, and read its trace. This runs the project's CMake code
    #[arg(long)]
    trace: bool,
    /// Make the smallest edit of the CMake files that gives Debug builds -g -G and leaves other configurations alone
    #[arg(long)]
    fix: bool,
    /// Judge and fix only this target or source file, and leave the flags of all others as they are
    #[arg(long = "for", value_name = "TARGET|FILE")]
    subjects: Vec<String>,
    /// Show what --fix would change, and change nothing
    #[arg(long)]
    diff: bool,
}

pub(super) fn definition(text: &str) -> Result<(String, String), String> {
    query::definition(text).ok_or("write it as -DNAME=VALUE".into())
}

impl DemandFlags {
    /// Each flag replaces its key under `[check]`, except that breakpoints add up.
    fn apply(&self, mut policy: Policy) -> Policy {
        let general = &mut policy.general;
        general.expect = self.expect.or(general.expect);
        general.host_debug = self.require_host_debug.then_some(true).or(general.host_debug);
        general.breakpoints.extend(self.breakpoints.iter().cloned());
        if !self.require_arch.is_empty() {
            general.architectures = Some(self.require_arch.clone());
        }
        policy.baseline = self.write_baseline.clone().or(self.baseline.clone()).or(policy.baseline);
        policy
    }
}

/// The folder or build file that a path names, made absolute. `None` for an artifact.
fn project_of(path: &Path) -> Result<Option<PathBuf>> {
    let absolute = paths::resolve(paths::current(), path);
    match absolute.parent().zip(absolute.file_name()) {
        _ if path.is_dir() => Ok(Some(paths::real(path))),
        _ if !path.is_file() => Ok(None),
        // A build file that is a link counts where the link is.
        Some((folder, name)) if BuildSystem::of(path).is_some() && !is_artifact(path) => {
            Ok(Some(paths::real(folder).join(name)))
        }
        _ if files::is_cuda(path) => {
            bail!("{} is a source file; name its project's folder, or what is built from it", path.display())
        }
        _ => Ok(None),
    }
}

fn folder_of(project: &Path) -> &Path {
    project.parent().filter(|_| !project.is_dir()).unwrap_or(project)
}

/// Plans edits for the sources that have findings, which leaves out those that the user has exempted.
fn plan_fix(path: &Path, settings: &Settings, survey: &Survey, context: &Context) -> Result<Vec<Rewrite>> {
    let mut faulty = HashSet::new();
    for unit in survey.units.iter().filter(|unit| unit.expected == Expect::Full && unit.system.is_cmake()) {
        let judgement = context.rules.judge(unit)?;
        if !judgement.findings.is_empty() && (unit.level == Some(DebugLevel::Full) || judgement.has_errors()) {
            faulty.insert((paths::real(&unit.file), &unit.target));
        }
    }
    // A part of a project, such as `flags.cmake`, is fixed with the rest of it.
    let is_project = |folder: &&Path| path.is_dir() || BuildFolder::is_at(folder) || folder.join(cmake::FILE).is_file();
    let folder = folder_of(path).ancestors().find(is_project).filter(|_| !faulty.is_empty());
    let Some(folder) = folder else { return Ok(Vec::new()) };
    fix::plan(folder, settings, &|compile| faulty.contains(&(paths::real(&compile.source), &compile.target)))
}

/// Gives the gate one folder or build file, after the edits that were asked for, which it returns.
fn add_project(gate: &mut Gate, path: &Path, args: &Args, context: &Context) -> Result<Vec<Edit>> {
    let ProjectFlags { preset, definitions, build_type, trace, fix, diff, subjects } = &args.project;
    let settings = Settings {
        preset: preset.clone(),
        definitions: definitions.clone(),
        configuration: build_type.clone(),
        gpu: args.arch.or_else(|| Some(gpu::current().ok()?.arch)),
        trace: *trace,
        ..Settings::default()
    };
    let (is_editing, mut rewrites) = (*fix || *diff, Vec::new());
    let read = || gate.read_project(path, &settings)?.limited_to(subjects);
    let mut project = read();
    // The fault of a lone source folder leaves nothing to report. Other paths, and what is built, can still be judged.
    if args.paths.len() == 1 && !BuildFolder::is_at(folder_of(path)) {
        project = Ok(project?);
    }
    if let Some(survey) = project.as_ref().ok().filter(|_| is_editing) {
        rewrites = plan_fix(path, &settings, survey, context)?;
        if !diff && !rewrites.is_empty() {
            rewrites.iter().try_for_each(Rewrite::write)?;
            project = read();
        }
    }
    // What was built before an edit cannot show it.
    let has_products = !is_editing && subjects.is_empty() && args.only != Some(Side::BuildFiles);
    let is_for_windows = path.is_file() && BuildSystem::of(path) == Some(BuildSystem::Msbuild);
    gate.add_project(path, project, Some(folder_of(path)).filter(|_| has_products && !is_for_windows))?;
    Ok(rewrites.iter().map(|rewrite| Edit::new(&rewrite.file, rewrite.diff(), !diff)).collect())
}

pub fn run(args: &Args, context: &Context) -> Result<Status> {
    let (mut projects, mut artifacts) = (Vec::new(), Vec::new());
    for path in &args.paths {
        match project_of(path)? {
            Some(project) if args.only == Some(Side::Binaries) => artifacts.push(folder_of(&project).into()),
            Some(project) => projects.push(project),
            None => artifacts.push(path.clone()),
        }
    }
    ensure!(
        args.project.subjects.is_empty() || !projects.is_empty(),
        "--for picks from build files; name the project's folder"
    );
    let policy = args.demands.apply(context.config.gate_policy()?);
    if args.project.fix || args.project.diff {
        ensure!(!projects.is_empty(), "--fix and --diff edit build files; name the project's folder");
        let asks_for_full = policy.general.expect.unwrap_or_default() == Expect::Full;
        ensure!(asks_for_full, "--fix and --diff add -G, so they go with `--expect full`");
    }
    let is_recording = args.demands.write_baseline.is_some();
    let baseline = policy.baseline.as_ref().filter(|_| is_recording || !context.rules.shows_everything());
    let baseline = baseline.map(|file| Baseline::open(file, is_recording)).transpose()?;

    let (mut gate, mut edits) =
        (Gate::new(&context.invocation.folder, &context.rules, &policy, baseline, args.arch), Vec::new());
    if !artifacts.is_empty() {
        gate.add_artifacts(&artifacts)?;
    }
    for project in &projects {
        edits.extend(add_project(&mut gate, project, args, context)?);
    }
    if !args.demands.breakpoints.is_empty() {
        gate.find_programs(&Vec::from_iter(projects.iter().map(|project| folder_of(project).into())));
    }
    let report = CheckReport { checked: gate.finish(&projects)?, edits };
    report::print(&report, context.format)?;
    let (checked, status) = (&report.checked, status(&report.checked));
    let errors = match context.format {
        // These are meant for a program, and are often sent to a file.
        Format::Json | Format::Sarif | Format::Junit if status == Status::Unable => &checked.gaps[..],
        Format::Human => &checked.unreadable,
        _ => &[],
    };
    errors.iter().for_each(|gap| eprintln!("error: {}", text::printable(&gap.to_string())));
    Ok(status)
}

fn status(checked: &Checked) -> Status {
    match (checked.judgement.has_errors(), checked.is_complete()) {
        (true, _) if checked.unreadable.is_empty() => Status::Faulty,
        (false, true) => Status::Fine,
        _ => Status::Unable,
    }
}
