//! Turns a module's images into the libraries that the runtime loads, in the module's folder of the cache.

use std::{ffi::OsString, fs, path::Path};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::{
    emit::{assembly, optimized, tables},
    link::link,
    ptx, refusals,
    runtime::Runtime,
};
use crate::{
    base::workspace,
    device::{self, ImageKind},
};

/// The first argument with which the runtime starts cubreak.
pub const TRANSLATE: &str = "translate-ptx";

/// Given a module's folder, makes `debuggable.so`. Given the number of a kernel's function too, makes `kernel-N.so`.
pub fn translate(words: &[OsString]) -> Result<()> {
    let folder = Path::new(words.first().context("no module was named")?);
    let kernel: Option<usize> = words.get(1).map(|number| number.to_string_lossy().parse()).transpose()?;
    let runtime = Runtime::of_module(folder)?;
    let images = (0..).map(|number| folder.join(format!("image-{number}"))).take_while(|image| image.exists());
    let texts = images.map(|image| ptx_in(&fs::read(image)?)).collect::<Result<Vec<_>>>()?;
    // A device link adds NVIDIA's own objects, which may have none. What needs them is refused by name.
    let texts: Vec<_> = texts.into_iter().flatten().collect();
    ensure!(!texts.is_empty(), "it has only machine code, and no PTX");
    let units = texts.iter().map(|text| ptx::parse(text)).collect::<Result<Vec<_>>>()?;
    let (program, scopes) = link(&units, &runtime.headers)?;

    let scratch = tempfile::tempdir_in(folder)?;
    let compile = |name: &str, text: &str, flags: &[&str]| {
        fs::write(scratch.path().join(name), text)?;
        let (headers, object) = (format!("-I{}", runtime.folder.display()), format!("{name}.o"));
        runtime.compiler.run(scratch.path(), &[&["-c", "-w", &headers, name, "-o", &object], flags].concat())?;
        Ok(object)
    };
    let (library, objects) = match kernel {
        Some(kernel) => {
            ensure!(program.functions.get(kernel).is_some_and(|found| found.is_kernel), "there is no kernel {kernel}");
            (
                format!("kernel-{kernel}.so"),
                vec![compile("kernel.c", &optimized::source(&program, kernel), &["-O2", "-mno-red-zone"])?],
            )
        }
        None => {
            workspace::write_whole(&folder.join("notice.txt"), refusals::notice(&program))?;
            let target = units.iter().map(|unit| unit.target).max().unwrap_or_default();
            let part = |at: usize| match units.get(at) {
                Some(unit) => compile(&format!("{at}.s"), &assembly::unit(&program, at, unit, &scopes[at])?, &[]),
                None => compile("tables.c", &tables::source(&program, target), &["-O1"]),
            };
            ("debuggable.so".into(), (0..=units.len()).into_par_iter().map(part).collect::<Result<_>>()?)
        }
    };
    let objects: Vec<_> = objects.iter().map(String::as_str).collect();
    let own = runtime.library();
    let rest = ["-shared", "-Wl,-z,now", &*own.to_string_lossy(), "-lm", "-o", &library].map(String::from);
    runtime.compiler.run(scratch.path(), &[objects, rest.iter().map(String::as_str).collect()].concat())?;
    fs::rename(scratch.path().join(&library), folder.join(&library)).context("cannot keep the translation")
}

/// The PTX for the oldest architecture in a fatbin, or the text itself. A debug copy has only one.
fn ptx_in(image: &[u8]) -> Result<Option<String>> {
    if image.starts_with(b"\x7fELF") {
        return Ok(None);
    }
    if !image.starts_with(b"\x50\xed\x55\xba") {
        return Ok(Some(String::from_utf8_lossy(image).into()));
    }
    let modules = device::modules_in_file(image, &mut |_| {})?;
    let all = modules.iter().flat_map(|module| &module.images).filter(|image| image.kind == ImageKind::Ptx);
    let oldest = all.min_by_key(|image| image.arch).map(|found| found.content(image)).transpose()?;
    Ok(oldest.map(|text| String::from_utf8_lossy(&text).into()))
}
