//! The records that builds keep of which headers each object read.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use super::{Step, makefiles};
use crate::base::{files, paths, text};

const MAX_LOG_MIB: u64 = 2048;

/// The headers in the compiler's dependency file, or in FindCUDA's.
pub fn beside_object(step: &Step) -> Option<Vec<PathBuf>> {
    match step.command()?.value("-MF") {
        Some(file) => in_dependency_file(&step.folder.join(file), &step.folder),
        None => {
            let list = text::read(Path::new(&format!("{}.depend", step.output().display()))).ok()?;
            let headers: Vec<_> = list.split('"').skip(1).step_by(2).map(PathBuf::from).collect();
            (!headers.is_empty()).then_some(headers)
        }
    }
}

/// The prerequisites in a file that `-MF` wrote, for a compiler that ran in `folder`.
pub fn in_dependency_file(file: &Path, folder: &Path) -> Option<Vec<PathBuf>> {
    let content = text::read(file).ok()?.replace("\\\n", " ");
    let (_, prerequisites) = makefiles::split_rule(content.lines().next()?)?;
    Some(prerequisites.iter().map(|header| folder.join(header)).collect())
}

/// Ninja's binary log of dependencies, into which it moves each dependency file.
#[derive(Debug, Default)]
pub struct NinjaDeps {
    paths: Vec<PathBuf>,
    headers: HashMap<PathBuf, Vec<usize>>,
}

impl NinjaDeps {
    /// Reads as much of the log as is whole, as Ninja does.
    pub fn read(folder: &Path) -> Self {
        let mut deps = Self::default();
        let log = files::read(&folder.join(".ninja_deps"), MAX_LOG_MIB).unwrap_or_default();
        let mut rest = log.strip_prefix(b"# ninjadeps\n\x04\0\0\0").unwrap_or_default();
        while let Some((head, tail)) = rest.split_first_chunk() {
            let head = u32::from_le_bytes(*head);
            let Some((record, tail)) = tail.split_at_checked((head & 0x7fff_ffff) as usize) else { break };
            rest = tail;
            if head >> 31 == 0 {
                // A path, padded with zeros, then a check number.
                let name = String::from_utf8_lossy(&record[..record.len().saturating_sub(4)]);
                deps.paths.push(folder.join(name.trim_end_matches('\0')));
            } else {
                // The object's number, two words of time, then the headers' numbers.
                let mut numbers = record.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word) as usize);
                if let Some(object) = numbers.next().and_then(|number| deps.paths.get(number)) {
                    deps.headers.insert(paths::real(object), numbers.skip(2).collect());
                }
            }
        }
        deps
    }

    pub fn of(&self, object: &Path) -> Option<Vec<PathBuf>> {
        Some(self.headers.get(object)?.iter().filter_map(|&number| self.paths.get(number).cloned()).collect())
    }
}
