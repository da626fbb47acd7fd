//! Facts about a debug copy of a program.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::Subject;

/// What `build` or `debug` made, or could not make.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct DebugCopy {
    /// The program that it is a copy of.
    pub original: PathBuf,
    /// Sources of the breakpoints whose asserts `NDEBUG` removes.
    pub asserts_silenced: Vec<PathBuf>,
    /// Generated files that are older than what they are made from.
    pub stale_generated: Vec<PathBuf>,
    /// A build file that was edited after the build folder was configured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub newer_build_file: Option<PathBuf>,
    /// The number of registers that each thread was held to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub register_cap: Option<u32>,
    /// Sources on which `-G` failed, and which have line info only.
    pub lines_only: Vec<PathBuf>,
    /// A compiler that was asked for the most that it gives, which is lines and no variables.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limited_toolchain: Option<String>,
    /// Whether the program compiles the code as it runs, so that there is no copy to check beforehand.
    pub compiled_on_import: bool,
}

impl Subject for DebugCopy {
    const NAME: &'static str = "copy";
}
