//! `cubreak why`.

use std::path::PathBuf;

use anyhow::Result;

use super::{Context, Status};
use crate::{
    base::{arch::Arch, invocation::Invocation, location::Location},
    build::Request,
    facts::breakpoint::Verdict,
    machine::gpu,
    report::{self, why::Answer},
    session,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cubreak why src/kernels.cu:42\n  cubreak why --arch sm_90 my_kernel build/app")]
pub struct Args {
    /// file:line, the name of a kernel or function, or file:function
    location: Location,
    /// The executable, library or Python script to judge [default: the one in this project that holds the location]
    program: Option<PathBuf>,
    /// The GPU to judge for [default: each visible one, else every one that the program is built for]
    #[arg(long, value_name = "sm_90")]
    arch: Option<Arch>,
}

pub fn run(args: &Args, context: &Context) -> Result<Status> {
    let gpus = args.arch.map_or_else(gpu::visible_archs, |gpu| vec![gpu]);
    let Invocation { folder, variables, .. } = context.invocation.clone();
    let request = Request { folder, variables, program: args.program.clone(), ..Request::default() };
    let (facts, explanation) = session::why(&args.location, request, &gpus, &context.rules)?;
    report::print(&Answer::new(&facts, explanation), context.format)?;
    Ok(if facts.verdict == Verdict::Stops { Status::Fine } else { Status::Faulty })
}
