//! `doctor`, with scripts that stand in for the tools of machines that this one is not.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use crate::support::{Project, Run};

const NVCC: &str = "echo 'Cuda compilation tools, release 13.0, V13.0.88'";
const DEBUGGER: &str = "case $1 in --version) printf 'exec: x\\nNVIDIA (R) cuda-gdb 13.0\\n';; *) echo '[Inferior 1 exited normally]';; esac";

fn smi(row: &str, release: &str) -> String {
    format!(
        "case $1 in --query*) echo '{row}';; *) echo '| Driver Version: 580.65.06  CUDA Version: {release} |';; esac"
    )
}

/// A sound machine with an H100, with these tools replaced; an empty script removes one.
fn machine(changes: &[(&str, &str)]) -> Project {
    let project = Project::of(&[("lib/libcudadebugger.so.1", ""), ("tmp/.keep", "")]);
    let h100 = smi("GPU-aa, 9.0, 580.65.06, Disabled, NVIDIA H100", "13.0");
    for (name, script) in [("nvcc", NVCC), ("cuda-gdb", DEBUGGER), ("nvidia-smi", &h100)].iter().chain(changes) {
        project.write(format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
        let mode = if script.is_empty() { 0o644 } else { 0o755 };
        fs::set_permissions(project.root.join("bin").join(name), fs::Permissions::from_mode(mode)).unwrap();
    }
    project
}

/// The rules that depend on the real kernel's settings are left out.
fn doctor(project: &Project, arguments: &str) -> Command {
    let mut command =
        project.command(&format!("doctor {arguments} --ignore attach-restricted,container-*,wsl-*,mps-*"));
    command.env_clear().envs(
        [("PATH", "bin"), ("LD_LIBRARY_PATH", "lib"), ("TMPDIR", "tmp")]
            .map(|(name, folder)| (name, project.root.join(folder))),
    );
    command
}

fn findings(changes: &[(&str, &str)], variables: &[(&str, &str)]) -> (i32, String) {
    let project = machine(changes);
    let run = Run::of(doctor(&project, "--format json").envs(variables.iter().copied()));
    (run.code, run.rules().join(" "))
}

#[test]
fn a_sound_machine_is_described() {
    let project = machine(&[]);
    let run = Run::of(&mut doctor(&project, ""));
    assert_eq!(run.code, 0, "{run:#?}");
    insta::assert_snapshot!(run.stdout.lines().take(5).collect::<Vec<_>>().join("\n"), @r"
    nvcc      13.0, bin/nvcc
    cuda-gdb  13.0, bin/cuda-gdb
    driver    580.65.06, for CUDA 13.0
    GPU       NVIDIA H100 (sm_90)
    back end  lib/libcudadebugger.so.1
    ");
}

#[test]
fn each_faulty_tool_is_named_once() {
    let untraceable = "case $1 in --version) echo 'NVIDIA (R) cuda-gdb 13.0';; *) echo 'ptrace: Operation not permitted'; exit 1;; esac";
    let (old, pascal) =
        (smi("GPU-aa, 9.0, 550.1, Disabled, H100", "12.4"), smi("GPU-aa, 6.1, 580.1, Enabled, GTX 1080", "13.0"));
    for (changes, code, rules) in [
        (&[("nvcc", "echo 'bad interpreter'; exit 1")][..], 0, "nvcc-unusable"),
        (&[("cuda-gdb", "echo 'libpython3.8.so: not found'; exit 127")], 1, "debugger-does-not-start"),
        (&[("cuda-gdb", untraceable)], 1, "debugger-cannot-trace"),
        (&[("nvidia-smi", "")], 1, "gpu-unavailable"),
        (&[("nvidia-smi", "echo 'No devices were found'; exit 6")], 1, "gpu-unavailable"),
        (&[("nvidia-smi", ""), ("sbatch", "true")], 1, "login-node-without-gpu"),
        (&[("nvidia-smi", &old)], 0, "driver-older-than-debugger driver-older-than-nvcc"),
        (&[("nvidia-smi", &pascal)], 1, "gpu-too-old-for-debugger gpu-drives-display"),
        (
            &[("cuda-gdb", &DEBUGGER.replace("cuda-gdb 13.0", "CUDA Debugger\\n11.7 release"))],
            0,
            "debugger-older-than-nvcc",
        ),
        (&[("cuda-gdb", &DEBUGGER.replace("13.0", "unnumbered"))], 2, ""),
    ] {
        assert_eq!(findings(changes, &[]), (code, rules.into()), "{changes:?}");
    }
}

#[test]
fn each_faulty_variable_is_named_once() {
    for (variable, rule) in [
        (("CUDA_VISIBLE_DEVICES", "3"), "gpus-hidden"),
        (("TMPDIR", "/no/such/folder"), "temporary-folder-unusable"),
        (("CUBREAK_CUDA_GDB", "no-such-gdb"), "debugger-missing"),
    ] {
        assert_eq!(findings(&[], &[variable]), (1, rule.into()));
    }
}

#[test]
fn a_tool_that_hangs_does_not_end_the_other_probes() {
    let project = machine(&[("nvidia-smi", "exec /bin/sleep 60")]);
    let run = Run::of(&mut doctor(&project, "--format json"));
    assert_eq!((run.code, run.rules()), (1, vec!["gpu-unavailable".into()]));
    assert!(run.stdout.contains("gave no answer in 10 s"), "{run:#?}");
    assert_eq!(run.json()["host"]["debugger"]["release"]["name"], "13.0");
}

#[test]
fn the_real_toolkit_starts_and_can_trace() {
    let host = &Project::of(&[]).cubreak("doctor --format json").json()["host"];
    assert!(
        host["nvcc"]["release"]["major"].is_number() && host["debugger"]["release"]["major"].is_number(),
        "{host:#}"
    );
    assert!(host["tracing_failure"].is_null(), "{host:#}");
}

#[test]
fn a_trial_without_nvcc_is_no_pass() {
    let run = Run::of(&mut doctor(&machine(&[("nvcc", "exit 1")]), "--try"));
    assert!(run.code == 2 && run.stdout.ends_with("The test kernel could not be tried.\n"), "{run:#?}");
}

/// The real nvcc and cuda-gdb, told of a GPU that the program will not find.
#[test]
fn a_trial_that_cannot_launch_says_so_and_leaves_nothing_behind() {
    let project = machine(&[("nvcc", ""), ("cuda-gdb", "")]);
    let path = format!("{}/bin:{}", project.root.display(), std::env::var("PATH").unwrap());
    let mut command = project.command("doctor --try --format json --select trial-*");
    let run = Run::of(command.env("PATH", path).env("CUDA_VISIBLE_DEVICES", "GPU-aa"));
    assert_eq!((run.code, run.rules()), (1, vec!["trial-did-not-stop".into()]), "{run:#?}");
    assert!(run.stderr.contains("the test kernel failed: "), "{run:#?}");
    assert_eq!(fs::read_dir(&project.cache).unwrap().count(), 0);
}
