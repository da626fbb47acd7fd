//! The file that `--record` writes.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::Path,
};

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::Process;
use crate::{base::paths, instrument::rows::Row};

const HEADINGS: &str = "launch,block_x,block_y,block_z,thread_x,thread_y,thread_z";
/// How many rows one task formats, and how many tasks' text is held at once.
const TASK_ROWS: usize = 4096;
const TASKS: usize = 32;
/// About how long a row's text is.
const ROW_TEXT: usize = 48;

/// Refuses, before anything runs, a file that cannot be made, or that is the user's own work.
pub fn check_destination(file: &Path) -> Result<()> {
    let (shown, real) = (paths::shown(file), paths::real(file));
    ensure!(real.parent().is_some_and(Path::is_dir), "the folder of {shown} does not exist");
    ensure!(!real.is_dir(), "{shown} is a folder: --record needs a file's name");
    let mut start = Vec::new();
    if real.is_file() {
        File::open(real)?.take(HEADINGS.len() as u64).read_to_end(&mut start)?;
    }
    ensure!(
        start.is_empty() || start == HEADINGS.as_bytes(),
        "{shown} exists and is not an earlier record, so it is left as it is: give --record a new file"
    );
    Ok(())
}

/// The line and the process get a column each where there are several.
pub(super) fn write(file: &Path, expressions: &[String], lines: &[String], processes: &[Process]) -> io::Result<()> {
    let mut output = File::create(file)?;
    let optional = [("line", lines.len()), ("process", processes.len())].into_iter().filter(|&(_, count)| count > 1);
    let headings = optional.map(|(name, _)| name).chain(expressions.iter().map(String::as_str));
    writeln!(output, "{HEADINGS}{}", headings.map(cell).collect::<String>())?;

    let lines: Vec<_> = lines.iter().filter(|_| lines.len() > 1).map(|name| cell(name)).collect();
    for process in processes {
        let name = if processes.len() > 1 { cell(&process.name) } else { String::new() };
        let format = |rows: &[Row]| {
            let (mut text, mut digits) = (String::with_capacity(rows.len() * ROW_TEXT), itoa::Buffer::new());
            for row in rows {
                text += digits.format(row.launch());
                for number in row.block().0.into_iter().chain(row.thread().0) {
                    text.push(',');
                    text += digits.format(number);
                }
                text += lines.get(row.location()).map_or("", String::as_str);
                text += &name;
                for at in 0..expressions.len() {
                    text.push(',');
                    row.value(at).write_to(&mut text);
                }
                text.push('\n');
            }
            text
        };
        // Each round formats some rows while those of the round before are written.
        let mut texts: Vec<String> = Vec::new();
        for rows in process.rows.chunks(TASK_ROWS * TASKS).chain([&[][..]]) {
            let write = || texts.iter().try_for_each(|text| output.write_all(text.as_bytes()));
            let (written, next) = rayon::join(write, || rows.par_chunks(TASK_ROWS).map(format).collect());
            written?;
            texts = next;
        }
    }
    Ok(())
}

/// A comma and a cell of text. An apostrophe keeps a spreadsheet from taking it for a formula.
fn cell(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    let text = format!("{}{text}", if is_formula { "'" } else { "" });
    match text.contains([',', ';', '"', '\n', '\r', '\t']) {
        true => format!(",\"{}\"", text.replace('"', "\"\"")),
        false => format!(",{text}"),
    }
}
