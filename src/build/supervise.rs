//! Running a project's build tool in a sandbox, with its compilers intercepted.

use std::{
    collections::HashSet,
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    process::Command,
    sync::mpsc::{self, RecvTimeoutError},
    time::Duration,
};

use anyhow::{Result, anyhow};

use super::{
    incremental::Built,
    intercept::InterceptConfig,
    jobs::Failure,
    proof::Guess,
    tools::{BuildSite, Tool},
};
use crate::{
    artifact::loader::Environment,
    base::{paths, process, progress::Progress},
    machine::tools,
    sandbox::{self, Reads, View},
};

const LOOK_EVERY: Duration = Duration::from_millis(200);

/// A build that succeeded without compiling any file of the breakpoints.
#[derive(Debug)]
pub struct NeverCompiled(String);

impl std::fmt::Display for NeverCompiled {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for NeverCompiled {}

/// Tries the tool's ways to build in turn, and gives what the first to succeed made and ran.
pub fn run(tool: &dyn Tool, site: &BuildSite, guess: &Guess, config: &InterceptConfig, view: &mut View) -> Built {
    let environment = environment(config, view)?;
    tool.adapt(view)?;
    let earlier: HashSet<_> = config.logged().into_iter().map(|(entry, _)| entry).collect();
    let mut first_failure = None;
    for mut commands in tool.ways(site, guess)? {
        let mut shown: Vec<_> = commands.iter().map(process::shown).collect();
        let mut output = Ok(String::new());
        for command in &mut commands {
            output = output.and_then(|_| watch(command.envs(&environment.0), site, config, view, tool.reads()));
        }
        let mut logged = config.logged();
        let failure = logged.iter_mut().find_map(|(entry, compile)| Some((entry.clone(), compile.failure.take()?)));
        let is_compiled = logged.iter().any(|(_, compile)| compile.is_debugged);
        // With empty files for its objects, a build may well fail after the last compile that matters.
        let is_listed = |file: &PathBuf| logged.iter().any(|(_, compile)| compile.sources.contains(file));
        if config.only_lists && is_compiled && (output.is_ok() || site.wanted.files.iter().all(is_listed)) {
            return Ok(Default::default());
        }
        let outcome = match (output, failure) {
            (Ok(_), _) if config.only_lists => Err(never_compiled(site, &shown).into()),
            // Another way would meet the same error, unless it is in a file that is not wanted.
            (Err(_), Some((entry, failure))) if tool.has_other_folders() => {
                std::fs::remove_file(entry).map_err(Into::into).and(Err(failure.into()))
            }
            (Err(_), Some((_, failure))) => return Err(failure.into()),
            (Err(error), None) => Err(error),
            (Ok(output), _) if tool.tracks_changes() || is_compiled => tool.outputs(site, &output),
            (Ok(_), _) => Err(never_compiled(site, &shown).into()),
        };
        match outcome {
            Ok(outputs) => {
                let new = logged.into_iter().filter(|(entry, compile)| compile.is_debugged && !earlier.contains(entry));
                shown.extend(new.map(|(_, compile)| compile.command));
                return Ok((outputs, shown));
            }
            // A compiler's error says more than that another folder has no such target.
            Err(error) if first_failure.is_none() || !tool.has_other_folders() => first_failure = Some(error),
            Err(_) => {}
        }
    }
    Err(first_failure.unwrap_or_else(|| anyhow!("there is no way to build {}", paths::shown(tool.folder()))))
}

fn never_compiled(site: &BuildSite, commands: &[String]) -> NeverCompiled {
    let files: Vec<_> = site.wanted.files.iter().map(|file| paths::shown(file)).collect();
    NeverCompiled(format!(
        "`{}` did not compile {}\nif you build in another way, give it with --build-command 'CMD', or set variables with -D NAME=VALUE",
        commands.last().map_or("", String::as_str),
        if files.is_empty() { "anything".into() } else { files.join(", ") }
    ))
}

fn environment(config: &InterceptConfig, view: &mut View) -> Result<Environment> {
    let mut environment = Environment::default();
    // The user's own shell may have told the linker where the toolkit's libraries are.
    let toolkit = tools::nvcc().ok().and_then(|nvcc| Some(paths::real(nvcc).parent()?.parent()?.join("lib64")));
    if let Some(libraries) = toolkit.filter(|folder| folder.is_dir()) {
        let searched = environment.get("LIBRARY_PATH").map(|own| own + ":").unwrap_or_default();
        environment.0.insert("LIBRARY_PATH".into(), format!("{searched}{}", libraries.display()));
    }
    if config.only_lists {
        // A step that fails for want of a setting, or of a real object, need not keep Make from the wanted compile.
        environment.0.insert("GNUMAKEFLAGS".into(), "-k".into());
    }
    // sccache would compile in the user's server, outside the sandbox. One that is not on PATH starts its own inside.
    if let Ok(sccache) = which::which("sccache") {
        view.write(&sccache, b"#!/bin/sh\ncase $1 in -*) ;; *) exec \"$@\" ;; esac\n")?;
    }
    let free_port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr());
    let settings = [
        ("SCCACHE_SERVER_PORT", free_port.map_or(0, |address| address.port()).to_string()),
        ("SCCACHE_C_CUSTOM_CACHE_BUSTER", format!("{config:?}")),
    ];
    environment.0.extend(settings.map(|(name, value)| (name.into(), value)));
    config.impose(view.layer().workspace(), &mut environment, false)?;
    Ok(environment)
}

/// Runs one command, and tells of the compiles that matter as they begin.
fn watch(
    command: &mut Command,
    site: &BuildSite,
    config: &InterceptConfig,
    view: &mut View,
    reads: Reads,
) -> Result<String> {
    let progress = Progress::new(1);
    config.settings.inspect(|_| progress.say(&format!("Running `{}` in a sandbox", site.abridged(command))));
    let mut said: HashSet<_> = news(config).collect();
    let mut tell = || news(config).filter(|line| said.insert(line.clone())).for_each(|line| progress.say(&line));

    if let Some(folder) = command.get_current_dir().map(Path::to_owned) {
        command.env("PWD", folder);
    }
    let finished = std::thread::scope(|scope| {
        let (busy, done) = mpsc::channel::<()>();
        scope.spawn(move || {
            while done.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout) {
                tell();
            }
            tell();
        });
        let finished = sandbox::run(command, view, reads);
        drop(busy);
        finished
    })?;
    if finished.status.success() {
        return Ok(finished.output);
    }
    let for_people = finished.output.lines().filter(|line| !line.starts_with("{\"reason\":"));
    Err(Failure { command: process::shown(command), output: for_people.collect::<Vec<_>>().join("\n") }.into())
}

fn news(config: &InterceptConfig) -> impl Iterator<Item = String> {
    let compiles = config.logged().into_iter().filter(|(_, compile)| compile.is_debugged || compile.is_cuda);
    compiles.filter_map(|(_, compile)| {
        let (settings, sources) = (config.settings?, compile.sources.iter().map(|source| paths::shown(source)));
        let sources = sources.collect::<Vec<_>>().join(", ");
        Some(match compile.is_debugged {
            _ if !compile.cured.is_empty() => compile.cured.join("\n"),
            true => format!("Compiling {sources} with {}", settings.flags(compile.is_cuda)),
            false => format!("Compiling {sources}"),
        })
    })
}
