//! What must change beside `-G`, so that a compile which works without it still works.
//!
//! `-G` turns the optimiser off, so code stays that it would have removed: a recursion, whose stack ptxas and
//! nvlink then warn of; a call into another file; registers beyond what a kernel's launch bounds allow.

mod sources;

use std::path::Path;

pub use sources::SourceScan;

use crate::nvcc::{Argument, CompilerCommand, Dialect, ObstacleKind};

const NO_STACK_WARNING: &str = "--suppress-stack-size-warning";
const NO_WARNINGS: &str = "--disable-warnings";
/// ptxas options that bring a warning under `-G` which has no switch of its own.
const NOISY_OPTIONS: [&str; 9] = [
    "warn-lmem-usage",
    "warn-on-local-memory-usage",
    "warn-spills",
    "warn-on-spills",
    "lineinfo",
    "generate-line-info",
    "register-usage-level",
    "Ofc",
    "Ofast-compile",
];

/// An option that a debug build must leave out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Removal {
    /// Its position among the command's words.
    pub index: usize,
    pub text: String,
    pub is_lto: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Conflicts {
    pub remove: Vec<Removal>,
    /// Flags for the compile.
    pub add: Vec<String>,
    /// A flag for the device link.
    pub add_to_link: Option<String>,
    /// Whether it must become relocatable device code.
    pub needs_rdc: bool,
}

/// One compile, with what its command alone does not show.
pub struct Context<'a> {
    pub source: &'a Path,
    /// Whether the build system makes it relocatable device code.
    pub is_rdc: bool,
    pub link: &'a [String],
    pub scan: &'a SourceScan,
}

pub fn is_rdc(command: &CompilerCommand) -> bool {
    command.has("-dc") || command.value("-rdc") == Some("true")
}

impl Conflicts {
    /// Those that the command shows by itself.
    pub fn in_flags(command: &CompilerCommand) -> Self {
        if command.dialect != Dialect::Nvcc {
            return Self::default();
        }
        let mut conflicts = Self::default();
        for obstacle in command.effect().obstacles {
            let argument = command.arguments.iter().find(|argument| argument.index == obstacle.index);
            conflicts.remove.extend(argument.map(|it| removal(it, obstacle.kind == ObstacleKind::DeviceLto)));
        }
        // ptxas refuses any character outside ASCII in the source that this copies, even in a comment.
        let copies_source = command.all("-src-in-ptx").chain(command.all("--source-in-ptx"));
        conflicts.remove.extend(copies_source.map(|argument| removal(argument, false)));
        if fails_on_warnings(command, "-Xptxas") && !passes(command, "-Xptxas", &["w", "disable-warnings"]) {
            let has_lineinfo = command.all("-lineinfo").any(|it| !conflicts.removes(it.index));
            if has_lineinfo || passes(command, "-Xptxas", &NOISY_OPTIONS) {
                conflicts.add.push(format!("-Xptxas={NO_WARNINGS}"));
            } else if !is_quiet(command, "-Xptxas") {
                conflicts.add.push(format!("-Xptxas={NO_STACK_WARNING}"));
            }
        }
        conflicts
    }

    pub fn of(command: &CompilerCommand, context: &Context) -> Self {
        let mut conflicts = Self::in_flags(command);
        let is_rdc = context.is_rdc || is_rdc(command);
        if command.dialect != Dialect::Nvcc || command.makes_bare_device_code() {
            return conflicts;
        }
        conflicts.needs_rdc = !is_rdc && context.scan.is_linked_across_files(context.source);
        if !is_rdc && !conflicts.needs_rdc {
            return conflicts;
        }
        let own = command.value("-maxrregcount").and_then(|count| count.parse::<u32>().ok());
        if let Some(limit) = context.scan.register_limit().filter(|&limit| own.is_none_or(|own| own > limit)) {
            conflicts.remove.extend(command.all("-maxrregcount").map(|argument| removal(argument, false)));
            conflicts.add.push(format!("-maxrregcount={limit}"));
        }
        // The compile's flags are often those of the device link as well.
        let link = CompilerCommand::of_flags(Dialect::Nvcc, context.link);
        let both = [command, &link];
        if both.iter().any(|it| fails_on_warnings(it, "-Xnvlink")) && !both.iter().any(|it| is_quiet(it, "-Xnvlink")) {
            conflicts.add_to_link = Some(format!("-Xnvlink={NO_STACK_WARNING}"));
        }
        conflicts
    }

    pub fn removes(&self, index: usize) -> bool {
        self.remove.iter().any(|removal| removal.index == index)
    }

    pub fn count(&self) -> usize {
        self.remove.len() + self.add.len() + usize::from(self.add_to_link.is_some()) + usize::from(self.needs_rdc)
    }

    /// `first`, followed by what else is to be done. `rdc` says how this build system turns that on.
    pub fn advice(&self, first: Option<String>, rdc: &str) -> String {
        let (lto, flags): (Vec<_>, Vec<_>) = self.remove.iter().partition(|removal| removal.is_lto);
        let flags: Vec<_> = flags.iter().map(|removal| format!("`{}`", removal.text)).collect();
        let mut steps = Vec::new();
        steps.extend(lto.first().map(|_| "turn off link-time optimisation of device code in debug builds".into()));
        steps.extend(flags.first().map(|_| format!("leave {} out of debug builds", flags.join(" and "))));
        steps.extend((!self.add.is_empty()).then(|| format!("put `{}` beside -G", self.add.join(" "))));
        steps.extend(self.add_to_link.iter().map(|flag| format!("give `{flag}` to the device link")));
        steps.extend(self.needs_rdc.then(|| format!("{rdc}, since -G keeps a call between device code of two files")));
        let steps = Some(steps.join(", and ")).filter(|steps| !steps.is_empty());
        first.into_iter().chain(steps).collect::<Vec<_>>().join("; for that to work, ")
    }
}

fn removal(argument: &Argument, is_lto: bool) -> Removal {
    Removal { index: argument.index, text: argument.words.join(" "), is_lto }
}

/// Whether nvcc passes one of these options, named without dashes, to a tool.
fn passes(command: &CompilerCommand, tool: &str, options: &[&str]) -> bool {
    let mut names = command.all(tool).flat_map(Argument::items).filter_map(|item| item.split('=').next());
    names.any(|name| options.contains(&name.trim_start_matches('-')))
}

fn fails_on_warnings(command: &CompilerCommand, tool: &str) -> bool {
    command.all("-Werror").flat_map(Argument::items).any(|kind| kind == "all-warnings")
        || passes(command, tool, &["Werror", "warning-as-error"])
}

fn is_quiet(command: &CompilerCommand, tool: &str) -> bool {
    passes(command, tool, &["suppress-stack-size-warning", "w", "disable-warnings"])
}
