//! What one image holds, whether it was a cubin or PTX.

use std::{
    collections::{HashMap, HashSet},
    hash::Hash,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::line_table::Prologue;
use crate::base::{level::DebugLevel, release::CudaRelease};

const WARP: u32 = 32;
/// A multiprocessor has four partitions of this many registers, given to warps in units of 256.
const PARTITION_REGISTERS: u32 = 16384;

/// A source file as a line table names it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceFile {
    /// The name that the debugger knows.
    pub recorded: String,
    /// The file that the compiler read.
    pub path: PathBuf,
    /// Its modification time in seconds and its size, where the compiler noted them.
    pub stamp: Option<(u64, u64)>,
}

/// A line that has code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Row {
    /// An index into [`Code::files`].
    pub file: usize,
    pub line: u32,
}

impl Row {
    /// Where a breakpoint on a function goes, given its rows in address order: past the first
    /// line, on which the arguments are not yet in place.
    pub fn entry(rows: &[Row]) -> Option<Row> {
        let first = rows.first()?;
        Some(*rows.iter().find(|row| row.file == first.file && row.line > first.line).unwrap_or(first))
    }
}

/// A kernel or device function that is really in the image.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub symbol: String,
    pub is_kernel: bool,
    /// Whether no kernel in the image can reach it. That says nothing until the code is device-linked.
    pub is_uncalled: bool,
    pub level: DebugLevel,
    /// Its lines in address order, those of inlined callees included.
    pub rows: Vec<Row>,
    pub prologue: Option<Prologue>,
    pub registers: Option<u32>,
    /// The bytes of stack that each of a kernel's threads needs.
    pub stack: Option<u32>,
    /// The largest block that `__launch_bounds__` allows.
    pub launch_bound: Option<u32>,
}

impl Function {
    /// The largest block that any GPU allows.
    pub const MAX_THREADS: u32 = 1024;

    /// Takes its rows from the line table, and whether it has a debug entry of its own.
    pub(super) fn set_rows(&mut self, rows: &[(u64, Row)], is_described: bool, call_at: impl Fn(u64) -> Option<u32>) {
        self.rows = rows.iter().map(|&(_, row)| row).collect();
        self.rows.dedup();
        self.prologue = Prologue::of(rows, call_at);
        self.level = match (rows.is_empty(), is_described) {
            (true, _) => DebugLevel::None,
            (false, false) => DebugLevel::Lines,
            (false, true) => DebugLevel::Full,
        };
    }

    /// The most threads in a block that its registers leave room for.
    pub fn largest_block(&self) -> Option<u32> {
        let per_warp = (self.registers?.clamp(1, 256) * WARP).next_multiple_of(256);
        Some((PARTITION_REGISTERS / per_warp * 4 * WARP).min(self.intended_block()))
    }

    /// The most threads in a block that its source allows.
    pub fn intended_block(&self) -> u32 {
        self.launch_bound.map_or(Self::MAX_THREADS, |bound| bound.min(Self::MAX_THREADS))
    }

    /// The most registers with which a block of this many threads still launches.
    pub fn registers_for_block(threads: u32) -> u32 {
        let warps_per_partition = threads.div_ceil(4 * WARP).max(1);
        (PARTITION_REGISTERS / warps_per_partition / 256 * 256 / WARP).min(255)
    }

    /// Whether the compiler supplied it, as it does for division and `assert`.
    pub fn is_builtin(&self) -> bool {
        !self.is_kernel
            && self.rows.is_empty()
            && self.symbol.starts_with("__")
            && !self.symbol.starts_with("__nv_static_")
    }
}

/// The functions of one image.
#[derive(Clone, Debug, Default)]
pub struct Code {
    pub files: Vec<SourceFile>,
    pub functions: Vec<Function>,
    /// Functions that exist only inside others: the symbol or name of each, and its first line.
    pub inlined: Vec<(String, Row)>,
    /// Lines of functions that the device linker removed.
    pub dead_rows: Vec<Row>,
    /// The oldest release whose driver loads it.
    pub min_driver: Option<CudaRelease>,
    /// Whether a debugger would misread variables on the stack: see [`super::call_frames`].
    pub has_broken_frames: bool,
}

/// What a survey keeps of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    pub symbol: Arc<str>,
    pub level: DebugLevel,
    /// The file that its first line is in, if it has lines.
    pub source: Option<Arc<Path>>,
    pub line: Option<u32>,
}

impl Kernel {
    pub(super) fn without_lines(symbol: &str) -> Self {
        Self { symbol: symbol.into(), level: DebugLevel::None, source: None, line: None }
    }
}

impl Code {
    pub(super) fn kernels(&self) -> Vec<Kernel> {
        let mut sources = HashMap::new();
        let kernel = |function: &Function| {
            let first = function.rows.first();
            let source = |row: &Row| {
                Arc::clone(sources.entry(row.file).or_insert_with(|| Arc::from(&*self.files[row.file].path)))
            };
            Kernel {
                symbol: function.symbol.as_str().into(),
                level: function.level,
                source: first.map(source),
                line: first.map(|row| row.line),
            }
        };
        self.functions.iter().filter(|function| function.is_kernel).map(kernel).collect()
    }
}

/// Everything that `calls` leads to from `roots`, those included.
pub(super) fn reachable<T: Copy + Eq + Hash>(mut roots: Vec<T>, calls: &HashMap<T, Vec<T>>) -> HashSet<T> {
    let mut reached = HashSet::new();
    while let Some(next) = roots.pop() {
        if reached.insert(next) {
            roots.extend(calls.get(&next).into_iter().flatten());
        }
    }
    reached
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registers_and_block_size_limit_each_other() {
        let largest = |registers| Function { registers: Some(registers), ..Function::default() }.largest_block();
        assert_eq!([64, 65, 128, 255].map(largest), [1024, 896, 512, 256].map(Some));
        assert_eq!([1024, 896, 512, 256, 1].map(Function::registers_for_block), [64, 72, 128, 255, 255]);
    }
}
