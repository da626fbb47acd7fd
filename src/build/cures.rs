//! Why `-G` failed on a file that compiles without it, and what to try next.

use std::{fs, path::Path, sync::LazyLock};

use anyhow::Result;
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use super::{
    Settings,
    jobs::{Failure, Job, Results},
};
use crate::{
    base::{arch::Arch, level::DebugLevel, paths, text},
    nvcc::CompilerCommand,
    source::includes,
};

/// From this GPU on, code for exactly one architecture may have more than 48 KiB of static shared memory.
const FIRST_WITH_LARGE_SHARED: Arch = Arch::new(90);

/// What a compile needed beyond `-G`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cures {
    /// Whether functions that the file only declares get a body, by [`trap_undefined_functions`].
    pub traps_undefined: bool,
    pub large_shared: bool,
    /// Whether [`localize_unused_shared`] applies.
    pub localizes_shared: bool,
    /// Whether `__forceinline__` functions are called. A swap starts so, but assembly that spans two functions fails.
    pub avoids_inlining: bool,
}

impl Cures {
    /// Whether cubreak has to stand in for `cicc`.
    pub fn edit_ptx(self) -> bool {
        self.traps_undefined || self.localizes_shared
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cause {
    UndefinedFunction,
    SharedMemory,
    /// By ptxas or by the compiler's back end, for any other reason.
    Refused,
    /// The machine's state, which may be better the next time.
    OutOfMemory,
}

impl Cause {
    /// `None` if the complaint is about the source.
    fn of(complaint: &str) -> Option<Self> {
        const REFUSED: [&str; 3] = ["ptxas fatal", "ptxas error", "LLVM ERROR"];
        const OUT_OF_MEMORY: [&str; 4] = ["died due to signal", "out of memory", "Killed", "Memory allocation failure"];
        let complaint = complaint.split_whitespace().collect::<Vec<_>>().join(" ");
        let says = |sign: &str| complaint.contains(sign);
        match () {
            () if says("Unresolved extern function") => Some(Self::UndefinedFunction),
            () if says("uses too much shared data") => Some(Self::SharedMemory),
            () if OUT_OF_MEMORY.into_iter().any(says) => Some(Self::OutOfMemory),
            () => (REFUSED.into_iter().any(says) && !says("No space left")).then_some(Self::Refused),
        }
    }

    /// The settings to try next, and what they do.
    fn cure(self, settings: Settings) -> Option<(Settings, &'static str)> {
        let cures = settings.cures;
        match self {
            Self::UndefinedFunction if !cures.traps_undefined => Some((
                Settings { cures: Cures { traps_undefined: true, ..cures }, ..settings },
                "it keeps a call that the optimiser removes, to a function of another file; making that call trap",
            )),
            Self::SharedMemory
                if !cures.large_shared
                    && !cures.localizes_shared
                    && settings.gpu.is_some_and(|gpu| gpu >= FIRST_WITH_LARGE_SHARED) =>
            {
                Some((
                    Settings { cures: Cures { large_shared: true, ..cures }, ..settings },
                    "it keeps shared arrays that the optimiser removes; compiling for this GPU's larger limit",
                ))
            }
            Self::SharedMemory if !cures.localizes_shared => Some((
                Settings { cures: Cures { localizes_shared: true, large_shared: false, ..cures }, ..settings },
                "it keeps shared arrays that the optimiser removes; moving those to local memory",
            )),
            Self::Refused if cures.avoids_inlining => Some((
                Settings { cures: Cures { avoids_inlining: false, ..cures }, ..settings },
                "inlining its __forceinline__ functions",
            )),
            _ => Some((settings.lesser()?, "trying -lineinfo")),
        }
    }
}

impl Settings {
    /// What to fall back to where these are too much for the compiler.
    pub fn lesser(self) -> Option<Self> {
        let lesser = Self { level: DebugLevel::Lines, cures: Cures::default(), ..self };
        (self.level == DebugLevel::Full).then_some(lesser)
    }
}

/// A compile of CUDA sources, as the user's build has it.
pub struct Curable<'a> {
    pub command: &'a CompilerCommand,
    pub folder: &'a Path,
    pub results: &'a Results,
}

impl Curable<'_> {
    /// Compiles with debug info, curing each failure that `-G` causes, and gives the settings that worked. Those are
    /// where the next compile starts, until a source changes. If none work, the error is the first.
    pub fn with_cures<T>(
        &self,
        asked: Settings,
        mut say: impl FnMut(&str),
        attempt: impl Fn(Settings) -> Result<T>,
    ) -> Result<(T, Settings)> {
        let mut note = Job {
            folder: self.folder.into(),
            product: "cured.json".into(),
            identity: format!("{:?}", (self.command.words(), asked)),
            ..Job::default()
        };
        let noted = self.results.kept(&note).and_then(|file| serde_json::from_slice(&fs::read(file).ok()?).ok());
        let start = noted.unwrap_or(asked);
        let sources = Vec::from_iter(self.command.sources().map(|source| paths::real(self.folder.join(source))));
        let names = Vec::from_iter(sources.iter().map(|source| paths::shown(source))).join(", ");

        let (mut settings, mut first_error, mut is_lasting) = (start, None, true);
        let made = loop {
            let error = match attempt(settings) {
                Ok(made) => break made,
                Err(error) => error,
            };
            let complaint = error.downcast_ref::<Failure>().map_or("", |failure| failure.output.trim_end());
            // Whoever set the cap knows what to do without it.
            if settings.register_cap.is_some() && complaint.contains("Insufficient registers") {
                return Err(error);
            }
            // A cure that the compiler refuses is no fault of the source.
            let cause = Cause::of(complaint).or(first_error.as_ref().map(|_| Cause::Refused));
            let cause = cause.filter(|_| settings.level == DebugLevel::Full);
            let Some((next, cure)) = cause.and_then(|cause| cause.cure(settings)) else {
                return Err(first_error.unwrap_or(error));
            };
            if next.level != settings.level {
                say(complaint);
            }
            say(&format!("-G failed on {names}: {cure}"));
            is_lasting &= cause != Some(Cause::OutOfMemory);
            settings = next;
            first_error.get_or_insert(error);
        };
        if settings != start && is_lasting {
            let folders = self.command.include_folders(self.folder);
            let headers = sources.iter().flat_map(|source| includes::reachable(source, &folders));
            note.inputs = headers.chain(sources.iter().cloned()).chain(which::which(&self.command.program)).collect();
            let write = |folder: &Path| Ok(fs::write(folder.join(&note.product), serde_json::to_vec(&settings)?)?);
            self.results.obtain(&note, || (), write)?;
        }
        Ok((made, settings))
    }
}

