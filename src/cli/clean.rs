//! `cubreak clean`.

use anyhow::Result;

use super::{Context, Status};
use crate::{
    base::workspace,
    report::{self, clean::Cleaned},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cubreak clean --dry-run\n  cubreak clean")]
pub struct Args {
    /// Show what cubreak keeps, and delete nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: &Args, context: &Context) -> Result<Status> {
    let mut kept = workspace::all()?;
    if !args.dry_run {
        kept.iter_mut().try_for_each(workspace::Kept::delete)?;
    }
    report::print(&Cleaned::new(workspace::home()?, kept), context.format)?;
    Ok(Status::Fine)
}
