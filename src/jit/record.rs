//! What a run compiled, as it is kept in the run's folder and reported.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{breakpoint, frameworks};
use crate::{
    artifact::{Artifact, symbol},
    base::{files, level::DebugLevel, paths, workspace},
    device::{self, Code},
    instrument::Report,
};

const RECORD: &str = "record-1.json";
const IMAGE: &str = "image";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Compiler {
    #[default]
    Nvrtc,
    Triton,
    Nvcc,
    Warp,
}

/// One program that was compiled at run time.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Captured {
    pub name: String,
    pub compiler: Compiler,
    /// The saved source, or the Python file of Triton or Warp.
    pub source: Option<PathBuf>,
    /// The saved headers that were given in memory.
    pub headers: Vec<PathBuf>,
    /// The compiler's options for the code that ran.
    pub options: Vec<String>,
    pub kernels: Vec<String>,
    /// As read from the code. `None` where there is none, or it cannot be read.
    pub level: Option<DebugLevel>,
    /// NVRTC's log, if the program's own compile failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Record {
    pub captured: Captured,
    /// The locations that its texts may hold.
    pub holds: Vec<String>,
    /// Whether it was compiled in the process that the debugger follows.
    pub is_traced: bool,
    /// Why it has less debug info than was asked for.
    pub complaint: Option<String>,
    /// If only the driver gets its debug code, one of these files exists once that has happened.
    pub at_load: Vec<PathBuf>,
    /// What became of the hunt at each location.
    pub hunted: Vec<(String, Report)>,
}

impl Record {
    pub fn write(&self, folder: &Path, image: &[u8]) -> Result<()> {
        workspace::write_whole(&folder.join(IMAGE), image)?;
        workspace::write_whole(&folder.join(RECORD), serde_json::to_vec(self)?)
    }
}

/// A record with the code that the program got.
pub struct CapturedCode {
    pub record: Record,
    pub code: Option<Code>,
}

/// Everything that a run compiled, in order.
pub fn read_all(run: &Path) -> Vec<CapturedCode> {
    let decoded = |file: &Path| Artifact::open(file).ok().and_then(|file| file.decode(file.parts.first()?, 0).ok());
    let by_nvrtc = files::entries(run).filter_map(|folder| {
        let record = serde_json::from_slice(&fs::read(folder.join(RECORD)).ok()?).ok()?;
        Some((paths::modified(&folder.join(RECORD)), CapturedCode { record, code: decoded(&folder.join(IMAGE)) }))
    });
    let triton = frameworks::triton_cubins(run).map(|cubin| (Compiler::Triton, cubin));
    let warp = frameworks::warp_variants(run).map(|image| (Compiler::Warp, image));
    let by_frameworks = triton.chain(warp).filter_map(|(compiler, cubin)| {
        let code = decoded(&cubin)?;
        let mut rows = code.functions.iter().filter(|function| function.is_kernel).flat_map(|kernel| &kernel.rows);
        let first_row = rows.find(|row| breakpoint::is_python(&code.files[row.file].path));
        let captured = Captured {
            name: cubin.file_stem()?.to_string_lossy().into(),
            compiler,
            source: first_row.map(|row| code.files[row.file].path.clone()),
            ..Captured::default()
        };
        let record = Record { captured, is_traced: true, ..Record::default() };
        Some((paths::modified(&cubin), CapturedCode { record, code: Some(code) }))
    });
    let mut timed: Vec<_> = by_nvrtc.chain(by_frameworks).collect();
    timed.sort_by_key(|(time, _)| *time);
    let mut all: Vec<_> = timed.into_iter().map(|(_, found)| found).collect();

    for CapturedCode { record, code } in &mut all {
        let own = code.iter().flat_map(|code| &code.functions).filter(|function| !function.is_builtin());
        record.captured.level = own.map(|function| function.level).max();
        record.captured.kernels = code.iter().flat_map(kernels).collect();
    }
    // Jitify's failures on the way to a success are no failures.
    let succeeded = all.iter().map(|found| &found.record.captured).filter(|captured| captured.error.is_none());
    let succeeded: Vec<_> = succeeded.map(|captured| captured.name.clone()).collect();
    all.retain(|CapturedCode { record, .. }| {
        record.captured.error.is_none() || !succeeded.contains(&record.captured.name)
    });
    all
}

/// Reads a cubin or PTX.
pub fn decode(image: &[u8]) -> Option<Code> {
    device::modules_in_file(image, &mut |_| ()).ok()?.first()?.images.first()?.decode(image).ok()
}

/// The names of the kernels, in the order of the alphabet.
pub fn kernels(code: &Code) -> Vec<String> {
    let kernels = code.functions.iter().filter(|function| function.is_kernel);
    let mut names: Vec<_> = kernels.map(|kernel| symbol::readable(&kernel.symbol)).collect();
    names.sort();
    names
}