/// Gives each thread its own copy of the shared variables that the `optimised` PTX does without. The optimiser has
/// shown that nothing passes through them from one thread to another.
pub fn localize_unused_shared(ptx: &str, optimised: &str) -> String {
    // Only a variable that one function alone uses is declared inside it, as a local one must be.
    static DECLARATION: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"(?m)^\t\.shared( [^;\[\n]* ([\w$]+)[\[;])"));
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(concat!(
            r"mov\.u(?:32|64)\s+%\w+, ([\w$]+);\s*",
            r"(?:\{ \.reg \.b64 %tmp;\s*cvt[^;]*;\s*cvta\.shared\.u64\s+(%\w+), %tmp; \}|cvta\.shared\.u64\s+(%\w+), %\w+;)"
        ))
    });
    let addresses = Vec::from_iter(ADDRESS.captures_iter(ptx).map(|found| found.get(1).map_or("", |it| it.as_str())));
    let can_move = |name: &&str| {
        let uses = [", {};", "[{}]", "[{}+"].map(|form| ptx.matches(&form.replace("{}", name)).count());
        !optimised.contains(name) && uses.iter().sum::<usize>() == addresses.iter().filter(|own| own == &name).count()
    };
    let declared = DECLARATION.captures_iter(ptx).filter_map(|found| Some(found.get(2)?.as_str()));
    let moved = Vec::from_iter(declared.filter(can_move));
    let declare = |found: &Captures| match moved.contains(&&found[2]) {
        true => format!("\t.local{}", &found[1]),
        false => found[0].to_owned(),
    };
    let address = |found: &Captures| match found.get(2).or(found.get(3)).filter(|_| moved.contains(&&found[1])) {
        Some(register) => format!("cvta.local.u64 \t{}, {};", register.as_str(), &found[1]),
        None => found[0].to_owned(),
    };
    ADDRESS.replace_all(&DECLARATION.replace_all(ptx, declare), address).into_owned()
}

/// Gives a body that traps to each function which the PTX declares and the driver does not supply.
/// The user's own build had no call of them left, or it would not have compiled.
pub fn trap_undefined_functions(ptx: &str) -> String {
    static DECLARATION: LazyLock<Regex> =
        LazyLock::new(|| text::pattern(r"(?m)^\.extern (\.func\s+(?:\([^)]*\)\s*)?([\w$]+)[^;]*);"));
    let is_supplied = |name: &str| {
        ["vprintf", "malloc", "free"].contains(&name)
            || ["__", "cuda", "cnp"].iter().any(|start| name.starts_with(start))
    };
    let define = |found: &Captures| {
        if is_supplied(&found[2]) { found[0].to_owned() } else { format!("{}{{\n\ttrap;\n}}", &found[1]) }
    };
    DECLARATION.replace_all(ptx, define).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cause_gets_its_own_cure_before_lines_are_settled_for() {
        let folder = tempfile::tempdir().unwrap();
        let (command, results) = (CompilerCommand::of_line("nvcc k.cu"), Results::in_workspace(folder.path()));
        let compile = Curable { command: &command, folder: folder.path(), results: &results };
        let tried = |gpu, complaint: &str| {
            let settings = Settings { gpu: Some(Arch::new(gpu)), level: DebugLevel::Full, ..Settings::default() };
            let tried = std::cell::RefCell::new(Vec::new());
            let attempt = |settings: Settings| -> Result<()> {
                tried.borrow_mut().push((settings.level, settings.cures));
                Err(Failure { command: String::new(), output: complaint.into() }.into())
            };
            assert!(compile.with_cures(settings, |_| (), attempt).is_err());
            tried.into_inner().split_off(1)
        };
        let (none, lines) = (Cures::default(), (DebugLevel::Lines, Cures::default()));
        let [large, local, traps] = [
            Cures { large_shared: true, ..none },
            Cures { localizes_shared: true, ..none },
            Cures { traps_undefined: true, ..none },
        ]
        .map(|cures| (DebugLevel::Full, cures));
        let shared = "ptxas error   : Entry function '_Z1kPf' uses too much shared data (0xfa00 bytes, 0xc000 max)";
        assert_eq!(tried(90, shared), [large, local, lines]);
        assert_eq!(tried(90, "ptxas fatal   : Unknown symbol 'p'"), [lines]);
        assert_eq!(tried(86, shared), [local, lines]);
        assert_eq!(tried(90, "ptxas fatal   : Unresolved extern function '_Z1fi'"), [traps, lines]);
        assert_eq!(tried(90, "k.cu(3): error: expected a \";\""), []);
    }
}
