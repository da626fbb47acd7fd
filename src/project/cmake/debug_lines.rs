//! The CMake commands that change a Debug build alone. The advice prints them, and `--fix` writes them.

use super::{compile::Compile, model::Route};

const IN_DEBUG: &str = "$<CONFIG:Debug>";
pub const IS_DEBUG: &str = "CMAKE_BUILD_TYPE STREQUAL \"Debug\"";

/// Each flag as a generator expression of its own, since a list inside one would be split.
pub fn each_in_debug(flags: &[String]) -> String {
    flags.iter().map(|flag| format!("$<{IN_DEBUG}:{flag}>")).collect::<Vec<_>>().join(" ")
}

/// The variable of its folder that a compile takes Debug's flags from, and the command that adds these.
pub fn for_folder(compile: &Compile, flags: &[String]) -> (&'static str, String) {
    let joined = flags.join(" ");
    match compile.route {
        // FindCUDA gives a configuration's own flags only to objects, not to PTX, cubins or fatbins.
        Route::Findcuda if !compile.is_object => {
            ("CUDA_NVCC_FLAGS", format!("list(APPEND CUDA_NVCC_FLAGS {})", each_in_debug(flags)))
        }
        Route::Findcuda => ("CUDA_NVCC_FLAGS_DEBUG", format!("list(APPEND CUDA_NVCC_FLAGS_DEBUG {joined})")),
        Route::Wrapper => ("CMAKE_CXX_FLAGS_DEBUG", format!("string(APPEND CMAKE_CXX_FLAGS_DEBUG \" {joined}\")")),
        _ => ("CMAKE_CUDA_FLAGS_DEBUG", format!("string(APPEND CMAKE_CUDA_FLAGS_DEBUG \" {joined}\")")),
    }
}

/// The commands that give flags to one target's compiles, and one to its device link.
pub fn for_target(target: &str, flags: &[String], link: Option<&String>) -> Vec<String> {
    let options = as_option(&format!("$<AND:{IN_DEBUG},$<COMPILE_LANGUAGE:CUDA>>"), flags);
    let for_compiles = (!flags.is_empty()).then(|| format!("target_compile_options({target} PRIVATE {options})"));
    let for_link =
        link.map(|flag| format!("target_link_options({target} PRIVATE $<DEVICE_LINK:$<{IN_DEBUG}:{flag}>>)"));
    for_compiles.into_iter().chain(for_link).collect()
}

/// The command that gives flags to one source file, named as from its target's folder.
pub fn for_source(file: &str, flags: &[String]) -> String {
    let file = file.replace('\\', "\\\\").replace('"', "\\\"").replace('$', "\\$").replace(';', "\\;");
    format!("set_property(SOURCE \"{file}\" APPEND PROPERTY COMPILE_OPTIONS {})", as_option(IN_DEBUG, flags))
}

fn as_option(condition: &str, flags: &[String]) -> String {
    let option = format!("$<{condition}:{}>", flags.join(";"));
    if flags.len() > 1 { format!("\"{option}\"") } else { option }
}

/// The command that makes a target's sources relocatable device code.
pub fn separable(route: Route, target: &str) -> String {
    match route {
        Route::Findcuda => "set(CUDA_SEPARABLE_COMPILATION ON)".into(),
        _ => format!("set_property(TARGET {target} PROPERTY CUDA_SEPARABLE_COMPILATION ON)"),
    }
}
