//! The cmake crate, which hands the work to a CMake project and adds no CUDA flag of its own.

use std::path::PathBuf;

use super::host::Script;
use crate::{base::paths, project::script::Object};

/// How a build script configures a CMake project.
pub struct CmakeCall {
    /// The real path of the project's folder.
    pub source: PathBuf,
    pub configuration: String,
    pub definitions: Vec<(String, String)>,
}

pub fn call(object: &Object, script: &Script) -> Option<CmakeCall> {
    ["cmake::Config::new", "cmake::build"].contains(&object.made_by.name.as_str()).then_some(())?;
    let by_profile = match script.setting("opt-level").value.as_str() {
        "0" => "Debug",
        "s" | "z" => "MinSizeRel",
        _ if script.has_debug_info() => "RelWithDebInfo",
        _ => "Release",
    };
    let defines = object.calls_of(&["define"]);
    let definitions: Vec<_> =
        defines.iter().filter_map(|call| Some((call.text(0)?.to_owned(), call.text(1)?.to_owned()))).collect();
    let defined = definitions.iter().rfind(|(name, _)| name == "CMAKE_BUILD_TYPE").map(|(_, value)| value.clone());
    let chosen = object.calls_of(&["profile"]).pop().and_then(|call| call.text(0).map(String::from));
    Some(CmakeCall {
        source: paths::real(script.environment.folder.join(object.made_by.text(0)?)),
        configuration: defined.or(chosen).unwrap_or(by_profile.into()),
        definitions,
    })
}
