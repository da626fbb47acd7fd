//! Kernels in the strings of PyTorch's `load_inline`, which runs nvcc as the program runs.
//!
//! PyTorch takes its nvcc from a variable. cubreak names itself there, and compiles the text with debug
//! info and with `#line` directives that lead back to the user's script.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use super::{
    compile::{CaptureConfig, held},
    hunt,
    record::{Captured, Compiler, Record},
    sources::Folder,
};
use crate::{
    artifact::loader::Environment,
    base::{files, paths, process, text, workspace},
    build,
    device::Function,
    machine::tools,
    nvcc::CompilerCommand,
};

/// The first argument with which PyTorch's build starts cubreak.
pub const CAPTURED_NVCC: &str = "captured-nvcc";
const NVCC: &str = "PYTORCH_NVCC";
pub const EXTENSIONS: &str = "TORCH_EXTENSIONS_DIR";

/// Sends the program's extensions to a folder in `workspace`, and their nvcc calls to [`serve`].
pub fn intercept(config: &Path, workspace: &Path, environment: &mut Environment) -> Result<()> {
    let extensions = workspace.join("inline-extensions");
    // PyTorch waits for ever on the lock that a killed run left.
    for extension in files::entries(&extensions) {
        fs::remove_file(extension.join("lock")).ok();
    }
    environment.0.entry(EXTENSIONS.into()).or_insert(extensions.to_string_lossy().into());
    let nvcc = environment.get(NVCC).map_or_else(|| tools::nvcc().map(|nvcc| text::quoted_path(&nvcc)), Ok)?;
    let ours = [process::own_program()?, CAPTURED_NVCC.into(), config.into()];
    // It is written into a Ninja file.
    let ours = text::command_line(ours.iter().map(|word| word.to_string_lossy())).replace('$', "$$");
    environment.0.insert(NVCC.into(), format!("{ours} {nvcc}"));
    Ok(())
}

/// Runs the nvcc command after the configuration's path, and gives its exit code.
pub fn serve(arguments: &[OsString]) -> Result<u8> {
    let (config, words) = arguments.split_first().context("no configuration was named")?;
    let config = CaptureConfig::read(config.as_ref())?;
    let words: Vec<String> = words.iter().map(|word| word.to_string_lossy().into()).collect();
    let command = CompilerCommand::parse(&words).filter(|command| command.sources().count() == 1);
    // A `build_directory` of the user's is a cache of theirs.
    let output = command.as_ref().and_then(|command| command.value("-o")).map(paths::real);
    let Some((command, output)) = command.zip(output.filter(|output| workspace::holds(output))) else {
        return run(&words, &Environment::default());
    };

    let source: PathBuf = command.sources().map(paths::real).collect();
    let text = fs::read(&source).with_context(|| format!("cannot read {}", source.display()))?;
    let home = config.folder.join(workspace::digest([output.as_os_str().as_encoded_bytes(), &text]));
    let name = paths::name(output.parent().unwrap_or(&output));
    let mut folder = Folder::new(home.join(&name), &config.patterns);
    let saved = folder.add(paths::name(&source).as_ref(), &text);
    folder.write()?;
    let holds = held(&config.breakpoints, &[String::from_utf8_lossy(&text)], Vec::new, None, &folder.named);
    if !workspace::holds(&source) || holds.is_empty() && !config.covers_all {
        return run(&words, &Environment::default());
    }

    // Beside the original, so that its includes are found.
    let instrumentation = hunt::instrumentation(&config, std::slice::from_ref(&saved.text));
    let located = source.with_extension("located.cu");
    fs::write(&located, saved.text)?;
    let mut debug = command.clone();
    debug.replace_inputs(|input| (paths::real(input) == source).then(|| located.to_string_lossy().into()));
    debug.make_debuggable(config.settings.level, config.settings.debugs_host);
    // There is no original to compare with, so any block size must launch.
    debug.cap_registers(config.settings.register_cap.unwrap_or(Function::registers_for_block(Function::MAX_THREADS)));
    if config.settings.asserts {
        debug.enable_asserts();
    }
    let mut environment = Environment::default();
    if let Some(instrumentation) = &instrumentation {
        build::instrumentation::leave_readable(&mut debug, true);
        build::instrumentation::request(instrumentation, config.settings.cures, &mut environment)?;
        build::intercept_compilers(&config.folder, &mut environment, false)?;
    }
    let words = debug.words();
    let status = run(&words, &environment)?;
    let captured = Captured {
        name,
        compiler: Compiler::Nvcc,
        source: Some(saved.file),
        options: words[1..].into(),
        error: (status != 0).then(|| "nvcc failed; its errors are in the program's output".into()),
        ..Captured::default()
    };
    let object = fs::read(&output).unwrap_or_default();
    let record =
        Record { captured, holds, is_traced: true, hunted: hunt::outcomes(&config, &object), ..Record::default() };
    record.write(&home, &object)?;
    Ok(status)
}

fn run(words: &[String], environment: &Environment) -> Result<u8> {
    let (program, arguments) = words.split_first().context("no compiler was named")?;
    let status = Command::new(program)
        .args(arguments)
        .envs(&environment.0)
        .status()
        .with_context(|| format!("cannot run {program}"))?;
    Ok(status.code().map_or(1, |code| code as u8))
}
