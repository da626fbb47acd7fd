//! Letting the debugger tell a function's prologue from a body that begins on the same line.
//!
//! ptxas makes one row of the two, so a breakpoint there stops before the arguments can be read. The prologue is
//! given to the file's first line, and gdb then skips it as it does any other.

use std::path::Path;

use crate::device;

/// `is_wanted` is asked about the file and line of each such function.
pub fn set_apart(ptx: &str, is_wanted: impl Fn(&Path, u32) -> bool) -> String {
    let mut lines: Vec<_> = ptx.split_inclusive('\n').map(std::borrow::Cow::from).collect();
    let file_of = |line: &str| {
        let number: u32 = line.trim_start().strip_prefix(".file")?.split_whitespace().next()?.parse().ok()?;
        Some((number, device::file_of_ptx(line.trim())?.path))
    };
    let files: std::collections::HashMap<_, _> = ptx.lines().filter_map(file_of).collect();
    // The rows of the prologue that is being read, which have no column.
    let mut prologue = Vec::new();
    for (at, line) in ptx.lines().enumerate() {
        match location(line) {
            None if line.starts_with('{') => prologue.clear(),
            None => {}
            Some([file, number, 0]) => prologue.push((at, file, number)),
            Some([file, number, _]) => {
                let is_same_line = |&(_, own_file, own): &(usize, u32, u32)| (own_file, own) == (file, number);
                let is_merged = !prologue.is_empty() && prologue.iter().all(is_same_line);
                if is_merged && files.get(&file).is_some_and(|path| is_wanted(path, number)) {
                    prologue.iter().for_each(|&(at, ..)| lines[at] = format!("\t.loc\t{file} 1 0\n").into());
                }
                // Nothing later in this function is its prologue.
                prologue = vec![(at, 0, 0)];
            }
        }
    }
    lines.concat()
}

fn location(line: &str) -> Option<[u32; 3]> {
    let mut numbers = line.trim_start().strip_prefix(".loc")?.split([' ', '\t', ',']).filter(|word| !word.is_empty());
    Some([numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?])
}
