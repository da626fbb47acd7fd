//! What happens at each compile, in a process that `capture.c` starts: the texts are saved, and a variant
//! with debug info is compiled.

use std::{
    borrow::Cow,
    collections::BTreeSet,
    ffi::OsString,
    fs,
    os::unix::process::parent_id,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{
    breakpoint::JitBreakpoint,
    channel::{Channel, Request},
    hunt::{self, Instrumenter},
    pattern::SourcePattern,
    record::{self, Captured, Compiler, Record},
    sources::{Folder, saved_name},
    variant::{DebugVariant, VariantBuilder},
};
use crate::{
    artifact::symbol,
    base::{paths, progress, text, threads::Threads, workspace},
    build::Settings,
    device::Code,
    instrument::Hunt,
    nvcc::CompilerCommand,
    project::model::definitions_of,
    source::includes,
};

/// The first argument with which `capture.c` starts cubreak.
pub const CAPTURED: &str = "captured-compile";
/// NVRTC's name for a program that was given none.
const DEFAULT_NAME: &str = "default_program";
const NO_PTXAS: &str = "adding code to a cubin for a linker needs a ptxas as new as the program's NVRTC";
/// This many hexadecimal digits in a name make it a hash.
const HASH_DIGITS: usize = 32;

#[derive(Serialize, Deserialize)]
pub struct CaptureConfig {
    /// The folder of this run.
    pub folder: PathBuf,
    pub settings: Settings,
    /// Whether every program gets debug info, not only those that may hold a breakpoint.
    pub covers_all: bool,
    pub breakpoints: Vec<JitBreakpoint>,
    pub patterns: Vec<SourcePattern>,
    /// Whether the program gets the debug code itself, and not only the driver.
    pub is_direct: bool,
    pub hunt: Hunt,
    /// The threads that breakpoints are for.
    pub threads: Threads,
    /// The position of the first breakpoint among the launch's.
    pub first_position: usize,
    pub ptxas: Option<PathBuf>,
}

impl CaptureConfig {
    pub fn read(file: &Path) -> Result<Self> {
        Ok(serde_json::from_slice(&fs::read(file).with_context(|| format!("cannot read {}", file.display()))?)?)
    }
}

pub fn serve(arguments: &[OsString]) -> Result<()> {
    let config = CaptureConfig::read(arguments.first().context("no configuration was named")?.as_ref())?;
    let (mut channel, mut request) = Channel::open()?;
    // CuPy compiles an empty program to learn the compiler's version.
    if request.texts.iter().all(Vec::is_empty) {
        return Ok(());
    }

    if !request.original.succeeded {
        keep_blamed_headers(&mut request);
    }

    let (original, is_traced) = (&request.original, is_parent_traced());
    let code = record::decode(original.image());
    let name = program_name(&request.names[0], code.as_ref(), &config.breakpoints);
    // Jitify finds headers by failing over and over, so failures of one name share a folder.
    let mut identity = vec![name.as_os_str().as_encoded_bytes(), if is_traced { b"traced" } else { b"" }];
    if original.succeeded {
        identity.extend(request.names.iter().map(|name| name.as_os_str().as_encoded_bytes()).skip(1));
        identity.extend(request.texts.iter().map(Vec::as_slice).chain(request.options.iter().map(String::as_bytes)));
        identity.extend(code.iter().flat_map(|code| &code.functions).map(|function| function.symbol.as_bytes()));
    }
    let home = config.folder.join(workspace::digest(identity));
    let mut folder = Folder::new(home.join(paths::name(&saved_name(&name))), &config.patterns);
    let names = [&name].into_iter().chain(&request.names[1..]);
    let saved = names.zip(&request.texts).map(|(name, text)| folder.add(name, text));
    let (mut files, texts): (Vec<_>, Vec<_>) = saved.map(|saved| (saved.file, saved.text)).unzip();
    folder.write()?;

    let given: Vec<_> = request.texts.iter().map(|text| String::from_utf8_lossy(text)).collect();
    let holds = held(&config.breakpoints, &given, || headers_on_disk(&request, &given), code.as_ref(), &folder.named);
    let mut captured = Captured {
        name: name.to_string_lossy().into(),
        compiler: Compiler::Nvrtc,
        source: Some(files.remove(0)),
        headers: files,
        options: request.options.clone(),
        error: (!original.succeeded).then(|| original.log.trim().into()),
        ..Captured::default()
    };
    let is_wanted = original.succeeded && (config.covers_all || !holds.is_empty());
    // On the CPU, a program that asks for a cubin is given PTX.
    let is_cubin_ptx = !original.cubin.is_empty() && !original.cubin.starts_with(b"\x7fELF");
    let instrumenter = hunt::instrumentation(&config, &texts).filter(|_| is_wanted).map(|instrumentation| {
        let files = instrumentation.sites.iter().map(|site| site.file.clone());
        let on_disk = files.filter(|file| file.is_absolute() && file.is_file() && !folder.named.contains(file));
        Instrumenter {
            on_disk: on_disk.collect::<BTreeSet<_>>().into_iter().collect(),
            instrumentation,
            ptxas: config.ptxas.as_deref().filter(|_| !is_cubin_ptx),
            scratch: &home,
        }
    });
    let mut builder = VariantBuilder {
        channel: &mut channel,
        request: &request,
        texts,
        instrumenter,
        scratch: &home,
        complaint: None,
    };
    let mut variant = if is_wanted { builder.make(config.settings)? } else { None };
    if let Some(DebugVariant { compiled, .. }) = variant.as_mut().filter(|_| is_cubin_ptx) {
        compiled.cubin = format!("{}\0", compiled.ptx).into();
    }
    captured.options = variant.as_ref().map_or(captured.options, |variant| variant.options.clone());
    let complaint = builder.complaint;
    // A linker that asks for a cubin cannot be given PTX in its place.
    let is_direct = |variant: &DebugVariant| config.is_direct || variant.is_for_linker();
    let is_unassembled =
        |variant: &DebugVariant| is_direct(variant) && variant.compiled.cubin.is_empty() && !original.cubin.is_empty();
    let complaint = variant.as_ref().filter(|own| is_unassembled(own)).map(|_| NO_PTXAS.into()).or(complaint);
    let variant = variant.filter(|variant| !is_unassembled(variant));
    let hunted = variant.as_ref().map(|own| hunt::outcomes(&config, own.compiled.ptx.as_bytes())).unwrap_or_default();
    // The program may run for long before the report is made.
    for (location, problem) in hunted.iter().filter_map(|(location, report)| Some((location, report.failure.as_ref()?)))
    {
        if let Some(expression) = &problem.expression {
            progress::say(&format!(
                "cubreak: `{expression}` does not compile at {location}, so nothing will stop or be recorded there"
            ));
        }
    }
    let (direct, at_load) = match &variant {
        Some(variant) if is_direct(variant) => (Some(variant), Vec::new()),
        Some(variant) => (None, variant.offer(original, &config.folder)?),
        None => (None, Vec::new()),
    };
    let record = Record { captured, holds, is_traced, complaint, at_load, hunted };
    record.write(&home, variant.as_ref().map_or(original, |variant| &variant.compiled).image())?;
    direct.map_or(Ok(()), |variant| channel.accept(&variant.capped_ptx(), &variant.compiled.cubin))
}

/// Jitify fails once for each of hundreds of headers, and saving them all each time would take minutes.
fn keep_blamed_headers(request: &mut Request) {
    let all = request.names.drain(..).zip(request.texts.drain(..)).enumerate();
    let kept = all.filter(|(at, (name, _))| *at == 0 || request.original.log.contains(&*name.to_string_lossy()));
    (request.names, request.texts) = kept.map(|(_, kept)| kept).unzip();
}

/// The name to save a program under. One that means nothing to its user gives way to its kernel's.
fn program_name(given: &Path, code: Option<&Code>, sought: &[JitBreakpoint]) -> PathBuf {
    let name = paths::name(given);
    let is_hash = name.split('.').any(|part| part.len() >= HASH_DIGITS && part.bytes().all(|c| c.is_ascii_hexdigit()));
    if !name.is_empty() && name != DEFAULT_NAME && !is_hash {
        return given.into();
    }
    let fallback = if is_hash { &name } else { DEFAULT_NAME };
    let is_asked_for = sought.iter().flat_map(|sought| &sought.targets).any(|target| target.recorded == fallback);
    let kernel = code.into_iter().flat_map(record::kernels).next().filter(|_| !is_asked_for);
    kernel.map_or(fallback.into(), |kernel| format!("{}.cu", symbol::unqualified(&symbol::plain(&kernel))).into())
}

/// The locations that may be in the program. `named` are the files that its texts stand for.
pub fn held(
    sought: &[JitBreakpoint],
    texts: &[Cow<str>],
    headers_on_disk: impl FnOnce() -> Vec<PathBuf>,
    code: Option<&Code>,
    named: &[PathBuf],
) -> Vec<String> {
    let on_disk = LazyLock::new(headers_on_disk);
    let holds = |sought: &&JitBreakpoint| match sought.function() {
        Some(name) => {
            let defines = |text: &str| !definitions_of(name, text).is_empty();
            code.is_some_and(|code| sought.is_in(code))
                || texts.iter().any(|text| defines(text))
                || on_disk.iter().any(|file| text::read(file).is_ok_and(|text| defines(&text)))
        }
        None => sought.is_among(named) || !sought.is_in_host_file && sought.is_among(&on_disk),
    };
    sought.iter().filter(holds).map(|sought| sought.location.clone()).collect()
}

fn headers_on_disk(request: &Request, texts: &[impl AsRef<str>]) -> Vec<PathBuf> {
    let command = CompilerCommand::of_nvrtc(&request.options);
    let mut folders = command.include_folders(paths::current());
    folders.extend(paths::current().join(&request.names[0]).parent().map(PathBuf::from));
    folders.push(paths::current().into());
    let included = texts.iter().flat_map(|text| text.as_ref().lines()).filter_map(includes::included_name);
    let names = included.chain(command.all("-include").map(|header| header.value.as_str()));
    let mut found = BTreeSet::new();
    for header in names.filter_map(|name| folders.iter().map(|folder| folder.join(name)).find(|file| file.is_file())) {
        if found.insert(paths::real(&header)) {
            found.extend(includes::reachable(&header, &folders));
        }
    }
    found.into_iter().collect()
}

/// Whether the debugger would see this program's kernels: it follows only the first process.
fn is_parent_traced() -> bool {
    let status = fs::read_to_string(format!("/proc/{}/status", parent_id())).unwrap_or_default();
    status.lines().find_map(|line| line.strip_prefix("TracerPid:")).is_none_or(|tracer| tracer.trim() != "0")
}
