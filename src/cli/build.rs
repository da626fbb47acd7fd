//! `cubreak build`, and the options that `debug` shares with it.

use std::path::PathBuf;

use anyhow::Result;

use super::{Context, Status};
use crate::{
    base::{arch::Arch, level::DebugLevel, location::Location},
    machine::gpu,
    rebuild::{self, Request, Settings},
    report::{self, build::Built},
};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  cubreak build -b solver/diffuse.cu:13\n  cubreak build --all --arch sm_90 build/app"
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
    /// Configure the project with this CMake cache entry, in cubreak's own folder
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    definitions: Vec<String>,
    /// Print what would be run, and build nothing
    #[arg(long)]
    pub dry_run: bool,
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
        Request {
            locations: self.locations.clone(),
            program,
            all: self.all,
            settings: Settings { gpu, level, asserts: self.asserts, register_cap: None },
            preset: self.preset.clone(),
            definitions: self.definitions.clone(),
            dry_run: self.dry_run,
        }
    }
}

pub fn run(args: &Args, context: &Context) -> Result<Status> {
    let gpu = args.options.arch.or_else(|| gpu::current().ok().map(|gpu| gpu.arch));
    let prepared = rebuild::prepare(&args.options.request(args.program.clone(), gpu), &context.rules)?;
    report::print(&Built::new(&prepared, args.options.dry_run), context.format)?;
    Ok(if prepared.is_ready { Status::Fine } else { Status::Faulty })
}
