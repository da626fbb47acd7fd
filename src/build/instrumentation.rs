//! Getting the instrumentation into a compile. nvcc runs as ever, and cubreak stands in for its `cicc`
//! step, whose input and PTX it edits before anything reads them.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    io::{self, Write},
    os::unix::process::CommandExt,
    path::Path,
    process::{Command, Output},
};

use anyhow::{Context, Result, anyhow, ensure};

use super::{
    cures::{self, Cures},
    intercept::INTERCEPTED,
};
use crate::{
    artifact::loader::Environment,
    base::{paths, process, text},
    instrument::{
        self, Instrumentation, Problem,
        source::{self, Attempt, Language},
    },
    nvcc::{CompilerCommand, Dialect},
};

/// Has the preprocessor keep its definitions, for the macros in the user's expressions.
pub const KEEP_MACROS: &str = "-dD";
/// Tells `intercept.c` which program stands in for the device side's steps.
const EDITOR: &str = "CUBREAK_PTX_EDITOR";
const INSTRUMENTATION: &str = "CUBREAK_INSTRUMENTATION";

/// Has the compiles that get `environment`, with `intercept.c` preloaded, add the instrumentation.
pub fn request(instrumentation: &Instrumentation, cures: Cures, environment: &mut Environment) -> Result<()> {
    let own = process::own_program()?;
    environment.0.insert(EDITOR.into(), own.to_string_lossy().into());
    environment.0.insert(INSTRUMENTATION.into(), serde_json::to_string(&(instrumentation, cures))?);
    Ok(())
}

/// The words to put before a `cicc` that gets `environment`, so that it compiles the probes in and leaves its PTX for
/// [`edit_ptx`]. The preprocessor before it needs [`KEEP_MACROS`].
pub fn editing_cicc(instrumentation: &Instrumentation, cures: Cures, environment: &mut Environment) -> Result<String> {
    let for_source = if instrumentation.edits_source() { instrumentation.for_source() } else { Default::default() };
    environment.0.insert(INSTRUMENTATION.into(), serde_json::to_string(&(for_source, cures))?);
    Ok(text::command_line([&*process::own_program()?.to_string_lossy(), INTERCEPTED]))
}

/// Keeps device code uncompressed where it may have tags, so that they can be found in the result.
pub fn leave_readable(command: &mut CompilerCommand, has_sites: bool) {
    if command.dialect == Dialect::Nvcc && (has_sites || command.sources().next().is_none()) {
        command.remove(&["-compress-mode"]);
        command.push(&["--no-compress"]);
    }
}

/// Whether `intercept.c` has handed over a step of nvcc's: `cicc`, or the preprocessor of the device side.
pub fn is_device_step(program: &OsStr, arguments: &[OsString]) -> bool {
    let is_for_device = arguments.iter().any(|word| word.as_encoded_bytes().starts_with(b"-D__CUDA_ARCH__="));
    is_cicc(program) || env::var_os(EDITOR).is_some() && is_for_device && arguments.iter().any(|word| word == "-E")
}

fn is_cicc(program: &OsStr) -> bool {
    Path::new(program).ends_with("cicc")
}

/// Stands in for such a step, and gives its exit code.
pub fn stand_in(program: &OsStr, arguments: &[OsString]) -> Result<u8> {
    let (instrumentation, cures): (Instrumentation, Cures) = serde_json::from_str(&env::var(INSTRUMENTATION)?)?;
    let mut command = Command::new(program);
    command.args(arguments).env_remove(EDITOR);
    if !is_cicc(program) {
        return Err(command.args(instrumentation.edits_source().then_some(KEEP_MACROS)).exec().into());
    }
    let optimised = cures.localizes_shared.then(|| optimised_ptx(program, arguments)).transpose()?;
    let done = run_cicc(&instrumentation, arguments, || Ok(command.output()?))?;
    if let Some((optimised, output)) = optimised.zip(value_of("-o", arguments)).filter(|_| done.status.success()) {
        fs::write(output, cures::localize_unused_shared(&text::read(output)?, &optimised))?;
    }
    io::stdout().write_all(&done.stdout)?;
    io::stderr().write_all(&done.stderr)?;
    if let Some(output) = value_of("-o", arguments).filter(|_| done.status.success() && env::var_os(EDITOR).is_some()) {
        let edited = edit_ptx(text::read(output)?, &instrumentation, cures);
        // Nothing else would tell of it, where the program itself runs the compiler.
        let failures = instrument::tags(edited.as_bytes()).into_iter().filter_map(|(_, report)| report.failure);
        for Problem { expression, message, .. } in failures.filter(|_| instrumentation.is_deferred) {
            expression.map_or(Ok(()), |expression| Err(anyhow!("`{expression}` does not compile: {message}")))?;
        }
        fs::write(output, edited)?;
    }
    Ok(done.status.code().map_or(1, |code| code as u8))
}

/// The PTX that `cicc` makes of the same input without `-G`.
fn optimised_ptx(cicc: &OsStr, arguments: &[OsString]) -> Result<String> {
    let is_for_debugging = |word: &&OsString| ["--debug_mode", "-g", "-O0"].iter().any(|own| word == own);
    let kept = arguments.iter().filter(|word| !is_for_debugging(word));
    let done = Command::new(cicc).args(kept).env_remove(EDITOR).output()?;
    ensure!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    text::read(value_of("-o", arguments).context("cicc has no output")?)
}

/// Runs `cicc` with the probes in its input, which is rewritten and must have been preprocessed with [`KEEP_MACROS`].
/// `run` runs it with these arguments, and may be called again. The PTX then needs [`edit_ptx`].
fn run_cicc(
    instrumentation: &Instrumentation,
    arguments: &[OsString],
    mut run: impl FnMut() -> Result<Output>,
) -> Result<Output> {
    let input = arguments.iter().map(Path::new).find(|file| file.extension().is_some_and(|own| own == "ii"));
    let (Some(input), Some(output), true) = (input, value_of("-o", arguments), instrumentation.edits_source()) else {
        return run();
    };
    let mut last = None;
    let attempt = |texts: &[Vec<u8>]| {
        fs::write(input, &texts[0])?;
        let done = last.insert(run()?);
        let generated = value_of("--gen_device_file_name", arguments).and_then(|file| fs::read(file).ok());
        Ok(Attempt {
            succeeded: done.status.success(),
            log: String::from_utf8_lossy(&done.stderr).into(),
            generated: String::from_utf8_lossy(&generated.unwrap_or_default()).into(),
        })
    };
    let reports = source::compile(&[fs::read(input)?], Language::Preprocessed, instrumentation, is_same, attempt)?;
    let done = last.context("cicc did not run")?;
    if done.status.success() {
        fs::write(output, instrument::attach_reports(&text::read(output)?, &reports))?;
    }
    Ok(done)
}

fn value_of<'a>(option: &str, arguments: &'a [OsString]) -> Option<&'a Path> {
    arguments.iter().skip_while(|word| *word != option).nth(1).map(Path::new)
}

/// All that is done to the PTX of a debug copy.
pub fn edit_ptx(ptx: String, instrumentation: &Instrumentation, cures: Cures) -> String {
    let ptx = instrument::instrument(&ptx, instrumentation, is_same).unwrap_or(ptx);
    let ptx = instrument::align_frames(&ptx).unwrap_or(ptx);
    if cures.traps_undefined { cures::trap_undefined_functions(&ptx) } else { ptx }
}

fn is_same(compiled: &Path, site: &Path) -> bool {
    paths::real(compiled) == paths::real(site)
}
