//! `--launcher` and `--rank`, with Open MPI.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
};

use super::{Site, installed, with_tools};
use crate::{
    support::{Project, Run},
    terminal::Terminal,
    tour,
};

pub struct Mpi(PathBuf);

impl Mpi {
    pub fn find() -> Option<Self> {
        installed("openmpi/bin").map(Self)
    }

    /// For two ranks on any machine, which talk through memory alone.
    pub fn equip(&self, command: Command) -> Command {
        let mut command = with_tools(command, &self.0);
        command.envs([("OMPI_ALLOW_RUN_AS_ROOT", "1"), ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")]);
        command.envs([("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"), ("OMPI_MCA_pml", "ob1")]);
        command.env("OMPI_MCA_btl", "^tcp");
        command
    }

    /// An MPI program with no debug info.
    pub fn project(&self) -> &'static Project {
        static PROJECT: OnceLock<Project> = OnceLock::new();
        PROJECT.get_or_init(|| {
            let project = Project::copy("projects/ranks");
            let made = Run::of(self.equip(Command::new("make")).current_dir(&project.root));
            assert_eq!(made.code, 0, "{made:#?}");
            project
        })
    }
}

/// Checks a run that stopped rank 1 after the barrier.
pub(super) fn assert_second_rank_stopped(project: &Project, run: &Run) {
    let (report, copy) = (run.json(), run.json()["program"].as_str().unwrap().to_owned());
    let values = serde_json::json!({ "rank": "1", "sum": "21" });
    assert_eq!((run.code, &report["stops"][0]["values"]), (0, &values), "{run:#?}");
    assert!(Path::new(&copy).starts_with(&project.cache), "{copy}");
    for rank in [0, 1] {
        assert!(run.stderr.contains(&format!("rank {rank} runs {copy}")), "{run:#?}");
    }
}

pub(super) const SECOND_RANK: &str = "--rank 1 --batch --format json -b ranks.cu:20 --print rank --print sum ./ranks";

#[test]
fn one_rank_stops_and_the_other_runs_the_same_copy() {
    let Some(mpi) = Mpi::find() else { return };
    let command = mpi.project().command(&format!("debug --launcher 'mpirun -n 2' {SECOND_RANK}"));
    assert_second_rank_stopped(mpi.project(), &mpi.project().untouched_by(&mut mpi.equip(command)));
}

#[test]
fn a_session_under_mpirun_is_like_one_here() {
    let Some(mpi) = Mpi::find() else { return };
    let equip = &|command| mpi.equip(command);
    Site { flags: "--launcher 'mpirun -n 1'", equip }.keeps_text_and_input(&[]);
    let site = Site { flags: "--launcher 'mpirun -n 2' --rank 1", equip };
    site.gives_an_ordinary_debugger();
    site.leaves_nothing_behind();
}

#[test]
fn the_other_ranks_may_finish_if_the_debugged_one_has() {
    let Some(mpi) = Mpi::find() else { return };
    let source = "#include <cstdlib>\nint main()\n{\n    if (*std::getenv(\"OMPI_COMM_WORLD_RANK\") == '1')\n        \
                  return std::system(\"until [ -e go ]; do sleep 0.1; done; echo results\");\n}\n";
    let project = Project::of(&[("a.cpp", source)]);
    project.sh("g++ -g a.cpp");
    let mut terminal = Terminal::run(mpi.equip(project.command("debug --launcher 'mpirun -n 2' -b a.cpp:5 ./a.out")));
    terminal.expect("Waiting for the others");
    project.write("go", "");
    terminal.expect("results").expect("line-not-reached").ends_with(1);
}

#[test]
fn a_rank_that_does_not_exist_is_an_error() {
    let Some(mpi) = Mpi::find() else { return };
    let site = Site { flags: "--launcher 'mpirun -n 2' --rank 2", equip: &|command| mpi.equip(command) };
    let run = Run::of(&mut site.debug("--batch -b main.cpp:15"));
    assert!(run.code == 2 && run.stderr.contains("there is no rank 2: 2 were started"), "{run:#?}");
}

#[test]
fn flags_that_cannot_work_are_refused() {
    for (flags, said) in [
        ("--rank 1", "--rank needs --launcher or --slurm"),
        ("--launcher ''", "--launcher names no command"),
        ("--launcher \"mpirun 'a\"", "a quote that is not closed"),
        ("--launcher 'absent -n 2'", "absent is not on PATH"),
        ("--launcher false", "false ended (exit status: 1) with no word from the debugger"),
        ("--launcher env --rank 1", "there is no rank 1"),
        ("--slurm '' --pbs ''", "cannot be used with"),
        ("--remote=-oProxyCommand=x", "is not a host"),
        ("--remote 'a;b'", "is not a host"),
        ("--remote far --send absent", "cannot send absent"),
    ] {
        let run = tour::DEBUG.cubreak(&format!("debug --batch -b main.cpp:15 {flags}"));
        assert!(run.code == 2 && run.stderr.contains(said), "{flags}: {run:#?}");
    }
}

#[test]
fn what_has_no_meaning_elsewhere_is_refused() {
    let anywhere =
        ["--attach 1", "--core a"].map(|flag| ["--slurm=", "--pbs=", "--launcher env"].map(|site| (site, flag)));
    let unserved =
        ["--attach 1", "--core a", "--sanitize", "--dump"].map(|flag| [("--remote far", flag), ("--vscode", flag)]);
    for (site, flag) in anywhere.as_flattened().iter().chain(unserved.as_flattened()) {
        let run = Project::of(&[]).cubreak(&format!("debug {site} {flag}"));
        assert!(run.code == 2 && run.stderr.contains("cannot be used with"), "{site} {flag}: {run:#?}");
    }
}

#[test]
fn a_dry_run_shows_the_commands_and_needs_none_of_them() {
    for (flags, shown) in [
        ("--slurm '-p \"a b\"' --launcher 'mpirun -n 4' --batch", "-p 'a b' "),
        ("--pbs '-l ngpus=1' --batch", "qsub -W block=true"),
        ("--remote far", "target remote | exec ssh "),
    ] {
        let run = tour::DEBUG.cubreak(&format!("debug --dry-run -b lines.cu:29 {flags}"));
        assert!(run.code == 0 && run.stdout.contains(shown), "{flags}: {run:#?}");
    }
}
