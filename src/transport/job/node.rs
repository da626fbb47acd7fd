//! cubreak's part on a compute node. It is started as `cubreak on-node ROLE FOLDER`.

use std::{env, ffi::OsString, os::unix::process::CommandExt, path::Path, process::Command, thread};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;

pub use super::shared::SUBCOMMAND;
use super::{
    relay,
    shared::{LINGER, Report, Role, Shared, Task},
    started::launcher,
};
use crate::{
    backend,
    base::{
        process,
        rank::{self, Rank},
    },
    debugger::{LaunchSpec, Mode, Notify, Observed},
    machine::gpu::{self, Gpu, NoGpu},
};

/// Does the work, given the arguments after [`SUBCOMMAND`].
pub fn serve(arguments: &[OsString], notify: Notify) -> Result<()> {
    let [role, folder] = arguments else { bail!("`{SUBCOMMAND}` is for the jobs that `cubreak debug` starts") };
    let role = Role::from_str(&role.to_string_lossy(), false).map_err(anyhow::Error::msg)?;
    let shared = Shared::at(Path::new(folder));
    let task = shared.task().with_context(|| format!("on {}", host()))?;
    let served = enter(&task.folder).and_then(|()| match role {
        Role::Head => relay::serve(launcher(&task.in_job)?, shared.job()),
        Role::Rank => run_rank(&task, &shared, notify),
        Role::Debugger => debug(&task, &shared, notify),
    });
    served.or_else(|error| shared.send_report(&Report { host: host(), gpu: None, observed: Err(format!("{error:#}")) }))
}

/// PBS starts a job in the home folder. A folder that the user gave the launcher or Slurm is kept.
fn enter(folder: &Path) -> Result<()> {
    let is_at_home = dirs::home_dir().is_some_and(|home| same_folder(&home, Path::new(".")));
    if is_at_home && env::var_os("PBS_JOBID").is_some() {
        env::set_current_dir(folder).with_context(|| format!("cannot enter {}", folder.display()))?;
    }
    Ok(())
}

fn same_folder(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

fn run_rank(task: &Task, shared: &Shared, notify: Notify) -> Result<()> {
    let (rank, wanted) = (Rank::of(std::process::id(), |name| env::var(name).ok()), task.rank);
    match rank {
        None if wanted > 0 => {
            bail!("there is no rank {wanted}: the launcher gives its processes no rank that is known")
        }
        Some(Rank { count: Some(count), .. }) if wanted >= count => {
            bail!("there is no rank {wanted}: {count} were started, and the first is rank 0")
        }
        Some(Rank { own, .. }) if own != wanted => return become_program(&task.spec),
        _ => ensure!(shared.claim(), "several processes are rank {wanted}: the launcher's numbering is not known"),
    }
    if !task.is_relayed {
        return debug(task, shared, notify);
    }
    let words = shared.command(&process::own_program()?, Role::Debugger);
    let mut debugger = Command::new(&words[0]);
    debugger.args(&words[1..]);
    relay::serve(debugger, shared.debugger())
}

fn become_program(spec: &LaunchSpec) -> Result<()> {
    let error = spec.apply_to(&mut Command::new(&spec.program)).exec();
    Err(error).with_context(|| format!("cannot run {}", spec.program.display()))
}

fn debug(task: &Task, shared: &Shared, notify: Notify) -> Result<()> {
    let gpu = gpu::current();
    let observed = run(task, &gpu, notify).map_err(|error| format!("{error:#}"));
    let report = Report { host: host(), gpu: gpu.ok().map(|gpu| (gpu.name, gpu.arch)), observed };
    shared.send_report(&report)?;
    if !report.is_finished() && env::var_os(rank::OF_OPEN_MPI).is_some() {
        // mpirun prints a page about a rank that exits unfinished, and nothing if it is told to end first.
        thread::sleep(5 * LINGER);
    }
    Ok(())
}

fn run(task: &Task, gpu: &Result<Gpu, NoGpu>, notify: Notify) -> Result<Observed> {
    let mut spec = task.spec.clone();
    let backend = backend::of(spec.processor);
    if let Err(why) = gpu
        && backend.needs_gpu()
        && spec.is_for_device()
        && !matches!(why, NoGpu::Mixed(_))
    {
        bail!("there is no GPU to stop on: {why}\nAsk for one, as in --slurm '--gres=gpu:1' or --pbs '-l ngpus=1'");
    }
    ensure!(spec.program.exists(), "{} is not on this node", spec.program.display());
    if !spec.debugger.path.exists() && !matches!(spec.mode, Mode::Unattended(_)) {
        spec.debugger = backend.find_debugger()?;
    }
    backend.run(&spec, notify)
}

fn host() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}
