//! `--record`: from the rows that kernels leave in GPU memory to a CSV file and a summary.
//!
//! No debugger takes part. `drain.c` moves the rows to a file after each launch, and those files are read here.

mod csv;
mod summary;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
pub use csv::check_destination;
use memmap2::Mmap;
use rayon::prelude::*;
use serde::Serialize;
pub use summary::{Column, Extreme};

use crate::{
    artifact::loader::Environment,
    base::paths,
    instrument::{
        Hunt,
        rows::{self, Row},
    },
    interpose::{LaunchFiles, LaunchHooks},
};

/// Gives the size of a row, and the most rows that a process keeps.
const SETTING: &str = "CUBREAK_ROWS";
/// The count of passes in the batch of a launch that failed.
const FAILED: u64 = u64::MAX;

/// Where a run leaves its rows.
pub struct Recording {
    files: LaunchFiles,
    expressions: Vec<String>,
    /// The only rank whose rows are wanted.
    rank: Option<u32>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Recorded {
    pub file: PathBuf,
    pub rows: u64,
    /// The passes that there was no room for.
    pub dropped: u64,
    /// Whether a launch failed, which loses its rows.
    pub launch_failed: bool,
    pub columns: Vec<Column>,
}

/// The rows of one process.
struct Process<'a> {
    name: String,
    rows: Vec<Row<'a>>,
}

impl Recording {
    /// Has the program that gets `environment` keep its rows, in a new folder of the workspace.
    pub fn arrange(
        hunt: &Hunt,
        rank: Option<u32>,
        workspace: &Path,
        environment: &mut Environment,
        dry_run: bool,
    ) -> Result<Self> {
        let files = LaunchHooks { name: "rows", variable: rows::BUFFER, source: include_str!("drain.c") }
            .install(workspace, environment, dry_run)
            .context("cannot build the library that collects the rows")?;
        let (size, limit) = (rows::row_bytes(hunt.values.len()), hunt.max_rows.unwrap_or_default());
        environment.0.insert(SETTING.into(), format!("{size} {limit}"));
        Ok(Self { files, expressions: hunt.values.clone(), rank })
    }

    /// `lines` names the locations, in their order.
    pub fn write(&self, file: &Path, lines: &[String]) -> Result<Recorded> {
        let is_wanted = |rank: Option<u32>| self.rank.is_none_or(|wanted| wanted == rank.unwrap_or_default());
        let paths: Vec<_> =
            self.files.list().into_iter().filter_map(|(rank, path)| is_wanted(rank).then_some(path)).collect();
        // SAFETY: the folder is ours alone, and the processes that wrote to it have ended.
        let map = |path: &PathBuf| fs::File::open(path).and_then(|opened| unsafe { Mmap::map(&opened) });
        let maps = paths.iter().map(map).collect::<Result<Vec<_>, _>>()?;

        let mut recorded =
            Recorded { file: file.into(), rows: 0, dropped: 0, launch_failed: false, columns: Vec::new() };
        let read = |(path, map)| Process { name: paths::name(path).to_string(), rows: self.read(map, &mut recorded) };
        let processes: Vec<_> =
            paths.iter().map(PathBuf::as_path).zip(maps.iter().map(|map| &map[..])).map(read).collect();
        let all = || processes.iter().flat_map(|process| process.rows.iter().copied());
        let (written, columns) = rayon::join(
            || csv::write(file, &self.expressions, lines, &processes),
            || self.expressions.par_iter().enumerate().map(|(at, name)| Column::of(name, at, all)).collect(),
        );
        written.with_context(|| format!("cannot write {}", paths::shown(file)))?;
        Ok(Recorded { columns, ..recorded })
    }

    /// The rows of one file's batches. In a batch they are sorted by thread, and a thread's stay in their order.
    fn read<'a>(&self, mut bytes: &'a [u8], totals: &mut Recorded) -> Vec<Row<'a>> {
        let (size, mut rows) = (rows::row_bytes(self.expressions.len()), Vec::new());
        while let Some((head, rest)) = bytes.split_first_chunk::<16>() {
            let [passes, kept] = [0, 1].map(|at| u64::from_le_bytes(head.as_chunks().0[at]));
            // A program that was killed may have left half a batch.
            let (batch, rest) = rest.split_at((kept as usize).saturating_mul(size).min(rest.len()));
            let start = rows.len();
            rows.extend(batch.chunks_exact(size).map(Row));
            rows[start..].par_sort_by_key(|row| row.order());
            match passes {
                FAILED => totals.launch_failed = true,
                _ => totals.dropped += passes.saturating_sub((rows.len() - start) as u64),
            }
            bytes = rest;
        }
        totals.rows += rows.len() as u64;
        rows
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_become_sorted_rows_with_a_summary_and_a_count_of_the_dropped() {
        let row = |thread: u64, value: f32| {
            [1 | 7 << 32, 2 | thread << 32, 2 << 19, -(thread as i64) as u64, value.to_bits().into()]
        };
        let words =
            [&[5, 3][..], &row(2, 1e30), &row(0, f32::NAN), &row(1, 0.1), &[FAILED, 0], &[2, 2], &row(9, 0.0)[..3]];
        let expressions = vec!["-i".into(), "a(i, \"x\")".into()];
        let recording = Recording { files: LaunchFiles(tempfile::tempdir().unwrap()), expressions, rank: None };
        let bytes: Vec<_> = words.concat().iter().flat_map(|word| word.to_le_bytes()).collect();
        fs::write(recording.files.0.path().join("node-1"), bytes).unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();

        let recorded = recording.write(file.path(), &["k.cu:3".into()]).unwrap();
        assert_eq!(
            fs::read_to_string(&file).unwrap(),
            "launch,block_x,block_y,block_z,thread_x,thread_y,thread_z,'-i,\"a(i, \"\"x\"\")\"\n\
             1,7,2,0,0,0,0,0,NaN\n1,7,2,0,1,0,0,-1,0.1\n1,7,2,0,2,0,0,-2,1e+30\n"
        );
        assert_eq!((recorded.rows, recorded.dropped, recorded.launch_failed), (3, 4, true));
        let column = &recorded.columns[1];
        let least = column.min.as_ref().unwrap();
        assert_eq!((column.nans, &*least.value, least.thread.0), (1, "0.1", [1, 0, 0]));
        assert_eq!(column.histogram, [1, 0, 0, 0, 0, 0, 0, 0, 0, 1]);
        assert!(check_destination(file.path()).is_ok());
        fs::write(&file, "int main() {}").unwrap();
        assert!(check_destination(file.path()).is_err());
    }
}
