//! `cubreak build`, and the options that `debug` shares with it.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::{Context, Status};
use crate::{
    base::{
        arch::Arch,
        level::DebugLevel,
        location::Location,
        paths,
        place::Place,
        threads::{Index, Threads},
    },
    build::{self, Architectures, Request, Selection, Settings},
    jit,
    machine::gpu,
    project::model::Project,
    report::{self, build::Built},
};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  cubreak build -b src/kernels.cu:42\n  cubreak build --all --arch sm_90 build/app\n  \
                  cubreak build -b kernels/scale.cu:9 --example blur --features cuda\n  \
                  cubreak build -b scale.cu:9 --build-command 'make GPU=1' ./app"
)]
pub struct Args {
    #[command(flatten)]
    options: Options,
    /// The program to copy [default: the one in this project that holds the breakpoints]
    program: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Options {
    /// Where to stop: file:line, the name of a kernel or function, or file:function
    #[arg(short = 'b', long = "break", value_name = "LOCATION")]
    locations: Vec<Location>,
    /// Stop on the GPU only in this block: x, or x,y,z
    #[arg(long, value_name = "X[,Y,Z]", requires = "locations")]
    block: Option<Index>,
    /// Stop on the GPU only in this thread of a block: x, or x,y,z
    #[arg(long, value_name = "X[,Y,Z]", requires = "locations")]
    thread: Option<Index>,
    /// Have threads take turns to access memory on this line, so that a fault there stops the thread that made it
    #[arg(long, value_name = "FILE:LINE", value_parser = source_line)]
    fault_at: Option<Place>,
    /// The GPU to build for [default: this machine's, else every one that the build names]
    #[arg(long, value_name = "sm_90")]
    pub arch: Option<Arch>,
    /// Give debug info to every file, not only to those of the breakpoints
    #[arg(long)]
    all: bool,
    /// Remove NDEBUG from every file, so that asserts fire
    #[arg(long)]
    asserts: bool,
    /// How much device debug info to ask for
    #[arg(long, value_enum, default_value_t)]
    level: Level,
    /// Configure the project with this CMake preset, in cubreak's own folder
    #[arg(long, value_name = "NAME")]
    preset: Option<String>,
    /// Build with this CMake cache entry, Meson option, Make variable or macro, in cubreak's own folder
    #[arg(short = 'D', value_name = "NAME=VALUE", value_parser = definition)]
    definitions: Vec<String>,
    /// Build with this line of shell, in a sandbox
    #[arg(long, value_name = "CMD")]
    build_command: Option<String>,
    /// The CTest test, or cargo's test target, to use as the program
    #[arg(long, value_name = "NAME", group = "target")]
    test: Option<String>,
    /// Print what would be run, and build nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    cargo: CargoOptions,
}

#[derive(clap::Args)]
struct CargoOptions {
    /// The package that has the program
    #[arg(short, long, value_name = "NAME", help_heading = "cargo")]
    package: Option<String>,
    /// The binary target to use as the program
    #[arg(long, value_name = "NAME", group = "target", help_heading = "cargo")]
    bin: Option<String>,
    /// The example to use as the program
    #[arg(long, value_name = "NAME", group = "target", help_heading = "cargo")]
    example: Option<String>,
    /// Features to turn on, between commas or spaces
    #[arg(short = 'F', long, help_heading = "cargo")]
    features: Vec<String>,
    /// Turn on every feature
    #[arg(long, help_heading = "cargo")]
    all_features: bool,
    /// Leave the default features off
    #[arg(long, help_heading = "cargo")]
    no_default_features: bool,
    /// Build in the release profile, but for the code of the breakpoints
    #[arg(short, long, conflicts_with = "profile", help_heading = "cargo")]
    release: bool,
    /// Build in this profile, but for the code of the breakpoints
    #[arg(long, value_name = "NAME", help_heading = "cargo")]
    profile: Option<String>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Level {
    /// Lines and variables (-G)
    #[default]
    Full,
    /// Lines only, with the code still optimised (-lineinfo)
    Lines,
}

impl Options {
    pub fn request(&self, program: Option<PathBuf>, gpu: Option<Arch>) -> Request {
        let level = match self.level {
            Level::Full => DebugLevel::Full,
            Level::Lines => DebugLevel::Lines,
        };
        let cargo = &self.cargo;
        Request {
            locations: self.locations.clone(),
            program,
            all: self.all,
            settings: Settings {
                gpu,
                architectures: Architectures::needed(self.arch.is_none()),
                level,
                asserts: self.asserts,
                ..Settings::default()
            },
            threads: Threads { block: self.block, thread: self.thread },
            fault: self.fault_at.clone(),
            instrumentation: Default::default(),
            preset: self.preset.clone(),
            definitions: self.definitions.clone(),
            selection: Selection {
                package: cargo.package.clone(),
                bin: cargo.bin.clone(),
                example: cargo.example.clone(),
                test: self.test.clone(),
                profile: cargo.profile.clone().or(cargo.release.then(|| "release".into())),
                features: cargo.features.clone(),
                all_features: cargo.all_features,
                no_default_features: cargo.no_default_features,
            },
            build_command: self.build_command.clone(),
            dry_run: self.dry_run,
        }
    }
}

/// Kept as it was typed. Make would take one with no value for a goal.
fn definition(text: &str) -> Result<String, String> {
    super::check::definition(text).map(|_| text.into())
}

fn source_line(text: &str) -> Result<Place> {
    let Location::Line { file, line } = text.parse().map_err(anyhow::Error::msg)? else { bail!("expected FILE:LINE") };
    ensure!(file.is_file(), "there is no file {} here: give its path", file.display());
    Ok(Place::line(paths::real(file), line))
}

pub fn run(args: &Args, context: &Context) -> Result<Status> {
    let project = Project::of(args.program.as_deref());
    if let Some(location) = args.options.locations.iter().find(|location| jit::is_run_time_line(location, &project)) {
        bail!("{location} is compiled as the program runs, so there is nothing to build; `cubreak debug` stops there");
    }
    let gpu = args.options.arch.or_else(|| gpu::current().ok().map(|gpu| gpu.arch));
    let prepared = build::prepare(&args.options.request(args.program.clone(), gpu), &context.rules)?;
    report::print(&Built::new(&prepared, args.options.dry_run), context.format)?;
    Ok(if prepared.is_ready { Status::Fine } else { Status::Faulty })
}
