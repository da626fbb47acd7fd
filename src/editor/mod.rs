//! A configuration for VS Code's `cuda-gdb` debugger type, or `cppdbg` on the CPU, and the task that rebuilds for it.
//!
//! The editor reads `launch.json` before it runs the task. So whatever a rebuild can change, such as the
//! line that a kernel starts on, is in a gdb script that the task rewrites and the configuration only names.

mod settings_file;

use std::{
    borrow::Cow,
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use anyhow::{Result, ensure};
use regex::Regex;
use serde_json::{Value, json};
use settings_file::{Kind, SettingsFile};

use crate::{
    backend,
    base::{
        paths, process, text,
        workspace::{self, Workspace},
    },
    debugger::{LaunchSpec, Processor, script},
    machine::tools,
    session::DebugRequest,
};

/// What the editor is given for one session.
pub struct Setup {
    /// As the editor lists it.
    pub name: String,
    /// What the editor needs for it.
    pub extension: &'static str,
    pub configuration: Value,
    pub task: Value,
    pub script: String,
    script_file: PathBuf,
    /// The folder that the editor opens.
    root: PathBuf,
}

impl Setup {
    pub fn of(spec: &LaunchSpec, request: &DebugRequest) -> Result<Self> {
        let root = root(&request.build.folder);
        let locations: Vec<_> = spec.breakpoints.iter().map(|breakpoint| breakpoint.location.as_str()).collect();
        let at = if locations.is_empty() { String::new() } else { format!(" at {}", locations.join(", ")) };
        let is_on_cpu = spec.processor == Processor::Cpu;
        let on = if is_on_cpu { " on the CPU" } else { "" };
        let subject = text::printable(&format!("{}{at}{on}", paths::name(&spec.program))).replace("${", "$ {");
        let (name, label) = (format!("cubreak: {subject}"), format!("cubreak: build {subject}"));
        let script_file = Workspace::path_for(&root)?.join(format!("editor-{}.gdb", workspace::digest([&name])));

        let (arguments, spelled) = arguments(&spec.arguments);
        // gdb starts the program through `$SHELL`, and the arguments are quoted for this one.
        let variables = [("SHELL".to_owned(), script::SHELL.to_owned())].into_iter().chain(spelled);
        let program = literal(&spec.program)?;
        let (debugger, source) = (literal(&spec.debugger.path)?, format!("source {}", literal(&script_file)?));
        let mut configuration = match spec.processor {
            Processor::Gpu => {
                json!({ "type": "cuda-gdb", "args": arguments, "debuggerPath": debugger, "initCommands": [source] })
            }
            Processor::Cpu => json!({
                "type": "cppdbg",
                "MIMode": "gdb",
                "miDebuggerPath": debugger,
                "setupCommands": [{ "text": source }],
                "args": spec.arguments.iter().map(|word| literal(word.as_ref())).collect::<Result<Vec<_>>>()?,
            }),
        };
        let common = [
            ("name", name.clone().into()),
            ("request", "launch".into()),
            ("program", program.clone().into()),
            ("cwd", literal(spec.folder.as_deref().unwrap_or(&request.build.folder))?.into()),
            ("environment", variables.map(|(name, value)| json!({ "name": name, "value": value })).collect::<Value>()),
            ("preLaunchTask", label.clone().into()),
        ];
        common.into_iter().for_each(|(key, value)| configuration[key] = value);
        // The folder is left to the configuration, where the user can change it.
        let preparation =
            script::standalone(&LaunchSpec { folder: None, ..spec.clone() }, backend::of(spec.processor))?;
        let preparation = as_linespecs(&preparation);
        let script = format!("file {}\n{preparation}", text::c_string(&program));
        let extension = if is_on_cpu { "Microsoft's C/C++ extension" } else { "NVIDIA's Nsight extension" };
        Ok(Self { name, extension, configuration, task: task(&label, request)?, script, script_file, root })
    }

    pub fn files(&self) -> [PathBuf; 2] {
        ["launch.json", "tasks.json"].map(|name| self.root.join(".vscode").join(name))
    }

    /// Writes the gdb script, which is in cubreak's own folder.
    pub fn write_script(&self) -> Result<()> {
        let _locked = Workspace::open(&self.root)?;
        workspace::write_whole(&self.script_file, &self.script)
    }

    /// Writes both of the editor's files, or neither if one cannot be understood.
    pub fn write_settings(&self) -> Result<()> {
        let [launch, tasks] = self.files();
        let launch = SettingsFile::with_entry(&launch, Kind::LAUNCH, &self.configuration)?;
        let tasks = SettingsFile::with_entry(&tasks, Kind::TASKS, &self.task)?;
        tasks.save()?;
        launch.save()
    }
}

/// Writes each `break` as `FILE:LINE`. The extension takes one with `-source` for its own, and deletes it
/// as soon as the user has a breakpoint in the same file.
fn as_linespecs(script: &str) -> Cow<'_, str> {
    static BREAK: LazyLock<Regex> = LazyLock::new(|| text::pattern(r#"(?m)^break -source ('[^']*'|"[^"]*") -line "#));
    BREAK.replace_all(script, "break $1:")
}

/// The nearest folder that has `.vscode` or is a checkout, or else the current one.
/// The `.vscode` in a home folder holds extensions, not a project's settings.
fn root(start: &Path) -> PathBuf {
    let home = dirs::home_dir().map(paths::real);
    let mut folders = start.ancestors().take_while(|folder| Some(*folder) != home.as_deref());
    let found = folders.find(|folder| folder.join(".vscode").is_dir() || folder.join(".git").exists());
    found.unwrap_or(start).into()
}

fn task(label: &str, request: &DebugRequest) -> Result<Value> {
    let mut command = literal(&process::own_program()?)?;
    let mut arguments = task_arguments(request);
    if arguments.iter().any(|word| word.contains("${")) {
        arguments = vec!["-c".into(), unexpanded(&text::command_line([&command].into_iter().chain(&arguments)))];
        command = "/bin/sh".into();
    }
    // An editor that was started from a menu has not loaded the modules that this shell has.
    let mut variables = serde_json::Map::new();
    if let Some(folder) = tools::nvcc().ok().as_deref().and_then(Path::parent) {
        variables.insert("PATH".into(), format!("{}:${{env:PATH}}", literal(folder)?).into());
    }
    variables.insert("CUBREAK_DIR".into(), literal(&workspace::home()?)?.into());
    Ok(json!({
        "label": label,
        "type": "process",
        "command": command,
        "args": arguments,
        "options": { "cwd": literal(&request.build.folder)?, "env": variables },
        "problemMatcher": [],
    }))
}

/// The arguments that cubreak was given, but for the program's own and those that are about this one run.
fn task_arguments(request: &DebugRequest) -> Vec<String> {
    let own = request.words.len().saturating_sub(request.arguments.len());
    let (mut kept, mut words) = (Vec::new(), request.words.iter().take(own).skip(1).cloned());
    while let Some(word) = words.next() {
        match word.as_str() {
            "--vscode" => kept.push("--vscode-task".into()),
            "--format" => drop(words.next()),
            _ if word == "--dry-run" || word.starts_with("--format=") => {}
            _ => kept.push(word),
        }
    }
    kept
}

/// A path that the editor will take as it is. It has no escape for `${`, and sends gdb one line at a time.
fn literal(path: &Path) -> Result<String> {
    let text = path.to_str().filter(|text| !text.contains("${") && !text.contains(char::is_control));
    ensure!(text.is_some(), "VS Code has no way to be given the path {path:?}");
    Ok(text.unwrap_or_default().into())
}

/// A line of shell with nothing in it for the editor to substitute. Each `$` is within single quotes already.
fn unexpanded(line: &str) -> String {
    line.replace("${", "$''{")
}

/// The program's arguments as one line of shell, and the variables that stand for control characters in it.
/// Not as a list, which the debugger's extension would join with semicolons.
fn arguments(words: &[String]) -> (String, BTreeSet<(String, String)>) {
    let (mut line, mut variables) = (String::new(), BTreeSet::new());
    for character in unexpanded(&text::command_line(words)).chars() {
        if character.is_control() {
            let name = format!("CUBREAK_CHARACTER_{}", u32::from(character));
            line += &format!("'\"${name}\"'");
            variables.insert((name, character.into()));
        } else {
            line.push(character);
        }
    }
    (line, variables)
}
