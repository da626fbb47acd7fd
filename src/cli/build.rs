//! `cubreak build`, and the options that `debug` shares with it.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::{Context, Status};
use crate::{
    base::{
        arch::Arch,
        invocation::Invocation,
        level::DebugLevel,
        location::Location,
        paths,
        place::Place,
        threads::{Index, Threads},
    },
    build::{Architectures, Request, Selection, Settings},
    debugger::Processor,
    report::{self, build::Built},
    session,
};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  cubreak build -b src/kernels.cu:42\n  cubreak build --all --arch sm_90 build/app\n  \
                  cubreak build -b kernels/scale.cu:9 --example blur --features cuda\n  \
                  cubreak build -b scale.cu:9 --build-command 'make GPU=1' ./app"
)]
pub struct Args {
    /// The program to copy [default: the one in this project that holds the breakpoints]
    program: Option<PathBuf>,
    #[command(flatten)]
    stops: Stops,
    #[command(flatten)]
    options: Options,
}

pub const WHERE: &str = "Where to stop";

#[derive(clap::Args)]
#[command(next_help_heading = WHERE, group = clap::ArgGroup::new("stop").multiple(true))]
pub struct Stops {
    /// Where to stop: file:line, the name of a kernel or function, or file:function
    #[arg(short = 'b', long = "break", value_name = "LOCATION", group = "stop")]
    locations: Vec<Location>,
    /// Stop on the GPU only in this block: x, or x,y,z
    #[arg(long, value_name = "X[,Y,Z]", requires = "stop")]
    block: Option<Index>,
    /// Stop on the GPU only in this thread of a block: x, or x,y,z
    #[arg(long, value_name = "X[,Y,Z]", requires = "stop")]
    thread: Option<Index>,
    /// Have threads access memory one at a time on this line, so that a fault there stops the thread that made it
    #[arg(long, value_name = "FILE:LINE", value_parser = source_line)]
    fault_at: Option<Place>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "How to build")]
pub struct Options {
    /// Run the kernels on the CPU, with no GPU or driver
    #[arg(long)]
    pub cpu: bool,
    /// The GPU to build for [default: this machine's, else every one that the build names]
    #[arg(long, value_name = "sm_90")]
    arch: Option<Arch>,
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
    dry_run: bool,
    #[command(flatten)]
    cargo: CargoOptions,
}

#[derive(clap::Args)]
#[command(next_help_heading = "cargo")]
struct CargoOptions {
    /// The package that has the program
    #[arg(short, long, value_name = "NAME")]
    package: Option<String>,
    /// The binary target to use as the program
    #[arg(long, value_name = "NAME", group = "target")]
    bin: Option<String>,
    /// The example to use as the program
    #[arg(long, value_name = "NAME", group = "target")]
    example: Option<String>,
    /// Features to turn on, between commas or spaces
    #[arg(short = 'F', long)]
    features: Vec<String>,
    /// Turn on every feature
    #[arg(long)]
    all_features: bool,
    /// Leave the default features off
    #[arg(long)]
    no_default_features: bool,
    /// Build in the release profile, but for the code of the breakpoints
    #[arg(short, long, conflicts_with = "profile")]
    release: bool,
    /// Build in this profile, but for the code of the breakpoints
    #[arg(long, value_name = "NAME")]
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
    pub fn processor(&self) -> Processor {
        if self.cpu { Processor::Cpu } else { Processor::Gpu }
    }

    pub fn request(&self, stops: &Stops, program: Option<PathBuf>, invocation: &Invocation) -> Request {
        let level = match self.level {
            Level::Full => DebugLevel::Full,
            Level::Lines => DebugLevel::Lines,
        };
        let cargo = &self.cargo;
        Request {
            folder: invocation.folder.clone(),
            variables: invocation.variables.clone(),
            locations: stops.locations.clone(),
            plain_locations: Vec::new(),
            program,
            all: self.all,
            settings: Settings {
                gpu: self.arch,
                architectures: Architectures::needed(self.arch.is_none(), &invocation.variables),
                level,
                asserts: self.asserts,
                ..Settings::default()
            },
            threads: Threads { block: stops.block, thread: stops.thread },
            fault: stops.fault_at.clone(),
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
    let request = args.options.request(&args.stops, args.program.clone(), &context.invocation);
    let prepared = session::build(request, args.options.processor(), &context.rules)?;
    report::print(&Built::new(&prepared, args.options.dry_run), context.format)?;
    Ok(if prepared.is_ready { Status::Fine } else { Status::Faulty })
}
