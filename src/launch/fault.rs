//! An exception on the GPU, as cuda-gdb tells of it.
//!
//! A warp runs on for some instructions after a bad access, and the debugger then shows its first
//! thread. Only `$errorpc` says where the access was.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use object::{
    LittleEndian, ReadCache,
    elf::{EM_CUDA, ET_CORE, FileHeader64},
    read::elf::FileHeader,
};
use regex::Regex;

use super::{Entry, Session};
use crate::base::{paths, place::Place};

/// What cuda-gdb prints before the name of an exception.
pub(super) const ANNOUNCEMENT: &str = "CUDA Exception: ";
/// Every exception that a bad access raises has this in its name.
pub(super) const OF_MEMORY: &str = "Address";
/// The commands whose answers say where a fault was.
pub(super) const INQUIRY: [&str; 2] = [
    "with pagination off -- with filename-display absolute -- backtrace 8",
    "with pagination off -- with filename-display absolute -- info line *$errorpc",
];

/// Refuses a file that is no GPU core, since cuda-gdb crashes on some.
pub fn check_core(file: &Path) -> Result<()> {
    ensure!(fs::metadata(file)?.is_file(), "it is not a regular file");
    let data = ReadCache::new(fs::File::open(file)?);
    let header =
        FileHeader64::<LittleEndian>::parse(&data).ok().filter(|header| header.e_type(LittleEndian) == ET_CORE);
    let header = header.context("it is not a core file")?;
    ensure!(
        header.e_machine(LittleEndian) == EM_CUDA,
        "it is a core file of the host, not of the GPU: open it with gdb"
    );
    header.sections(LittleEndian, &data).context("it was cut short")?;
    Ok(())
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Fault {
    /// Such as "Warp Illegal Address".
    pub name: String,
    /// The line of the faulting instruction.
    instruction: Option<Place>,
    /// The innermost line of the call stack where the warp stopped.
    stopped_on: Option<Place>,
}

impl Fault {
    /// The exception that was announced last. Under GDB/MI, only a core file's is.
    pub fn read(log: &str) -> Option<Self> {
        let (name, answers) = log.rsplit_once(ANNOUNCEMENT)?.1.split_once('\n')?;
        Some(Self::named(name, answers))
    }

    pub fn named(name: &str, answers: &str) -> Self {
        let find = |pattern: &str| {
            let found = Regex::new(pattern).ok()?.captures(answers)?;
            Some(Place::line(paths::real(&found["file"]), found["line"].parse().ok()?))
        };
        Self {
            name: name.trim().into(),
            instruction: find(r#"(?m)^Line (?<line>\d+) of "(?<file>.+)""#),
            stopped_on: find(r"(?m)^(?:#\d.*| +) at (?<file>/.+):(?<line>\d+)$"),
        }
    }

    pub fn place(&self) -> Option<&Place> {
        self.instruction.as_ref().or(self.stopped_on.as_ref())
    }

    /// Whether the thread in focus may not be the one at fault, nor still on its line.
    pub fn blames_warp(&self, session: &Session) -> bool {
        // Turns are also taken in the functions without lines that the program's own code calls.
        let took_turns = session.turns.as_ref().is_some_and(|turns| match &self.instruction {
            Some(place) => place == turns,
            None => self.stopped_on.is_some(),
        });
        // cuda-gdbserver has been seen to call a bad address an illegal instruction.
        let may_be_misnamed = matches!(session.entry, Entry::Server { .. }) && self.name.contains("Illegal");
        (self.name.contains(OF_MEMORY) || may_be_misnamed) && !took_turns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_faulting_instruction_counts_before_the_place_where_the_warp_stopped() {
        let stopped = "\nCUDA Exception: Warp Illegal Address\n#0  0x7ffd in __iAtomicAdd ()\n\
                       #1  bad<<<(4,1,1),(128,1,1)>>> (p=0x7f00, at=3) at /a b/bad.cu:9\n";
        let known = format!("{stopped}Line 7 of \"/a b/bad.cu\" starts at address 0x7ffd <bad+16>.\n");
        let line = |log: &str| Fault::read(log).unwrap().place().cloned();
        assert_eq!([line(&known), line(stopped)], [7, 9].map(|line| Some(Place::line("/a b/bad.cu", line))));

        let blames_warp = |turns| {
            let session = Session { turns: Some(Place::line("/a b/bad.cu", turns)), ..Session::default() };
            Fault::read(&known).unwrap().blames_warp(&session)
        };
        assert_eq!([7, 9].map(blames_warp), [false, true]);
        assert_eq!(Fault::read("Program received signal SIGSEGV\n"), None);
    }
}
