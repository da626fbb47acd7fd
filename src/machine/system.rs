//! What the operating system's files and the environment say about debugging here.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{
    base::invocation::Variables,
    facts::host::{System, Temporary},
};

const CAP_SYS_PTRACE: u32 = 19;

/// A root folder and an environment: this process's own, or a test's.
pub struct SystemProbe {
    root: PathBuf,
    variables: Variables,
}

impl SystemProbe {
    pub fn own() -> Self {
        Self { root: "/".into(), variables: Variables::own() }
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.root.join(file)).unwrap_or_default()
    }

    fn has_any(&self, variables: &[&str]) -> bool {
        variables.iter().any(|name| self.variables.has(name))
    }

    pub fn system(&self) -> System {
        let status = self.read("proc/self/status");
        let capabilities =
            status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("CapEff:")?.trim(), 16).ok());
        System {
            container: self.container().map(String::from),
            wsl: self.read("proc/sys/kernel/osrelease").to_lowercase().contains("microsoft"),
            ptrace_scope: self.read("proc/sys/kernel/yama/ptrace_scope").trim().parse().unwrap_or(0),
            may_trace_any: capabilities.is_some_and(|bits| bits >> CAP_SYS_PTRACE & 1 == 1),
            mps: self.runs_mps(),
            scheduler: self.scheduler().map(String::from),
            in_job: self.has_any(&["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"]),
        }
    }

    fn container(&self) -> Option<&'static str> {
        let exists = |file| self.root.join(file).exists();
        let signs = [
            ("Apptainer", exists(".singularity.d") || self.has_any(&["APPTAINER_CONTAINER", "SINGULARITY_CONTAINER"])),
            ("Kubernetes", self.has_any(&["KUBERNETES_SERVICE_HOST"])),
            ("Podman", exists("run/.containerenv")),
            ("Docker", exists(".dockerenv")),
        ];
        signs.into_iter().find_map(|(name, is_seen)| is_seen.then_some(name))
    }

    /// Its process may be outside this container, where only its pipe shows it.
    fn runs_mps(&self) -> bool {
        let processes = fs::read_dir(self.root.join("proc")).into_iter().flatten().flatten();
        let mut names = processes.filter_map(|process| fs::read_to_string(process.path().join("comm")).ok());
        let pipes = self
            .variables
            .get("CUDA_MPS_PIPE_DIRECTORY")
            .map_or("tmp/nvidia-mps", |folder| folder.trim_start_matches('/'));
        self.root.join(pipes).join("control").exists() || names.any(|name| name.starts_with("nvidia-cuda-mps"))
    }

    fn scheduler(&self) -> Option<&'static str> {
        let is_installed = |program| which::which_in(program, self.variables.get("PATH"), &self.root).is_ok();
        let commands = [("Slurm", "sbatch"), ("PBS", "pbsnodes"), ("LSF", "bsub")];
        commands.into_iter().find_map(|(name, program)| is_installed(program).then_some(name))
    }
}

/// cuda-gdb keeps its files in `cuda-dbg` under the temporary folder, which the first user to run it owns.
pub fn temporary(folder: &Path) -> Temporary {
    let shared = folder.join("cuda-dbg");
    let used = if shared.exists() { &shared } else { folder };
    let failure = tempfile::tempfile_in(used).err().map(|error| format!("{}: {}", used.display(), error.kind()));
    Temporary { folder: folder.into(), failure }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn system_of(files: &[(&str, &str)], variables: &[(&str, &str)]) -> System {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
            fs::write(root.path().join(name), text).unwrap();
        }
        let variables = variables.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect();
        SystemProbe { root: root.path().into(), variables }.system()
    }

    #[test]
    fn a_bare_system_has_no_obstacle() {
        assert_eq!(system_of(&[], &[]), System::default());
    }

    #[test]
    fn each_sign_is_read() {
        let files = [
            (".dockerenv", ""),
            ("proc/sys/kernel/osrelease", "6.6.87.2-microsoft-standard-WSL2\n"),
            ("proc/sys/kernel/yama/ptrace_scope", "2\n"),
            ("proc/self/status", "CapPrm:\t0\nCapEff:\t00000000a80c25fb\n"),
            ("proc/412/comm", "nvidia-cuda-mps\n"),
        ];
        let container = Some("Docker".into());
        let expected = System {
            container,
            wsl: true,
            ptrace_scope: 2,
            may_trace_any: true,
            mps: true,
            scheduler: None,
            in_job: true,
        };
        assert_eq!(system_of(&files, &[("SLURM_JOB_ID", "7")]), expected);
    }

    #[test]
    fn dockers_default_capabilities_lack_ptrace() {
        assert!(!system_of(&[("proc/self/status", "CapEff:\t00000000a80425fb\n")], &[]).may_trace_any);
    }

    #[test]
    fn the_mps_pipe_is_sought_where_the_environment_says() {
        assert!(system_of(&[("run/mps/control", "")], &[("CUDA_MPS_PIPE_DIRECTORY", "/run/mps")]).mps);
    }
}
