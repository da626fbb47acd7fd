//! The servers that the scripts in `testdata/cluster` start. Each ends with the tests' process.

use std::{
    io::{BufRead, BufReader},
    net::TcpListener,
    path::PathBuf,
    process::{ChildStdin, Command, Stdio},
    sync::OnceLock,
};

use super::{installed, with_tools};
use crate::support::testdata;

pub struct Server {
    pub folder: PathBuf,
    _lifeline: ChildStdin,
}

impl Server {
    pub fn slurm() -> Option<&'static Self> {
        static SERVER: OnceLock<Option<Server>> = OnceLock::new();
        Self::shared(&SERVER, "slurm.sh")
    }

    pub fn sshd() -> Option<&'static Self> {
        static SERVER: OnceLock<Option<Server>> = OnceLock::new();
        Self::shared(&SERVER, "sshd.sh")
    }

    /// A server that is installed and does not start fails the test. Its script then prints the log.
    fn shared(cell: &'static OnceLock<Option<Self>>, script: &str) -> Option<&'static Self> {
        let system = installed("system")?;
        let server = cell.get_or_init(|| Self::start(script, system)).as_ref();
        assert!(server.is_some(), "the server of {script} does not start");
        server
    }

    fn start(script: &str, system: PathBuf) -> Option<Self> {
        // Another process may take a port between its choice and its use.
        let attempt = |_| {
            let folder = tempfile::tempdir().unwrap().keep();
            let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
            let ports = listeners.map(|listener| listener.local_addr().unwrap().port().to_string());
            let mut command = Command::new(testdata("cluster").join(script));
            command.args([&system, &folder]).args(ports).stdin(Stdio::piped()).stdout(Stdio::piped());
            let (input, output) = command.spawn().map(|child| (child.stdin, child.stdout)).unwrap();
            BufReader::new(output?).lines().next()?.ok()?;
            Some(Self { folder, _lifeline: input? })
        };
        (0..2).find_map(attempt)
    }

    /// Puts the server's own commands on `PATH`.
    pub fn equip(&self, command: Command) -> Command {
        with_tools(command, &self.folder.join("bin"))
    }
}
