//! An exception on the GPU, as cuda-gdb tells of it.
//!
//! A warp runs on for some instructions after a bad access, and the debugger then shows its first
//! thread. Only `$errorpc` says where the access was.

use std::{fs, path::Path, sync::LazyLock};

use anyhow::{Context, Result, ensure};
use object::{
    LittleEndian, ReadCache,
    elf::{EM_CUDA, ET_CORE, FileHeader64},
    read::elf::FileHeader,
};
use regex::Regex;

use crate::{
    base::{paths, place::Place, text},
    debugger::{Entry, Fault, LaunchSpec, MiClient, Stop, values},
};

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

/// No event tells of the thread that a core file has in focus, and only the log names its exception.
pub fn read_core(mi: &mut MiClient) -> Result<Stop> {
    let mut index = |name: &str| -> Result<_> {
        let printed = mi.printed(&format!(r#"printf "%d,%d,%d", {name}.x, {name}.y, {name}.z"#))?;
        Ok(Some(printed.parse().ok().context("no GPU thread was running when that core file was made")?))
    };
    let (block, thread) = (index("blockIdx")?, index("threadIdx")?);
    let announced = mi.log.rsplit_once("CUDA Exception: ").and_then(|(_, rest)| rest.lines().next());
    let name = announced.or(mi.log.contains("Assertion failed").then_some("Warp Assert"));
    let exception = Some(name.unwrap_or("an unnamed exception").trim().into());
    Ok(Stop { device: true, block, thread, exception, ..Stop::default() })
}

pub fn read(mi: &mut MiClient, exception: &str, spec: &LaunchSpec) -> Result<Fault> {
    let instruction = line_of(mi, "$errorpc")?;
    let stopped_on = values::frames(mi, "")?.iter().find_map(|frame| frame.place());
    // Lanes are also serialized in the functions without lines that the program's own code calls.
    let is_isolated = spec.serialized.as_ref().is_some_and(|line| match &instruction {
        Some(place) => place == line,
        None => stopped_on.is_some(),
    });
    // cuda-gdbserver has been seen to call a bad address an illegal instruction.
    let may_be_misnamed = matches!(spec.entry, Entry::Server { .. }) && exception.contains("Illegal");
    let blames_warp = (exception.contains("Address") || may_be_misnamed) && !is_isolated;
    Ok(Fault { place: instruction.or(stopped_on), blames_warp })
}

/// The line of the instruction at an address.
pub fn line_of(mi: &mut MiClient, address: &str) -> Result<Option<Place>> {
    static ANSWER: LazyLock<Regex> = LazyLock::new(|| text::pattern(r#"(?m)^Line (\d+) of "(.+)""#));
    let answer = mi.printed(&format!("with filename-display absolute -- info line *{address}"))?;
    Ok(ANSWER.captures(&answer).and_then(|found| Some(Place::line(paths::real(&found[2]), found[1].parse().ok()?))))
}
