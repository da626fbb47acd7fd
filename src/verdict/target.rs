//! A breakpoint as cuda-gdb must be told it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{evidence::Evidence, line::Ruling};
use crate::{artifact::symbol, base::paths, facts::breakpoint::Reason};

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
        }
    }

    pub(super) fn of(evidence: &Evidence, ruling: &Ruling) -> Option<Self> {
        let line = ruling.stops_on?;
        let on_device = evidence.records.first().map(|(_, record)| record.recorded.clone()).filter(|_| ruling.device);
        let recorded = on_device.or_else(|| Some(evidence.host.first()?.1.path.to_string_lossy().into()))?;
        let lines = if ruling.device { evidence.device_lines() } else { evidence.host_lines() };
        let entry_line = evidence.definition.and_then(|found| lines.range(found.brace_line + 1..).next().copied());
        let is_traceable = matches!(ruling.reason, Reason::None | Reason::Heading) && evidence.definition.is_some();
        Some(Self {
            file: evidence.file().into(),
            recorded,
            line,
            symbols: evidence.source.spot.symbols().into(),
            device: ruling.device,
            is_traceable,
            entry_line: entry_line.filter(|&entry| entry < line && is_traceable),
        })
    }

    /// What follows `break`, once for each breakpoint that is needed.
    pub fn specifications(&self) -> Vec<String> {
        if self.symbols.is_empty() {
            return vec![self.at_line(self.line)];
        }
        // gdb demangles a symbol, and would then match it in every namespace.
        let exactly = |name| if symbol::is_mangled(name) { "-qualified " } else { "" };
        self.symbols.iter().map(|name| format!("{}-function {}", exactly(name), quoted(name))).collect()
    }

    pub fn at_line(&self, line: u32) -> String {
        format!("-source {} -line {line}", quoted(&self.shared_ending().unwrap_or(self.breakable_name().into())))
    }

    /// The end that a moved file's two paths share. Under `substitute-path`, gdb knows a source that
    /// was compiled by a relative name under either path, depending on which files exist.
    fn shared_ending(&self) -> Option<String> {
        self.substitution()?;
        let real = self.file.to_string_lossy();
        let pairs = self.breakable_name().rsplit('/').zip(real.rsplit('/'));
        let mut shared: Vec<_> = pairs.take_while(|(a, b)| a == b && !a.is_empty()).map(|(part, _)| part).collect();
        shared.reverse();
        (shared.len() > 1).then(|| shared.join("/"))
    }

    /// As much of the recorded path as gdb can be given: it has no escapes in a location.
    pub fn breakable_name(&self) -> &str {
        let has_both_quotes = self.recorded.contains('\'') && self.recorded.contains('"');
        let unusable = self.recorded.rfind(|c: char| c == '\\' || c.is_control() || has_both_quotes && c == '"');
        let after = unusable.and_then(|at| self.recorded[at..].split_once('/'));
        after.map_or(&self.recorded, |(_, rest)| rest)
    }

    /// The recorded path and the real one, where gdb could not find the source by itself.
    pub fn substitution(&self) -> Option<(String, String)> {
        let is_found = paths::real(&self.recorded) == self.file;
        (!is_found && self.file.is_file()).then(|| (self.recorded.clone(), self.file.to_string_lossy().into()))
    }
}

/// A name in gdb's quotes. Whatever would end the command early is left unmatchable, not run.
fn quoted(name: &str) -> String {
    let quote = if name.contains('\'') { '"' } else { '\'' };
    format!("{quote}{}{quote}", name.replace(|c: char| c.is_control() || c == quote, "?"))
}
