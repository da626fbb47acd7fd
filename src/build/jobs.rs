//! Running one step into a folder of its own, unless an earlier run left the same result there.
//!
//! A step runs in a temporary folder that is renamed when it is whole. So after an interrupt, a
//! kill or a full disk, a result is complete, or has no stamps and is made again.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::{
    artifact::loader::Environment,
    base::{files, paths, text, workspace},
    nvcc::CompilerCommand,
    project::recorded,
    sandbox::{self, Reads, Stamps},
};

/// Stands for the result's folder in a job's calls, until that is known.
pub const HERE: &str = "/cubreak-result";
pub const DEPENDENCY_FILE: &str = "cubreak.d";
const STAMP_FILE: &str = "cubreak-inputs";
/// Variables that change what a compiler makes.
pub const COMPILER_VARIABLES: [&str; 5] =
    ["NVCC_CCBIN", "CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH", "LIBRARY_PATH"];
/// A result that no build has used for this long is deleted.
const KEPT_UNUSED: Duration = Duration::from_secs(14 * 24 * 60 * 60);

#[derive(Default)]
pub struct Job {
    /// The folder that the calls run in.
    pub folder: PathBuf,
    pub calls: Vec<Vec<String>>,
    pub environment: Environment,
    /// The name of the file that they make in [`HERE`].
    pub product: String,
    /// What they read, beyond what they list in [`DEPENDENCY_FILE`].
    pub inputs: Vec<PathBuf>,
    /// What else sets it apart from other jobs, as the files that are put in [`HERE`] beforehand do.
    pub identity: String,
    /// The command to name if it fails, where the calls are only that command's parts.
    pub shown_as: Option<String>,
}

impl Job {
    /// The words that give a call its environment.
    fn assignments(&self) -> Vec<String> {
        let assignments = self.environment.0.iter().map(|(name, value)| format!("{name}={value}"));
        (!self.environment.0.is_empty()).then(|| "env".into()).into_iter().chain(assignments).collect()
    }
}

/// A compiler's complaint, as it gave it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Failure {
    pub command: String,
    pub output: String,
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "this command failed:\n  {}\n{}", self.command, self.output.trim_end())
    }
}

impl std::error::Error for Failure {}

/// The folder of all results.
pub struct Results(PathBuf);

impl Results {
    pub fn in_workspace(workspace: &Path) -> Self {
        Self(workspace.join("results"))
    }

    /// Deletes what interrupted runs left, and what has long been unused. The workspace must be locked.
    pub fn tidy(&self) {
        for folder in files::entries(&self.0) {
            let unused = paths::modified(&folder.join(STAMP_FILE)).and_then(|used| used.elapsed().ok());
            if unused.is_none_or(|unused| unused > KEPT_UNUSED) || paths::name(&folder).starts_with('.') {
                fs::remove_dir_all(&folder).ok();
            }
        }
    }

    fn folder_of(&self, job: &Job) -> PathBuf {
        let variables = COMPILER_VARIABLES.map(|name| env::var(name).unwrap_or_default());
        let folder = job.folder.to_string_lossy().into_owned();
        self.0.join(workspace::digest(
            job.calls.iter().flatten().chain(&variables).chain(&job.assignments()).chain([&folder, &job.identity]),
        ))
    }

    pub fn product_of(&self, job: &Job) -> PathBuf {
        self.folder_of(job).join(&job.product)
    }

    /// The job as lines of shell.
    pub fn commands_of(&self, job: &Job) -> Vec<String> {
        let folder = text::quoted_path(&job.folder);
        let result = self.folder_of(job);
        let line = |call: &Vec<String>| text::command_line([job.assignments(), placed(call, &result)].concat());
        job.calls.iter().map(|call| format!("cd {folder} && {}", line(call))).collect()
    }

    /// Whether the job's result is there, and nothing that it was made from has changed.
    fn is_current(&self, job: &Job) -> bool {
        let file = self.folder_of(job).join(STAMP_FILE);
        let is_current = Stamps::load(&file).is_some_and(|then| then.are_current());
        is_current && fs::File::open(file).and_then(|file| file.set_modified(SystemTime::now())).is_ok()
    }

