//! One ssh connection: a shell that answers questions, and further sessions beside it.

use std::{
    fs::Permissions,
    io::{BufRead, BufReader, Write},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, ChildStdout, Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;
use wait_timeout::ChildExt;

use crate::{
    base::{process, text},
    transport::sweeper::Sweeper,
};

/// Ends each answer, before the exit status.
const MARK: &str = "cubreak-answered ";
/// The user's settings for the host must not give a session a terminal, a command or a forwarded port.
const PLAIN: [&str; 5] = ["-T", "-o", "RemoteCommand=none", "-o", "ClearAllForwardings=yes"];
/// A host whose end of the connection is lost is given up after a minute.
const MASTER: [&str; 7] =
    ["-M", "-o", "ControlPersist=no", "-o", "ServerAliveInterval=20", "-o", "ServerAliveCountMax=3"];

/// How to reach a host.
#[derive(Clone)]
pub(super) struct Ssh {
    /// `ssh`, or the words of `CUBREAK_SSH`.
    program: Vec<String>,
    pub host: String,
}

impl Ssh {
    /// `command` is the user's line of words in place of `ssh`.
    pub fn to(host: &str, command: Option<&str>) -> Result<Self> {
        let is_plain = !host.is_empty()
            && !host.starts_with('-')
            && text::quoted(&host.replace(['[', ']'], ":")) == host.replace(['[', ']'], ":");
        ensure!(is_plain, "{host:?} is not a host: give a name from your ssh configuration, HOST or USER@HOST");
        let line = command.filter(|line| !line.trim().is_empty()).unwrap_or("ssh");
        let program = shlex::split(line).filter(|words| !words.is_empty() && !line.contains(char::is_control));
        Ok(Self {
            program: program.context("CUBREAK_SSH is not one line of words with matching quotes")?,
            host: host.into(),
        })
    }

    /// Logs in, and starts a shell that reads commands from its input.
    pub fn login(&self, socket: &Path) -> Vec<String> {
        self.words(socket, &MASTER, &["sh"])
    }

    /// Runs a script of ours over that login. The host's own shell, which may be csh or fish, sees only its name.
    pub fn script(&self, socket: &Path, script: &str) -> Vec<String> {
        self.words(socket, &["-o", "ControlMaster=no"], &["sh", script])
    }

    fn words(&self, socket: &Path, options: &[&str], command: &[&str]) -> Vec<String> {
        let socket = socket.to_string_lossy();
        let words = [&PLAIN[..], options, &["-S", &socket, &self.host], command].concat();
        self.program.iter().cloned().chain(words.into_iter().map(String::from)).collect()
    }
}

/// A login. The shell at the far end exits when this is dropped or cubreak dies.
pub(super) struct Connection {
    pub ssh: Ssh,
    master: Child,
    answers: BufReader<ChildStdout>,
    folder: TempDir,
    _sweeper: Sweeper,
}

impl Connection {
    /// ssh may ask for a password on the terminal, this once.
    pub fn open(ssh: &Ssh) -> Result<Self> {
        // Not in `TMPDIR`: the path of a socket must be short.
        let folder = tempfile::Builder::new()
            .prefix("cubreak-ssh-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in("/tmp");
        let folder = folder.context("cannot create a folder in /tmp")?;
        let _sweeper = Sweeper::start(folder.path(), None)?;
        let mut command = command(&ssh.login(&folder.path().join("socket")));
        // SAFETY: `signal` is safe to call between fork and exec.
        unsafe {
            // Ctrl-C is for the debugger, and ssh leaves alone a signal that it finds ignored.
            command.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_IGN);
                Ok(())
            })
        };
        let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut master = started.with_context(|| format!("cannot run {}", ssh.program[0]))?;
        let answers = BufReader::new(master.stdout.take().context("ssh has no output")?);
        let mut connection = Self { ssh: ssh.clone(), master, answers, folder, _sweeper };
        // This passes over whatever the host's start-up files print.
        connection.ask(":").ok().with_context(|| format!("cannot log in to {} with ssh", ssh.host))?;
        Ok(connection)
    }

    /// Runs lines of POSIX shell, which must succeed, and gives what they printed.
    pub fn ask(&mut self, lines: &str) -> Result<String> {
        let lost = || format!("the connection to {} was lost", self.ssh.host);
        let input = self.master.stdin.as_mut().with_context(lost)?;
        writeln!(input, "{{ {lines}\n}} < /dev/null 2>&1; printf '\\n{MARK}%d\\n' $?").with_context(lost)?;
        let mut answer = String::new();
        for line in (&mut self.answers).split(b'\n') {
            let line = String::from_utf8_lossy(&line.with_context(lost)?).into_owned();
            match line.strip_prefix(MARK) {
                Some("0") => return Ok(answer.trim_end_matches('\n').into()),
                Some(_) => bail!("on {}: {}", self.ssh.host, answer.trim()),
                None => answer += &(line + "\n"),
            }
        }
        bail!(lost())
    }

    pub fn script(&self, script: &str) -> Vec<String> {
        self.ssh.script(&self.local_file("socket"), script)
    }

    /// A private file on this machine, which lasts as long as the login.
    pub fn local_file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A session beside the shell, out of reach of Ctrl-C.
    pub fn session(&self, script: &str) -> Command {
        let mut command = command(&self.script(script));
        command.process_group(0);
        command
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        drop(self.master.stdin.take());
        finish(&mut self.master);
    }
}

/// Lets an ssh whose work is over pass on the last of its output.
pub(super) fn finish(ssh: &mut Child) {
    if !matches!(ssh.wait_timeout(Duration::from_secs(3)), Ok(Some(_))) {
        ssh.kill().ok();
        ssh.wait().ok();
    }
}

fn command(words: &[String]) -> Command {
    let mut command = Command::new(&words[0]);
    process::ending_with_us(command.args(&words[1..]));
    command
}
