//! Scratch projects, and running cubreak in them.

use std::{
    collections::BTreeMap,
    env, fs,
    io::{self, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::SystemTime,
};

use serde_json::Value;
use tempfile::TempDir;
use walkdir::WalkDir;

/// How the names of their headers start.
const CUDA_LIBRARIES: [&str; 8] =
    ["thrust/", "cub/", "cuda/", "cooperative_groups", "cuda_fp", "cuda_bf", "mma.h", "torch/"];

pub fn testdata(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata").join(path)
}

fn first_on_path(folder: &Path) -> String {
    format!("{}:{}", folder.display(), env::var("PATH").unwrap())
}

/// Reports that the test cannot run here; the caller then returns. With `CI=true` it fails instead.
///
/// libtest counts such a test as passed, so `scripts/test` corrects the total from the file that it names.
#[track_caller]
pub fn skip(why: &str) {
    assert!(env::var_os("CI").is_none_or(|value| value != "true"), "{why}, and CI may skip no test");
    let line = format!("skipped {}: {why}\n", thread::current().name().unwrap_or("a case"));
    // Unlike `eprint!`, this is not captured.
    io::stderr().write_all(line.as_bytes()).unwrap();
    if let Some(file) = env::var_os("CUBREAK_TEST_SKIPS") {
        fs::File::options().append(true).create(true).open(file).unwrap().write_all(line.as_bytes()).unwrap();
    }
}

/// Whether a program is not on `PATH`, in which case the test is [skipped](skip).
#[track_caller]
pub fn lacks(tool: &str) -> bool {
    which::which(tool).inspect_err(|_| skip(&format!("{tool} is not installed"))).is_err()
}

/// A project in a temporary folder, with a `CUBREAK_DIR` of its own beside it.
pub struct Project {
    pub root: PathBuf,
    pub cache: PathBuf,
    /// Whether a source includes one of CUDA's libraries, which need every intrinsic.
    uses_libraries: AtomicBool,
    _folder: TempDir,
}

impl Project {
    /// A project of these files, each a path and its text.
    pub fn of(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        let top = folder.path().canonicalize().unwrap();
        let (root, cache) = (top.join("project"), top.join("cache"));
        let project = Self { root, cache, uses_libraries: false.into(), _folder: folder };
        fs::create_dir(&project.root).unwrap();
        for (path, text) in files {
            project.write(path, text);
        }
        project
    }

    /// A copy of a folder under `testdata/`.
    pub fn copy(path: &str) -> Self {
        let (project, source) = (Self::of(&[]), testdata(path));
        for file in WalkDir::new(&source).into_iter().map(Result::unwrap).filter(|entry| entry.path().is_file()) {
            project.write(file.path().strip_prefix(&source).unwrap(), fs::read(file.path()).unwrap());
        }
        project
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let includes = |name| memchr::memmem::find(content.as_ref(), format!("#include <{name}").as_bytes()).is_some();
        self.uses_libraries.fetch_or(CUDA_LIBRARIES.into_iter().any(includes), Ordering::Relaxed);
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    fn in_project(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).stdin(Stdio::null());
        command.env("CUBREAK_DIR", &self.cache).env("NO_COLOR", "1");
        let few = (!self.uses_libraries.load(Ordering::Relaxed)).then_some("shortcuts/few-intrinsics");
        let shortcuts = few.into_iter().chain(["shortcuts/include"]).map(testdata);
        command.env("CPLUS_INCLUDE_PATH", env::join_paths(shortcuts).unwrap());
        command
    }

    /// Runs a shell script in the project, as its user would, and gives its output. It must succeed.
    pub fn sh(&self, script: &str) -> String {
        let mut command = self.in_project("sh");
        command
            .env("PATH", first_on_path(&testdata("shortcuts/bin")))
            .env("CUBREAK_TEST_TMP", env!("CARGO_TARGET_TMPDIR"));
        let output = command.args(["-ec", script]).output().unwrap();
        let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        assert!(output.status.success(), "`{script}` failed; scripts/test sets up the toolchain\n{stdout}{stderr}");
        stdout.into_owned()
    }

    /// cubreak with these arguments, split as a shell would, not yet started.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.in_project(env!("CARGO_BIN_EXE_cubreak"));
        command.args(shlex::split(arguments).unwrap());
        command
    }

    /// A line of shell with cubreak on its `PATH`, not yet started.
    pub fn shell(&self, line: &str) -> Command {
        let folder = Path::new(env!("CARGO_BIN_EXE_cubreak")).parent().unwrap();
        let mut command = self.in_project("sh");
        command.args(["-c", line]).env("PATH", first_on_path(folder));
        command
    }

    /// The commands that the help lists, less `help`.
    pub fn subcommands(&self) -> Vec<String> {
        let help = self.cubreak("-h").stdout;
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        let names: Vec<_> = names.filter(|name| !["", "help"].contains(name)).map(String::from).collect();
        assert!(names.contains(&"why".into()), "{help}");
        names
    }

    /// Runs cubreak, and fails the test if a file of the project changed.
    pub fn cubreak(&self, arguments: &str) -> Run {
        self.untouched_by(&mut self.command(arguments))
    }

    /// What `why` says of the copy that a run of `build --format json` reported.
    pub fn verdict_of_copy(&self, build: &Run, location: &str) -> String {
        let report = build.json();
        let mut why = self.command("why --format json --arch sm_90");
        why.args([location, report["program"].as_str().unwrap()]);
        why.envs(report["env"].as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap())));
        Run::of(&mut why).json()["verdict"].as_str().unwrap().into()
    }

    pub fn untouched_by(&self, command: &mut Command) -> Run {
        let before = self.fingerprint();
        let run = Run::of(command);
        assert_eq!(before, self.fingerprint(), "{command:?} changed the project");
        run
    }

    fn fingerprint(&self) -> BTreeMap<PathBuf, (u64, SystemTime)> {
        let entries = WalkDir::new(&self.root).into_iter().map(Result::unwrap);
        let stamp = |data: walkdir::Metadata| (data.len(), data.modified().unwrap());
        entries.map(|entry| (entry.path().to_owned(), stamp(entry.metadata().unwrap()))).collect()
    }
}

/// A finished run of cubreak.
#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// The report, which must fit the published schema.
    pub fn json(&self) -> Value {
        let report = serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"));
        assert_eq!(crate::schemas::REPORT.fault_in(&report), None, "{self:#?}");
        report
    }

    /// The ids of the rules that fired, from a run with `--format json`.
    pub fn rules(&self) -> Vec<String> {
        let report = self.json();
        report["findings"].as_array().unwrap().iter().map(|found| found["rule"].as_str().unwrap().into()).collect()
    }
}
