//! `cubreak inspect`.

use std::path::PathBuf;

use anyhow::Result;

use super::{Context, Status};
use crate::{
    artifact::{Artifact, Inventory},
    base::arch::Arch,
    report::{self, inspect::Inspection},
    rules::Judgement,
};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  cubreak inspect build/app\n  cubreak inspect --arch sm_90 --functions libsolver.a"
)]
pub struct Args {
    /// An executable, shared library, object, static archive, fatbin, cubin or PTX file
    file: PathBuf,
    /// Show only the images that this GPU would load
    #[arg(long, value_name = "sm_90")]
    arch: Option<Arch>,
    /// Show device functions as well as kernels
    #[arg(long)]
    functions: bool,
}

pub fn run(args: &Args, context: &Context) -> Result<Status> {
    let inventory = Inventory::take(&Artifact::open(&args.file)?, args.arch)?;
    let inspection =
        Inspection { inventory, judgement: Judgement::default(), show_functions: args.functions, gpu: args.arch };
    report::print(&inspection, context.format)?;
    Ok(Status::Fine)
}
