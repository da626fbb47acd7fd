//! Compiling guards and hunts into a program that NVRTC is given.
//!
//! NVRTC cannot be handed edited PTX, so the variant is compiled to PTX and then assembled by the toolkit's ptxas. With
//! no such ptxas, the driver is given the PTX.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, bail};

use super::{
    breakpoint::JitBreakpoint,
    channel::{Channel, Compiled},
    compile::CaptureConfig,
};
use crate::{
    base::{paths, text, workspace},
    instrument::{
        self, Instrumentation, Kind, Report, Site,
        source::{self, Attempt, Language},
    },
    nvcc::CompilerCommand,
};

/// The first argument with which `sitecustomize.py` starts cubreak.
pub const CAPTURED_PTX: &str = "captured-ptx";

/// Adds the instrumentation to the compiles of one program.
pub struct Instrumenter<'a> {
    pub instrumentation: Instrumentation,
    /// The files of sites that NVRTC would read from disk by itself.
    pub on_disk: Vec<PathBuf>,
    pub ptxas: Option<&'a Path>,
    /// A folder of ours.
    pub scratch: &'a Path,
}

/// What a program gets, if anything. There is a site for each breakpoint, in no file where it cannot be here.
pub fn instrumentation(config: &CaptureConfig, texts: &[Vec<u8>]) -> Option<Instrumentation> {
    let CaptureConfig { hunt, threads, breakpoints, first_position, .. } = config;
    let needs_guards = !threads.is_all() && config.settings.cpu_runtime.is_none();
    let site = |(breakpoint, position): (&JitBreakpoint, usize)| {
        let place = match breakpoint.function() {
            Some(name) => source::definition_of(name, texts),
            None => breakpoint.targets.first().map(|target| (target.file.clone(), target.line)),
        };
        let is_hunted = !hunt.is_empty() && breakpoint.is_instrumented;
        let kind = if is_hunted { hunt.kind(position, breakpoint.is_line) } else { Kind::Guard };
        let is_served = is_hunted || breakpoint.is_guarded && needs_guards;
        let (file, line) = place.filter(|_| is_served).unwrap_or_default();
        Site { file, line, kind }
    };
    let anywhere = hunt.nan.filter(|_| breakpoints.is_empty() && *first_position == 0);
    let anywhere = anywhere.map(|_| Site { file: PathBuf::new(), line: 0, kind: Kind::NanAnywhere });
    let sites = breakpoints.iter().zip(*first_position..).map(site).chain(anywhere).collect();
    (needs_guards || !hunt.is_empty()).then(|| Instrumentation {
        sites,
        aim: *threads,
        hunt: hunt.clone(),
        is_deferred: true,
    })
}

/// Adds guards and NaN checks to a file of PTX from a compiler that is out of reach. A cubin takes its place. If none
/// can be made, a search for NaNs leaves the PTX to the driver, and a guard, which only saves time, leaves no file.
pub fn serve_ptx(arguments: &[OsString]) -> Result<()> {
    let [config, file, arch] = arguments else { bail!("a configuration, a file and an architecture are needed") };
    let (config, file) = (CaptureConfig::read(config.as_ref())?, Path::new(file));
    let mut ptx = text::read(file)?;
    if let Some(wanted) = instrumentation(&config, &[]) {
        ptx = edit(ptx, &wanted);
    }
    let options = [format!("-arch={}", arch.display())];
    match config.ptxas.as_deref().map(|ptxas| assemble(ptxas, &ptx, &options, &config.folder)).transpose()?.flatten() {
        Some(cubin) => fs::write(file.with_extension("cubin"), cubin).and_then(|()| fs::remove_file(file))?,
        None if config.hunt.nan.is_some() => fs::write(file, ptx)?,
        None => fs::remove_file(file)?,
    }
    Ok(())
}

fn edit(ptx: String, wanted: &Instrumentation) -> String {
    let ptx = instrument::instrument(&ptx, wanted, is_same).unwrap_or(ptx);
    instrument::align_frames(&ptx).unwrap_or(ptx)
}

