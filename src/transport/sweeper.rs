//! Deleting a folder and cancelling a job, however cubreak ends.

use std::{
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result};

/// Waits for its input to close, which even `kill -9` of cubreak brings about. sbatch may print `ID;CLUSTER`.
/// A job that this fails to cancel ends by itself when it finds its folder gone.
const SCRIPT: &str = r#"
trap '' INT TERM HUP
folder=$1 canceller=$2 receipt=$3
read -r state
[ -z "$canceller" ] || job=$(grep '^[0-9]' "$receipt" | tail -n 1)
if [ -n "$canceller" ] && [ -n "$job" ] && [ "$state" != ended ]; then
    case $job in
        *\;*) "$canceller" --clusters "${job#*;}" "${job%%;*}" ;;
        *) "$canceller" "$job" ;;
    esac
fi
rm -rf "$folder"
"#;

/// A shell that outlives cubreak for just long enough to tidy up. Dropping it has it do so now.
pub(super) struct Sweeper(Child);

impl Sweeper {
    /// `job` is the program that cancels one, and the file that will hold its id.
    pub fn start(folder: &Path, job: Option<(&str, &Path)>) -> Result<Self> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", SCRIPT, "cubreak-sweeper"]).arg(folder).process_group(0);
        if let Some((canceller, receipt)) = job {
            command.arg(canceller).arg(receipt);
        }
        let started = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        started.map(Self).context("cannot start /bin/sh")
    }

    /// Says that the job needs no cancelling, so that the scheduler records it as completed.
    pub fn spare_job(&mut self) {
        if let Some(input) = &mut self.0.stdin {
            std::io::Write::write_all(input, b"ended").ok();
        }
    }
}

impl Drop for Sweeper {
    fn drop(&mut self) {
        // Waiting closes its input first.
        self.0.wait().ok();
    }
}
