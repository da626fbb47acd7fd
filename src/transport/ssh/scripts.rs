//! The scripts that run on the host. All of the user's text is in these, quoted for POSIX sh.
//!
//! cuda-gdbserver speaks through its standard input and output, so it opens no port. That leaves the
//! program none, and it gets a pair of named pipes, which a second ssh session serves.

use std::path::{Path, PathBuf};

use crate::{artifact::loader::Environment, base::text};

use super::upload::LIBRARY_PATH;

/// Makes the session's folder and prints its name. The login's shell holds the lifeline open until it exits.
pub(super) const MAKE_SCRATCH: &str = r#"scratch=$(mktemp -d /tmp/cubreak.XXXXXXXX) &&
trap 'rm -rf "$scratch"' EXIT && trap exit HUP PIPE TERM &&
mkfifo "$scratch/lifeline" "$scratch/input" "$scratch/output" &&
exec 9<> "$scratch/lifeline" && echo "$scratch""#;

/// Ends everything that a session started once the login has ended. sshd gives each a process group.
const WATCH: &str = r#"cd "${0%/*}" || exit
(read -r _ < lifeline; kill 0) < /dev/null > /dev/null 2>&1 &
"#;

/// Joins a session's input and output to the program's.
pub(super) fn pipes() -> String {
    format!("{WATCH}exec 3<&0\ncat <&3 > input 2> /dev/null &\nexec cat output\n")
}

/// The server starts `start` in place of the program, and follows it through its `exec`.
pub(super) fn serve(server: &Path) -> String {
    format!("{WATCH}SHELL=/bin/sh exec {} --once --wrapper /bin/sh ./start -- - ./program\n", text::quoted_path(server))
}

/// The program, as it is run on the host.
pub(super) struct Start {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub folder: PathBuf,
    pub environment: Environment,
}

impl Start {
    pub fn script(&self) -> String {
        let command = [text::quoted_path(&self.program), text::command_line(&self.arguments)].join(" ");
        format!("exec < input > output 2>&1\n{}exec {}\n", self.setting(), command.trim_end())
    }

    /// Has the loader list what it would load, with nothing of the program's run.
    pub fn trace(&self) -> String {
        format!("(\n{}ldd {}\n) || :", self.setting(), text::quoted_path(&self.program))
    }

    fn setting(&self) -> String {
        let export = |(name, value): (&String, &String)| {
            let hosts_own = if name == LIBRARY_PATH { r#""${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}""# } else { "" };
            format!("export {}{hosts_own}\n", text::quoted(&format!("{name}={value}")))
        };
        format!(
            "cd {} || exit\n{}",
            text::quoted_path(&self.folder),
            self.environment.0.iter().map(export).collect::<String>()
        )
    }
}