/// `None` if the PTX needs a newer ptxas than this one.
fn assemble(ptxas: &Path, ptx: &str, options: &[String], scratch: &Path) -> Result<Option<Vec<u8>>> {
    let folder = tempfile::tempdir_in(scratch)?;
    let (input, output) = (folder.path().join("variant.ptx"), folder.path().join("variant.cubin"));
    let complaint = |ptx: &str| -> Result<Option<String>> {
        fs::write(&input, ptx)?;
        let mut ptxas = Command::new(ptxas);
        ptxas.args(["-g", "--dont-merge-basicblocks", "--return-at-end"]).args(options);
        Ok(match ptxas.arg(&input).arg("-o").arg(&output).output() {
            Ok(done) if done.status.success() => None,
            Ok(done) => Some(String::from_utf8_lossy(&done.stderr).into()),
            Err(error) => Some(error.to_string()),
        })
    };
    let mut failure = complaint(ptx)?;
    // A framework brings its own NVRTC, which stamps its version also on code that uses nothing new.
    let newest = text::pattern(r"current version is '([\d.]+)'");
    if let Some(line) = failure.as_ref().and_then(|said| Some(format!(".version {}", &newest.captures(said)?[1]))) {
        failure = complaint(&text::pattern(r"(?m)^\.version .*").replace(ptx, line))?;
    }
    Ok(failure.is_none().then(|| fs::read(output)).transpose()?)
}

/// For each location that compiled code holds: whether the hunt is in it, or why not.
pub fn outcomes(config: &CaptureConfig, code: &[u8]) -> Vec<(String, Report)> {
    let located =
        |(tag, report): (instrument::Tag, _)| Some((config.breakpoints.get(tag.site)?.location.clone(), report));
    instrument::tags(code).into_iter().filter_map(located).collect()
}

/// A breakpoint may name a program by the end of the path that it was saved under.
fn is_same(compiled: &Path, site: &Path) -> bool {
    site.file_name().is_some() && (compiled.ends_with(site) || paths::real(compiled) == site)
}

impl Instrumenter<'_> {
    pub fn compile(&self, channel: &mut Channel, texts: &[Vec<u8>], options: &[String]) -> Result<Compiled> {
        let command = CompilerCommand::of_nvrtc(options);
        let real_arch = command.value("-arch").filter(|arch| arch.starts_with("sm_"));
        let shadows = self.scratch.join("instrumented-headers");
        let to_ptx = |option: &String| match real_arch {
            Some(arch)
                if option.starts_with("sm_") || option.starts_with("-arch") || option.starts_with("--gpu-arch") =>
            {
                option.replace(arch, &arch.replace("sm_", "compute_"))
            }
            _ => option.clone(),
        };
        // The edited copy of a header is found first, and that header's neighbours last.
        let first = (!self.on_disk.is_empty()).then(|| format!("-I{}", shadows.display()));
        let last = self.on_disk.iter().filter_map(|file| Some(format!("-I{}", file.parent()?.display())));
        let options: Vec<_> = first.into_iter().chain(options.iter().map(to_ptx)).chain(last).collect();

        let mut all = texts.to_vec();
        for file in &self.on_disk {
            let (directive, text) = (format!("#line 1 {}\n", text::c_string(&file.to_string_lossy())), fs::read(file)?);
            all.push([directive.as_bytes(), text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&text)].concat());
        }
        let mut compiled = Compiled::default();
        let attempt = |all: &[Vec<u8>]| {
            for (file, text) in self.on_disk.iter().zip(&all[texts.len()..]) {
                let endings = file.ancestors().skip(1).filter_map(|folder| file.strip_prefix(folder).ok());
                endings.into_iter().try_for_each(|ending| workspace::write_whole(&shadows.join(ending), text))?;
            }
            compiled = channel.compile(&all[..texts.len()], &options)?;
            Ok(Attempt { succeeded: compiled.succeeded, log: compiled.log.clone(), generated: String::new() })
        };
        let reports = source::compile(&all, Language::Source, &self.instrumentation, is_same, attempt)?;
        compiled.ptx = edit(instrument::attach_reports(&compiled.ptx, &reports), &self.instrumentation);
        if let Some((arch, ptxas)) = real_arch.zip(self.ptxas).filter(|_| compiled.succeeded) {
            let is_relocatable = command.has("-dc") || command.value("-rdc") == Some("true");
            let mut options = vec![format!("-arch={arch}")];
            options.extend(is_relocatable.then(|| "-c".into()));
            options.extend(command.value("-maxrregcount").map(|cap| format!("-maxrregcount={cap}")));
            compiled.cubin = assemble(ptxas, &compiled.ptx, &options, self.scratch)?.unwrap_or_default();
        }
        Ok(compiled)
    }
}
