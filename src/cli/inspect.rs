//! `cubreak inspect`.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use super::{Context, Status};
use crate::{
    artifact::{Artifact, FunctionEntry, Inventory, loader::Environment},
    base::{arch::Arch, files, level::DebugLevel, text},
    gate::{self, PathPatterns},
    project::model::Project,
    report::{self, inspect::Inspection, listing::MarkedSource},
    rules::{Judgement, Pattern},
    verdict::Program,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cubreak inspect build/app
  cubreak inspect --arch sm_90 --functions libsolver.a
  cubreak inspect libsolver.so --level none --kernel 'gemm*'
  cubreak inspect build/app --source solver.cu")]
pub struct Args {
    /// An executable, shared library, DLL, object, static archive, fatbin, cubin or PTX file
    file: PathBuf,
    /// Show only the images that this GPU would load
    #[arg(long, value_name = "sm_90")]
    arch: Option<Arch>,
    /// Show device functions as well as kernels
    #[arg(long)]
    functions: bool,
    /// Show only what has this name; `*` stands for any text
    #[arg(long = "kernel", short = 'k', value_name = "NAME")]
    kernels: Vec<String>,
    /// Show only what has one of these debug levels
    #[arg(long = "level", value_enum, value_name = "LEVEL", value_delimiter = ',', ignore_case = true)]
    levels: Vec<DebugLevel>,
    /// Show only what is recorded as coming from these source files or folders
    #[arg(long = "from", value_name = "GLOB")]
    sources: Vec<String>,
    /// List this source file, with a mark on each line that can stop
    #[arg(long, value_name = "FILE", conflicts_with_all = ["functions", "kernels", "levels", "sources"])]
    source: Option<PathBuf>,
}

impl Args {
    /// Leaves out what the filters do not pass, and says whether there are any.
    fn filter(&self, inventory: &mut Inventory, folder: &Path) -> Result<bool> {
        if self.kernels.is_empty() && self.levels.is_empty() && self.sources.is_empty() {
            return Ok(false);
        }
        let names: Vec<_> = self.kernels.iter().map(|text| Pattern { text: text.clone(), at: None }).collect();
        let sources = PathPatterns { folder: folder.into(), globs: files::globs(&self.sources)? };
        inventory.retain(|function: &FunctionEntry| {
            (self.levels.is_empty() || self.levels.contains(&function.level))
                && (self.sources.is_empty() || function.file.as_ref().is_some_and(|file| sources.matches(file)))
                && (names.is_empty() || gate::names_function(&names, &function.symbol, &function.name))
        });
        Ok(true)
    }

    fn marked(&self, source: &Path, folder: &Path) -> Result<MarkedSource> {
        let project = Project::of(folder, Some(&self.file));
        let listing = Program::load(&self.file, &Environment::default(), &project)?.listing(source, self.arch)?;
        let text = text::read(&listing.file).context("name your copy of the source")?;
        Ok(MarkedSource { listing, text })
    }
}

pub fn run(args: &Args, context: &Context) -> Result<Status> {
    let mut inventory = Inventory::take(&Artifact::open(&args.file)?, args.arch)?;
    let is_filtered = !inventory.images.is_empty() && args.filter(&mut inventory, &context.invocation.folder)?;
    let inspection = Inspection {
        inventory,
        source: args.source.as_ref().map(|source| args.marked(source, &context.invocation.folder)).transpose()?,
        judgement: Judgement::default(),
        show_functions: args.functions || !args.kernels.is_empty(),
        is_filtered,
        gpu: args.arch,
    };
    report::print(&inspection, context.format)?;
    Ok(Status::Fine)
}
