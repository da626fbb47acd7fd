//! Why `-G` failed on a file that compiles without it, and what to try next.

use std::sync::LazyLock;

use anyhow::Result;
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use super::{Settings, jobs::Failure};
use crate::base::{arch::Arch, level::DebugLevel};

/// From this GPU on, code for exactly one architecture may have more than 48 KiB of static shared memory.
const FIRST_WITH_LARGE_SHARED: Arch = Arch::new(90);

/// What a compile needed beyond `-G`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cures {
    /// Whether functions that the file only declares get a body, by [`trap_undefined_functions`].
    pub traps_undefined: bool,
    pub large_shared: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cause {
    UndefinedFunction,
    SharedMemory,
    TooLarge,
}

impl Cause {
    /// `None` if the complaint is about the source.
    fn of(complaint: &str) -> Option<Self> {
        const TOO_LARGE: [&str; 6] =
            ["ptxas fatal", "ptxas error", "died due to signal", "out of memory", "Killed", "LLVM ERROR"];
        let complaint = complaint.split_whitespace().collect::<Vec<_>>().join(" ");
        let says = |sign: &str| complaint.contains(sign);
        match () {
            () if says("Unresolved extern function") => Some(Self::UndefinedFunction),
            () if says("uses too much shared data") => Some(Self::SharedMemory),
            () => (TOO_LARGE.into_iter().any(says) && !says("No space left")).then_some(Self::TooLarge),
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
                if !cures.large_shared && settings.gpu.is_some_and(|gpu| gpu >= FIRST_WITH_LARGE_SHARED) =>
            {
                Some((
                    Settings { cures: Cures { large_shared: true, ..cures }, ..settings },
                    "it keeps shared arrays that the optimiser removes; compiling for this GPU's larger limit",
                ))
            }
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

/// Compiles `sources` with debug info, curing each failure that `-G` causes, and gives the settings that worked.
/// If none do, the error is the first.
pub fn with_cures<T>(
    mut settings: Settings,
    sources: &str,
    mut say: impl FnMut(&str),
    attempt: impl Fn(Settings) -> Result<T>,
) -> Result<(T, Settings)> {
    let mut first_error = None;
    loop {
        let error = match attempt(settings) {
            Ok(made) => return Ok((made, settings)),
            Err(error) => error,
        };
        let complaint = error.downcast_ref::<Failure>().map_or("", |failure| failure.output.trim_end());
        // A cure that the compiler refuses is no fault of the source.
        let cause = Cause::of(complaint).or(first_error.as_ref().map(|_| Cause::TooLarge));
        let cause = cause.filter(|_| settings.level == DebugLevel::Full);
        let Some((next, cure)) = cause.and_then(|cause| cause.cure(settings)) else {
            return Err(first_error.unwrap_or(error));
        };
        if next.level != settings.level {
            say(complaint);
        }
        say(&format!("-G failed on {sources}: {cure}"));
        settings = next;
        first_error.get_or_insert(error);
    }
}

/// Gives a body that traps to each function which the PTX declares and the driver does not supply.
/// The user's own build had no call of them left, or it would not have compiled.
pub fn trap_undefined_functions(ptx: &str) -> String {
    static DECLARATION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^\.extern (\.func\s+(?:\([^)]*\)\s*)?([\w$]+)[^;]*);").unwrap());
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
        let tried = |gpu, complaint: &str| {
            let settings = Settings { gpu: Some(Arch::new(gpu)), level: DebugLevel::Full, ..Settings::default() };
            let tried = std::cell::RefCell::new(Vec::new());
            let attempt = |settings: Settings| -> Result<()> {
                tried.borrow_mut().push((settings.level, settings.cures.traps_undefined, settings.cures.large_shared));
                Err(Failure { command: String::new(), output: complaint.into() }.into())
            };
            assert!(with_cures(settings, "k.cu", |_| (), attempt).is_err());
            tried.into_inner().split_off(1)
        };
        let (full, lines) = (DebugLevel::Full, (DebugLevel::Lines, false, false));
        let shared = "ptxas error   : Entry function '_Z1kPf' uses too much shared data (0xfa00 bytes, 0xc000 max)";
        assert_eq!(tried(90, shared), [(full, false, true), lines]);
        assert_eq!(tried(86, shared), [lines]);
        assert_eq!(tried(90, "ptxas fatal   : Unresolved extern function '_Z1fi'"), [(full, true, false), lines]);
        assert_eq!(tried(90, "k.cu(3): error: expected a \";\""), []);
    }
}
