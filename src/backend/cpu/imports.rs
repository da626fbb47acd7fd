//! The libraries and calls that a program needs and the CPU back end lacks, as far as its imports show.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use anyhow::{Result, bail};
use object::{Object, ObjectSymbol};
use regex::Regex;

use crate::{
    artifact::Artifact,
    base::{files, paths, progress, text},
    build::DebugBuild,
    project::layout,
};

/// By how their functions' names start. Their kernels are machine code, with next to no PTX.
const LIBRARIES: [(&str, &str); 11] = [
    ("cublas", "cuBLAS"),
    ("cudnn", "cuDNN"),
    ("cufft", "cuFFT"),
    ("curand", "cuRAND's host API"),
    ("cusolver", "cuSOLVER"),
    ("cusparse", "cuSPARSE"),
    ("cutensor", "cuTENSOR"),
    ("nccl", "NCCL"),
    ("nppi", "NPP"),
    ("npps", "NPP"),
    ("nvjpeg", "nvJPEG"),
];
const MAX_LISTED: usize = 8;

/// The names of a file's dynamic symbols that `is_wanted` picks. None, if it is no ELF file.
fn symbols(file: &Path, is_wanted: fn(&object::Symbol) -> bool) -> BTreeSet<String> {
    let read = || -> Result<_> {
        let artifact = Artifact::open(file)?;
        let parsed = object::File::parse(artifact.bytes())?;
        Ok(parsed.dynamic_symbols().filter(is_wanted).filter_map(|symbol| Some(symbol.name().ok()?.into())).collect())
    };
    read().unwrap_or_default()
}

pub fn refuse_libraries(file: &Path, folder: &Path) -> Result<()> {
    for call in symbols(file, |symbol| symbol.is_undefined()) {
        let is_of = |start: &str| call.strip_prefix(start).is_some_and(|rest| rest.starts_with(char::is_uppercase));
        if let Some((_, library)) = LIBRARIES.iter().find(|(start, _)| is_of(start)) {
            bail!(
                "{library} is not supported on the CPU, and {} calls {}: this needs a GPU",
                paths::name(file),
                placed(&call, folder)
            );
        }
    }
    Ok(())
}

/// Refuses NVIDIA's libraries. A call that is not supported may never be made, so it is only announced.
pub fn examine(build: &DebugBuild, runtime: &Path, folder: &Path) -> Result<()> {
    let own_files: BTreeSet<&PathBuf> = build.replaced.iter().map(|(_, new)| new).chain([&build.program]).collect();
    own_files.iter().try_for_each(|file| refuse_libraries(file, folder))?;
    let refused = symbols(runtime, |symbol| symbol.is_definition() && symbol.size() == 0);
    let imported = own_files.iter().flat_map(|file| symbols(file, |symbol| symbol.is_undefined()));
    let calls = imported.map(|name| name.trim_end_matches("_ptsz").trim_end_matches("_ptds").to_owned());
    let calls: BTreeSet<_> = calls.filter(|call| refused.contains(call)).collect();
    if !calls.is_empty() {
        let mut listed: Vec<_> = calls.iter().take(MAX_LISTED).map(|call| placed(call, folder)).collect();
        listed.extend((calls.len() > MAX_LISTED).then(|| format!("and {} more", calls.len() - MAX_LISTED)));
        progress::say(&format!(
            "These calls are not supported on the CPU, and the run ends at the first:\n  {}",
            listed.join("\n  ")
        ));
    }
    Ok(())
}

/// A call, with the first line of the project's sources that has it.
fn placed(call: &str, folder: &Path) -> String {
    static VERSION: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"_v\d$"));
    let name = VERSION.replace(call, "");
    let is_call = |line: &str| {
        let code = line.split("//").next().unwrap_or_default();
        code.split(&*name).skip(1).any(|after| after.trim_start().starts_with('('))
    };
    let place = files::under(folder).filter(|file| layout::is_compiled(file)).find_map(|file| {
        let line = text::read(&file).ok()?.lines().position(is_call)? + 1;
        Some(format!(" at {}:{line}", text::printable(&paths::shown(&file))))
    });
    format!("{name}{}", place.unwrap_or_default())
}
