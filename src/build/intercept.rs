//! Rewriting compiler commands as a build runs them, for builds that keep no record to replay.
//!
//! `intercept.c` restarts each compiler as cubreak, which reads its [`InterceptConfig`], runs the rewritten
//! command, and leaves a [`Compile`] in the log.

use std::{
    cell::RefCell,
    env,
    ffi::OsString,
    fs,
    io::{self, Write},
    os::unix::{fs::OpenOptionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{
    Settings,
    cures::{Curable, Cures},
    instrumentation,
    jobs::{COMPILER_VARIABLES, Failure, Results, without_caches},
    shim,
};
use crate::{
    artifact::loader::Environment,
    base::{files, paths, process, progress, text, workspace},
    instrument::Instrumentation,
    nvcc::{CompilerCommand, Dialect},
    source::includes,
};

/// The first argument with which `intercept.c` starts cubreak.
pub const INTERCEPTED: &str = "intercepted-compiler";
/// Set for every process of the build but the real compilers.
pub const INTERCEPTOR: &str = "CUBREAK_INTERCEPTOR";
const CONFIG: &str = "CUBREAK_INTERCEPT";

/// Which files get debug info beyond those that are named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cover {
    Named,
    EveryCudaFile,
    /// Those, and the project's own host files.
    EveryFile,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InterceptConfig {
    /// `None` for a trial, in which nothing gets debug info.
    pub settings: Option<Settings>,
    /// nvcc's flags that the user's build was found to have had.
    pub flags: Vec<String>,
    /// Whether that build had no `-G`, whatever the build file says now.
    pub had_no_device_debug: bool,
    pub instrumentation: Instrumentation,
    pub cover: Cover,
    /// Sources and headers, by their whole paths or by the ends of them.
    pub files: Vec<PathBuf>,
    /// The folder of ours that the build runs in.
    pub site: PathBuf,
    /// The top of the project's sources.
    pub project: PathBuf,
    /// Whether the build is the running program's own, which may write where it likes, unchanged.
    pub at_run_time: bool,
    /// Whether commands are only logged, and each makes an empty file.
    pub only_lists: bool,
}

/// What became of one call of a compiler.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Compile {
    pub sources: Vec<PathBuf>,
    pub output: PathBuf,
    /// As it was run, in shell.
    pub command: String,
    pub is_cuda: bool,
    pub is_debugged: bool,
    /// The compiler, and the headers of a CUDA or debugged source.
    pub read: Vec<PathBuf>,
    /// The folder that cargo gave the build script behind it.
    pub out_dir: Option<PathBuf>,
    /// Where it ran, and the variables of the build's own that a compiler heeds.
    pub folder: PathBuf,
    pub environment: Environment,
    /// What there is to tell of `-G` having failed.
    pub cured: Vec<String>,
    /// Whether `-lineinfo` took the place of `-G`.
    pub has_lines_only: bool,
    pub failure: Option<Failure>,
}

impl InterceptConfig {
    /// Makes the processes that get `environment` follow these settings.
    pub fn impose(&self, workspace: &Path, environment: &mut Environment, dry_run: bool) -> Result<()> {
        let text = serde_json::to_string(self)?;
        let file = self.site.join(format!("intercept-{}.json", workspace::digest([&text])));
        if !dry_run {
            workspace::write_whole(&file, text)?;
        }
        let own = process::own_program()?;
        let mut set = |name: &str, value: &Path| environment.0.insert(name.into(), value.to_string_lossy().into());
        set(INTERCEPTOR, &own);
        set(CONFIG, &file);
        set("CCACHE_DISABLE", "1".as_ref());
        if !self.instrumentation.sites.is_empty() {
            instrumentation::request(&self.instrumentation, Cures::default(), environment)?;
        }
        shim::intercept_compilers(workspace, environment, dry_run)
    }

    pub fn log(&self) -> PathBuf {
        self.site.join("compiles")
    }

    /// Every compile in the log, with the file that tells of it.
    pub fn logged(&self) -> Vec<(PathBuf, Compile)> {
        let read = |file: PathBuf| Some((file.clone(), serde_json::from_slice(&fs::read(file).ok()?).ok()?));
        files::entries(&self.log()).filter(|file| !paths::name(file).starts_with('.')).filter_map(read).collect()
    }

    /// Whether a compile of these files gets debug info.
    pub fn covers(&self, compile: &Compile) -> bool {
        let is_named = |file: &PathBuf| self.files.iter().any(|named| file.ends_with(named));
        compile.sources.iter().chain(&compile.read).any(is_named)
            || self.cover != Cover::Named && compile.is_cuda
            || self.cover == Cover::EveryFile
                && compile
                    .sources
                    .iter()
                    .any(|source| source.starts_with(&self.site) || source.starts_with(&self.project))
    }

    fn as_user_built(&self, command: &mut CompilerCommand) {
        command.override_with(&self.flags);
        if self.had_no_device_debug && command.dialect == Dialect::Nvcc {
            command.remove(&["-G"]);
        }
    }

    /// `debug` says whether its sources are among those that get debug info.
    pub fn rewrite(&self, command: &mut CompilerCommand, settings: Settings, debug: bool, output: &Path) -> Result<()> {
        self.as_user_built(command);
        settings.apply(command, debug, output, &self.site)?;
        if !self.instrumentation.sites.is_empty() {
            instrumentation::leave_readable(command, debug);
        }
        Ok(())
    }

    /// Whether a program that compiles as it runs would keep this file, and the debug code in it.
    fn is_kept_by_program(&self, output: &Path) -> bool {
        let is_scratch = output.starts_with(paths::real(env::temp_dir())) || output.starts_with("/dev");
        self.at_run_time && !workspace::holds(output) && (!is_scratch || output.starts_with(&self.project))
    }
}

/// Stands in for the compiler that `words` call, and gives its exit code.
pub fn stand_in(words: &[OsString]) -> Result<u8> {
    let (program, arguments) = words.split_first().context("no compiler was named")?;
    if instrumentation::is_device_step(program, arguments) {
        return instrumentation::stand_in(program, arguments);
    }
    let as_it_was = || Err(Command::new(program).args(arguments).env_remove(INTERCEPTOR).exec().into());
    let Some(command) = buildable(words) else { return as_it_was() };
    let file = env::var_os(CONFIG).context("cubreak's settings are missing from the environment")?;
    let config: InterceptConfig = serde_json::from_slice(&fs::read(file).context("cannot read cubreak's settings")?)?;

    let output = paths::real(command.value("-o").or(command.value("-odir")).unwrap_or("."));
    let mut compile = Compile { output: output.clone(), ..describe(&command, &config) };
    let entry = config.log().join(workspace::digest(
        compile.sources.iter().chain([&output]).map(|file| file.as_os_str().as_encoded_bytes()),
    ));
    let log = |compile: &Compile| workspace::write_whole(&entry, serde_json::to_vec(compile)?);
    if config.is_kept_by_program(&output) {
        let cause = format!("the build writes {}, which is outside cubreak's own folder", output.display());
        compile.is_debugged.then(|| progress::say(&format!("cubreak: no debug info is added, because {cause}")));
        return as_it_was();
    }
    let log = |compile: &Compile| if compile.sources.is_empty() { Ok(()) } else { log(compile) };
    let mut absorbed = command.clone();
    absorbed.absorb_environment();
    if config.only_lists {
        config.as_user_built(&mut absorbed);
        log(&Compile { command: text::command_line(absorbed.words()), ..compile })?;
        fs::File::options().write(true).create(true).truncate(true).mode(0o755).open(&output).ok();
        return Ok(0);
    }
    log(&compile)?;

    let last = RefCell::new(None);
    let attempt = |settings: Option<Settings>| -> Result<String> {
        let (mut rewritten, mut environment) = (absorbed.clone(), Environment::default());
        match settings {
            Some(settings) => config.rewrite(&mut rewritten, settings, compile.is_debugged, &output)?,
            None => config.as_user_built(&mut rewritten),
        }
        if let Some(settings) = settings.filter(|settings| settings.cures.edit_ptx()) {
            instrumentation::request(&config.instrumentation, settings.cures, &mut environment)?;
        }
        let mut call = Command::new(program);
        // A response file stays one where it can, since what it holds may not fit a command line.
        if rewritten == command {
            call.args(arguments)
        } else {
            call.args(&rewritten.words()[1..])
        };
        let done =
            without_caches(&mut call).env_remove(INTERCEPTOR).envs(environment.0).stdin(Stdio::inherit()).output()?;
        let (command, succeeded) = (text::command_line(rewritten.words()), done.status.success());
        let output = String::from_utf8_lossy(&[&done.stdout[..], &done.stderr].concat()).into_owned();
        last.replace(Some(done));
        if succeeded { Ok(command) } else { Err(Failure { command, output }.into()) }
    };
    let (results, mut cured) = (Results::in_workspace(&config.site), Vec::new());
    let outcome = match config.settings.filter(|_| compile.is_debugged && compile.is_cuda) {
        Some(asked) => Curable { command: &absorbed, folder: paths::current(), results: &results }
            .with_cures(asked, |line| cured.push(line.into()), |it| attempt(Some(it)))
            .map(|(command, settings)| (command, settings.level != asked.level)),
        None => attempt(config.settings).map(|command| (command, false)),
    };
    match outcome {
        Ok((command, has_lines_only)) => compile = Compile { command, has_lines_only, cured, ..compile },
        Err(error) => compile.failure = Some(error.downcast()?),
    }
    log(&compile)?;
    let done = last.into_inner().context("no compiler was run")?;
    io::stdout().write_all(&done.stdout)?;
    io::stderr().write_all(&done.stderr)?;
    Ok(done.status.code().map_or(1, |code| code as u8))
}

/// The command, unless it only asks the compiler a question or tries it out for a configure script.
fn buildable(words: &[OsString]) -> Option<CompilerCommand> {
    const QUESTIONS: [&str; 7] = ["-E", "-M", "-MM", "-dryrun", "--dryrun", "-###", "-fsyntax-only"];
    const TRIALS: [&str; 5] = ["/CompilerId", "/CMakeScratch/", "/CMakeTmp", "/meson-private/", "/conftest."];
    let words: Vec<String> = words.iter().map(|word| word.to_str().map(String::from)).collect::<Option<_>>()?;
    let command = CompilerCommand::parse(&words)?.expand_response_files(paths::current()).ok()?;
    let is_trial =
        |file: &str| TRIALS.iter().any(|mark| format!("{}/{file}", paths::current().display()).contains(mark));
    let is_question = QUESTIONS.iter().any(|option| command.has(option)) || !command.has("");
    (!is_question && !command.all("").any(|input| is_trial(&input.value))).then_some(command)
}

fn describe(command: &CompilerCommand, config: &InterceptConfig) -> Compile {
    let heeded = COMPILER_VARIABLES.into_iter().chain(["PATH", "LD_LIBRARY_PATH"]);
    let mut compile = Compile {
        sources: command.sources().map(paths::real).collect(),
        is_cuda: command.compiles_cuda(),
        folder: paths::current().into(),
        environment: Environment(heeded.filter_map(|name| Some((name.into(), env::var(name).ok()?))).collect()),
        out_dir: env::var_os("OUT_DIR").map(PathBuf::from),
        ..Compile::default()
    };
    if compile.is_cuda || config.covers(&compile) {
        let folders = command.include_folders(paths::current());
        compile.read = compile.sources.iter().flat_map(|source| includes::reachable(source, &folders)).collect();
        compile.read.push(paths::current().join(&command.program));
    }
    Compile { is_debugged: !compile.sources.is_empty() && config.covers(&compile), ..compile }
}
