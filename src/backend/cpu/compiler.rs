//! The host's C compiler, which builds the runtime and every translation.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::base::process;

/// Floating-point results must be exactly those written, and device memory is read as any type.
const FLAGS: [&str; 9] = [
    "-std=gnu11",
    "-fPIC",
    "-fvisibility=hidden",
    "-fno-plt",
    "-fwrapv",
    "-fno-strict-aliasing",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-stack-protector",
];

/// It is kept in the runtime's folder, since the program's environment may have nothing of ours.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Compiler {
    pub program: PathBuf,
    /// Where it finds the assembler and the linker.
    path: OsString,
    /// For the instructions that this processor has.
    features: Vec<String>,
}

impl Compiler {
    pub fn find() -> Result<Self> {
        // Translated code keeps its thread in a global register variable, which clang lacks.
        let program = ["gcc", "cc"].into_iter().find_map(process::find).context("gcc is not on PATH")?;
        Ok(Self { program, path: env::var_os("PATH").unwrap_or_default(), features: features()? })
    }

    pub fn features(&self) -> String {
        self.features.join(" ")
    }

    /// Runs it in `folder`, and gives what it printed.
    pub fn run(&self, folder: &Path, arguments: &[&str]) -> Result<String> {
        let mut command = Command::new(&self.program);
        command.current_dir(folder).env("PATH", &self.path).env("TMPDIR", folder).env("CCACHE_DISABLE", "1");
        command
            .args(FLAGS)
            .args(["-fcf-protection=none", "-U_FORTIFY_SOURCE", "-pipe"])
            .args(&self.features)
            .args(arguments);
        let finished = command.output().with_context(|| format!("cannot run {}", self.program.display()))?;
        let complaint: Vec<_> = finished.stderr.split_inclusive(|&byte| byte == b'\n').take(40).collect();
        ensure!(
            finished.status.success(),
            "{} failed:\n{}",
            self.program.display(),
            String::from_utf8_lossy(&complaint.concat())
        );
        Ok(String::from_utf8_lossy(&finished.stdout).into())
    }
}

#[cfg(target_arch = "x86_64")]
fn features() -> Result<Vec<String>> {
    let all = [
        ("-mfma", is_x86_feature_detected!("fma")),
        ("-msse4.2", is_x86_feature_detected!("sse4.2")),
        ("-mpopcnt", is_x86_feature_detected!("popcnt")),
        ("-mbmi", is_x86_feature_detected!("bmi1")),
        ("-mbmi2", is_x86_feature_detected!("bmi2")),
    ];
    Ok(all.into_iter().filter(|feature| feature.1).map(|feature| feature.0.into()).collect())
}

#[cfg(not(target_arch = "x86_64"))]
fn features() -> Result<Vec<String>> {
    anyhow::bail!("--cpu needs an x86-64 processor")
}
