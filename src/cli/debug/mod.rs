//! `cubreak debug`.

mod again;
mod cluster;
mod crashes;
mod editor;
mod jit;
mod rounds;
mod values;

use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use clap::ArgGroup;

use super::{Context, Status, build::Options};
use crate::{
    launch::{Debugger, Mode},
    machine::{gpu::NoGpu, tools},
    verdict,
};

#[derive(clap::Args)]
#[command(group(ArgGroup::new("timed").multiple(true)))]
#[command(
    after_help = "Examples:\n  cubreak debug -b src/kernels.cu:42\n  cubreak debug -b my_kernel -- build/app --steps 3\n  \
                  cubreak debug -b src/kernels.cu:42 --block 30000 --thread 5\n  \
                  cubreak debug --batch -b src/kernels.cu:42 --print i --print 'data[i]'\n  \
                  cubreak debug -- build/app\n  cubreak debug --sanitize -- build/app\n  \
                  cubreak debug -b src/kernels.cu:42 --slurm '--gres=gpu:1' --launcher 'mpirun -n 4' --rank 2\n  \
                  cubreak debug -b src/kernels.cu:42 --remote gpu-box"
)]
pub struct Args {
    #[command(flatten)]
    options: Options,
    /// Stop only where this expression is true
    #[arg(long = "if", value_name = "EXPR", requires = "locations", allow_hyphen_values = true)]
    condition: Option<String>,
    /// Stop at the entry of every kernel
    #[arg(long)]
    on_launch: bool,
    /// Debug a process that is running already, and leave it running
    #[arg(long, value_name = "PID", conflicts_with_all = ["command", "fault_at", "jit"])]
    attach: Option<u32>,
    /// Leave kernel launches asynchronous, for kernels that wait for each other or for the host
    #[arg(long)]
    no_blocking: bool,
    #[command(flatten)]
    values: values::Flags,
    #[command(flatten)]
    crashes: crashes::Flags,
    #[command(flatten)]
    editor: editor::EditorOptions,
    #[command(flatten)]
    site: cluster::SiteOptions,
    #[command(flatten)]
    capture: jit::Flags,
    /// The program and its arguments [default: the one in this project that holds the breakpoints]
    #[arg(value_name = "PROGRAM", trailing_var_arg = true)]
    command: Vec<String>,
}

pub fn run(args: &Args, context: &Context) -> Result<Status> {
    let dry_run = args.options.dry_run;
    let examine = || tools::cuda_gdb(tools::nvcc().ok().as_deref()).and_then(|path| Debugger::examine(&path));
    if let Some(file) = &args.crashes.core {
        return crashes::open_core(file, require(None, examine())?, &args.values.mode(), context);
    }
    let mode = args.crashes.watch(args.values.timeout(), dry_run)?.map_or(args.values.mode(), Mode::Unattended);
    let mut site = args.site.site(&mode, dry_run)?;
    // Each takes some tenths of a second.
    let (gpu, debugger) = rayon::join(|| site.gpu(dry_run), examine);
    let gpu = gpu?;
    let arch = args.options.arch.or(gpu.iter().flatten().next().map(|gpu| gpu.arch));
    let mut request = args.options.request(args.command.first().map(PathBuf::from), arch);
    request.settings.register_cap = args.crashes.max_registers;
    request.all |= args.on_launch;
    let capture = match args.attach {
        Some(_) => jit::Capture::default(),
        None => jit::Capture::take_from(&mut request, &args.capture, &site)?,
    };

    let may_lack_gpu = dry_run || args.attach.is_some() || args.capture.jit || args.editor.is_asked();
    let is_for_gpu =
        || args.on_launch || capture.is_on() || !verdict::all_on_host(&request.locations, request.program.as_deref());
    let no_gpu =
        gpu.and_then(Result::err).filter(|why| !matches!(why, NoGpu::Mixed(_)) && !may_lack_gpu && is_for_gpu());
    let debugger = if dry_run || !args.crashes.needs_debugger() { Ok(debugger.unwrap_or_default()) } else { debugger };
    let debugger = require(no_gpu, debugger)?;
    rounds::Rounds { args, context, site, capture, debugger, request, mode, earlier: Default::default() }.run()
}

/// Says everything that is missing at once, before any time goes into a build.
fn require(no_gpu: Option<NoGpu>, debugger: Result<Debugger>) -> Result<Debugger> {
    const ELSEWHERE: &str = "`cubreak why` and `cubreak build --arch sm_90` work without";
    match (no_gpu, debugger) {
        (None, Ok(debugger)) => Ok(debugger),
        (Some(why), Ok(_)) => bail!("there is no GPU to stop on: {why}\n{ELSEWHERE} one"),
        (None, Err(error)) => Err(error).context("there is no cuda-gdb to run"),
        (Some(why), Err(error)) => {
            bail!("there is no GPU to stop on: {why}\nand no cuda-gdb to run: {error:#}\n{ELSEWHERE} both")
        }
    }
}