    /// The job's product, if it need not be made.
    pub fn kept(&self, job: &Job) -> Option<PathBuf> {
        self.is_current(job).then(|| self.product_of(job))
    }

    /// What a compiler prints when it is asked a question, such as which steps it would run.
    pub fn answer(&self, question: &CompilerCommand, folder: &Path, environment: &Environment) -> Result<String> {
        const ANSWER: &str = "answer.txt";
        let line = text::command_line(question.words());
        let job = Job {
            folder: folder.into(),
            calls: vec![in_shell(&format!("{line} > \"$0/{ANSWER}\" 2>&1 || ! cat \"$0/{ANSWER}\""))],
            environment: environment.clone(),
            product: ANSWER.into(),
            inputs: Vec::from_iter(which::which_in(&question.program, environment.get("PATH"), folder)),
            shown_as: Some(line),
            ..Job::default()
        };
        text::read(&self.obtain(&job, || (), |_| Ok(()))?)
    }

    /// The job's product. If that has to be made, `starting` is called, and `seed` is given the folder before the calls are.
    pub fn obtain(
        &self,
        job: &Job,
        starting: impl FnOnce(),
        seed: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        if !self.is_current(job) {
            starting();
            self.run(job, seed)?;
        }
        Ok(self.product_of(job))
    }

    fn run(&self, job: &Job, seed: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        workspace::create_private(&self.0)?;
        let scratch = tempfile::tempdir_in(&self.0).with_context(|| format!("cannot write to {}", self.0.display()))?;
        let started = SystemTime::now();
        seed(scratch.path())?;
        for call in job.calls.iter().map(|call| placed(call, scratch.path())) {
            let mut command = Command::new(&call[0]);
            command.args(&call[1..]).current_dir(&job.folder).envs(&job.environment.0);
            let finished =
                sandbox::run_once(without_caches(&mut command), self.0.parent().unwrap_or(&self.0), Reads::Direct)?;
            if !finished.status.success() {
                let command = job.shown_as.clone().unwrap_or_else(|| text::command_line(&call));
                return Err(Failure { command, output: finished.output }.into());
            }
        }

        let headers = recorded::in_dependency_file(&scratch.path().join(DEPENDENCY_FILE), &job.folder);
        let tools =
            job.calls.iter().filter_map(|call| which::which_in(&call[0], env::var_os("PATH"), &job.folder).ok());
        let read: Vec<_> = job.inputs.iter().cloned().chain(headers.unwrap_or_default()).chain(tools).collect();
        let result = self.folder_of(job);
        fs::remove_dir_all(&result).ok();
        fs::rename(scratch.keep(), &result).with_context(|| format!("cannot write {}", result.display()))?;
        // A file that was saved while the compiler ran may not be the one that it read.
        if read.iter().filter_map(|file| paths::modified(file)).any(|time| time > started && time <= SystemTime::now())
        {
            return Ok(());
        }
        let mut stamps = Stamps::default();
        stamps.add(read.into_iter().chain([result.join(&job.product)]).flat_map(|file| [paths::real(&file), file]));
        stamps.save(&result.join(STAMP_FILE))
    }
}

/// The call of a line of shell, which knows the result's folder as `$0`.
pub fn in_shell(line: &str) -> Vec<String> {
    ["/bin/sh", "-c", line, HERE].map(String::from).into()
}

/// Keeps compiler caches out in both directions, also where one stands in for the compiler by a link.
pub fn without_caches(command: &mut Command) -> &mut Command {
    CompilerCommand::FLAG_VARIABLES
        .iter()
        .fold(command, |command, name| command.env_remove(name))
        .env("CCACHE_DISABLE", "1")
}

fn placed(call: &[String], folder: &Path) -> Vec<String> {
    call.iter()
        .map(|word| word.strip_prefix(HERE).map_or_else(|| word.clone(), |rest| format!("{}{rest}", folder.display())))
        .collect()
}
