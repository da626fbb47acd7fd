//! The place in the code that a breakpoint is for.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{evidence::Evidence, line::Ruling};
use crate::facts::breakpoint::Reason;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    /// The file's real path.
    pub file: PathBuf,
    /// The file's name in the debug info.
    pub recorded: String,
    pub line: u32,
    /// The functions to break on in place of the line, where only some of its copies are meant.
    pub symbols: Vec<String>,
    pub device: bool,
    /// Whether the code has full debug info and its source was read, so that `entry_line` is known.
    pub is_traceable: bool,
    /// An earlier line that every call of the function passes. Optimised code has none that is sure.
    pub entry_line: Option<u32>,
    /// Where its function ends. In a module without that function, a debugger moves the breakpoint on to the next.
    pub last_line: Option<u32>,
}

impl Target {
    /// A line of a file that the debug info will name by its real path.
    pub fn at(file: &Path, line: u32, device: bool) -> Self {
        Self {
            file: file.into(),
            recorded: file.to_string_lossy().into(),
            line,
            symbols: Vec::new(),
            device,
            is_traceable: true,
            entry_line: None,
            last_line: None,
        }
    }

    pub(super) fn of(evidence: &Evidence, ruling: &Ruling) -> Option<Self> {
        let line = ruling.stops_on?;
        let on_device = evidence.records.first().map(|(_, record)| record.recorded.clone()).filter(|_| ruling.device);
        let recorded = on_device.or_else(|| Some(evidence.host.first()?.1.path.to_string_lossy().into()))?;
        let lines = if ruling.device { evidence.device_lines() } else { evidence.host_lines() };
        let entry_line = evidence.definition.and_then(|found| lines.range(found.brace_line + 1..).next().copied());
        let is_traceable = matches!(ruling.reason, Reason::None | Reason::Signature) && evidence.definition.is_some();
        Some(Self {
            file: evidence.file().into(),
            recorded,
            line,
            symbols: evidence.source.spot.symbols().into(),
            device: ruling.device,
            is_traceable,
            entry_line: entry_line.filter(|&entry| entry < line && is_traceable),
            last_line: evidence.definition.map(|found| found.last_line).filter(|&last| line <= last && is_traceable),
        })
    }

    /// The end of the recorded path that has no escape and can be quoted, which is all that a debugger can match.
    pub fn plain_ending(&self) -> &str {
        let has_both_quotes = self.recorded.contains('\'') && self.recorded.contains('"');
        let unusable = self.recorded.rfind(|c: char| c == '\\' || c.is_control() || has_both_quotes && c == '"');
        let after = unusable.and_then(|at| self.recorded[at..].split_once('/'));
        after.map_or(&self.recorded, |(_, rest)| rest)
    }
}
