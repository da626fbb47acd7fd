//! The gdb script of a launch. It has plain commands only, because cuda-gdb may have no Python.
//!
//! Stops that the user should not see are passed over by the breakpoints' own commands. So the script does
//! the same under GDB/MI, at a prompt and in an editor.

use anyhow::{Result, ensure};

use super::{
    Device, Entry, Hook, LaunchSpec,
    breakpoints::{self, GdbBreakpoint},
    children, typed,
};
use crate::base::text;

/// gdb starts the program through `$SHELL`, whose start-up files could change its environment.
pub const SHELL: &str = "/bin/sh";
/// Holds the last breakpoint number of ours.
pub(super) const LAST_OWN: &str = "$cubreak_last";
/// Holds the user's setting while the pager is off.
pub(super) const PAGINATION: &str = "$cubreak_pagination";

/// The script that a session starts with. It leaves the program ready to be run or resumed.
pub fn of(spec: &LaunchSpec, device: &dyn Device) -> Result<String> {
    let mut lines = Vec::new();
    if spec.mode.is_interactive() {
        lines.push(format!("set {PAGINATION} = $_gdb_setting(\"pagination\")\nset pagination off"));
        lines.extend(typed::can_rebuild(spec).then(|| typed::rebuild_command(&spec.entry)));
    }
    lines.extend(settings(spec, device)?);
    let mut renewals = Vec::new();
    for (at, breakpoint) in breakpoints::of(spec, device).iter().enumerate() {
        lines.extend(breakpoint.commands(Some(&number_variable(at))));
        renewals.extend(breakpoint.renewal(&number_variable(at)));
    }
    let on_load = device.load_hook().filter(|_| !renewals.is_empty());
    lines.extend(on_load.map(|function| hook(&Hook { function: function.into(), commands: renewals })));
    lines.extend(spec.hooks.iter().map(hook));
    lines.extend(entry(&spec.entry)?);
    lines.push(format!("with language c -- set {LAST_OWN} = $_isvoid($bpnum) ? 0 : $bpnum"));
    lines.extend(spec.restored.iter().map(typed::TypedBreakpoint::commands));
    Ok(lines.join("\n") + "\n")
}

/// The settings and the user's breakpoints alone, for a debugger that cubreak does not watch.
pub fn standalone(spec: &LaunchSpec, device: &dyn Device) -> Result<String> {
    let mut lines = settings(spec, device)?;
    let breakpoints = breakpoints::of(spec, device);
    let own = breakpoints.iter().filter(|breakpoint| !breakpoint.is_probe);
    lines.extend(own.flat_map(|breakpoint| GdbBreakpoint::commands(breakpoint, None)));
    lines.extend(spec.hooks.iter().map(hook));
    Ok(lines.join("\n") + "\n")
}

/// The variable that holds gdb's number for one of our breakpoints.
pub(super) fn number_variable(at: usize) -> String {
    format!("$cubreak_break_{at}")
}

fn settings(spec: &LaunchSpec, device: &dyn Device) -> Result<Vec<String>> {
    let mut commands = vec!["set breakpoint pending on".to_owned()];
    commands.extend(device.settings(spec));
    let shell = spec.environment.get("SHELL").filter(|shell| shell != SHELL).map(|shell| ("SHELL".to_owned(), shell));
    let variables = shell.into_iter().chain(spec.environment.0.clone());
    commands.extend(spec.unset.iter().map(|name| format!("unset environment {name}")));
    commands.extend(variables.map(|(name, value)| format!("set environment {name}={value}")));
    commands.extend(spec.folder.iter().map(|folder| format!("set cwd {}", folder.display())));
    commands.extend(spec.children.iter().map(|_| "set print inferior-events off".into()));

    let generated = spec.generated_sources.iter().map(|folder| text::c_string(&folder.to_string_lossy()));
    commands.extend(generated.map(|folder| format!("directory {folder}")));
    let files = spec.targets().filter_map(breakpoints::substitution);
    let folders =
        spec.source_folders.iter().map(|(from, to)| (from.to_string_lossy().into(), to.to_string_lossy().into()));
    for (from, to) in files.chain(folders) {
        let command = format!("set substitute-path {} {}", text::c_string(&from), text::c_string(&to));
        // Only the showing of source depends on it, so one that cannot be written is left out.
        if !commands.contains(&command) && !(from + &to).contains(char::is_control) {
            commands.push(command);
        }
    }
    let mut commands: Vec<_> = commands.into_iter().map(one_command).collect::<Result<_>>()?;
    if let Entry::Child { .. } = spec.entry {
        // Its libraries were hidden during the attach. The driver must not be seen before the settings are made.
        commands.push("set sysroot target:".into());
    }
    commands.extend(spec.setup.iter().cloned());
    Ok(commands)
}

fn hook(hook: &Hook) -> String {
    let commands: String = hook.commands.iter().map(|command| format!("  {command}\n")).collect();
    format!("break -qualified {}\ncommands\n  silent\n{commands}  continue\nend", hook.function)
}

/// The commands that get the debugger its process, or that prepare one that it has.
fn entry(entry: &Entry) -> Result<Vec<String>> {
    Ok(match entry {
        Entry::Run | Entry::Attach { .. } => Vec::new(),
        // cuda-gdb sets up the driver when the program next stops, which must be before CUDA starts.
        Entry::Child { .. } => vec![hook(&Hook { function: children::RELEASED.into(), commands: Vec::new() })],
        Entry::Server { command, log } => vec![
            // Otherwise `run`, once the program has ended, would start it on this machine.
            "set auto-connect-native-target off".into(),
            "set remotetimeout 60".into(),
            // While the command's standard error is open, gdb polls it after every byte of every library that it fetches.
            one_command(format!("target remote | exec {} 2> {}", text::command_line(command), text::quoted_path(log)))?,
        ],
        // It takes the rest of the line as it is.
        Entry::Core { file } => vec![one_command(format!("target cudacore {}", file.display()))?],
    })
}

/// Refuses what gdb would read as two commands, or as half of one.
fn one_command(command: String) -> Result<String> {
    ensure!(
        !command.contains(char::is_control) && !command.ends_with('\\'),
        "gdb has no way to be told this: {command:?}"
    );
    Ok(command)
}
