//! The script that FindCUDA generates for each source. It is read and never run, because running
//! it writes to the build folder whatever it is told.

use std::collections::HashMap;

use super::step::Call;
use crate::{
    base::text,
    nvcc::{CompilerCommand, Dialect},
};

/// The nvcc command that `cmake -D… -P script` would run, if the script is FindCUDA's.
pub fn command(call: &Call) -> Option<CompilerCommand> {
    let defined = |name: &str| call.words.iter().find_map(|word| Some(word.strip_prefix(name)?.split_once('=')?.1));
    let output = defined("generated_file:")?;
    let script = call.words.iter().skip_while(|word| *word != "-P").nth(1)?;
    let script = text::read(&call.folder.join(script)).ok()?;
    let mut variables = HashMap::new();
    // The settings come first, one `set` a line; later ones are the script's own work.
    for (name, values) in script.lines().filter_map(setting) {
        variables.entry(name).or_insert(values);
    }
    let list = |name: &str| variables.get(name).cloned().unwrap_or_default();
    let configuration = defined("build_configuration:").filter(|name| !name.is_empty()).unwrap_or("Debug");
    let with_configuration = |name| [list(name), list(&format!("{name}_{}", configuration.to_uppercase()))].concat();
    let prefixed = |prefix: &str, name| list(name).iter().map(|item| format!("{prefix}{item}")).collect();

    let own_flags = with_configuration("CUDA_NVCC_FLAGS");
    let mut flags = [list("source_file"), list("cuda_language_flag"), list("format_flag")].concat();
    flags.extend(["-o".into(), output.into()]);
    if !CompilerCommand::of_flags(Dialect::Nvcc, &own_flags).has("-ccbin") {
        flags.extend(list("CUDA_HOST_COMPILER").into_iter().flat_map(|compiler| ["-ccbin".into(), compiler]));
    }
    flags.extend([list("nvcc_flags"), prefixed("-D", "CUDA_NVCC_COMPILE_DEFINITIONS")].concat());
    let host_flags: String = with_configuration("CMAKE_HOST_FLAGS").iter().map(|flag| format!(",\"{flag}\"")).collect();
    if !host_flags.is_empty() {
        flags.extend(["-Xcompiler".into(), host_flags]);
    }
    flags.extend([own_flags, vec!["-DNVCC".into()], prefixed("-I", "CUDA_NVCC_INCLUDE_DIRS")].concat());
    // Before CMake 3.8 the include options were written out whole.
    flags.extend(list("CUDA_NVCC_INCLUDE_ARGS"));
    Some(CompilerCommand::new(list("CUDA_NVCC_EXECUTABLE").first()?, Dialect::Nvcc, &flags))
}

/// The name and list items of an unindented `set(NAME …)`.
fn setting(line: &str) -> Option<(String, Vec<String>)> {
    let inside = line.strip_prefix("set(")?;
    let inside = inside.split_once(") #").map(|(inside, _)| inside).or(inside.trim_end().strip_suffix(')'))?;
    let (name, values) = inside.split_once(' ').unwrap_or((inside, ""));
    let arguments = match values.strip_prefix("[==[").and_then(|rest| rest.strip_suffix("]==]")) {
        Some(bracketed) => vec![bracketed.to_owned()],
        None => shlex::split(values)?,
    };
    let items = arguments.iter().flat_map(|argument| argument.split(';')).filter(|item| !item.is_empty());
    Some((name.into(), items.map(String::from).collect()))
}
