//! The cmake crate, which hands the work to a CMake project and adds no CUDA flag of its own.

use super::host::Script;
use crate::{
    base::paths,
    project::{query::CmakeCall, script::Object},
};

pub fn call(object: &Object, script: &Script) -> Option<CmakeCall> {
    ["cmake::Config::new", "cmake::build"].contains(&object.made_by.name.as_str()).then_some(())?;
    let by_profile = match script.setting("opt-level").value.as_str() {
        "0" => "Debug",
        "s" | "z" => "MinSizeRel",
        _ if script.has_debug_info() => "RelWithDebInfo",
        _ => "Release",
    };
    let chosen = object.calls_of(&["profile"]).pop();
    let build_type = chosen.as_ref().and_then(|call| call.text(0)).unwrap_or(by_profile);
    let mut call = CmakeCall::new(paths::real(script.environment.folder.join(object.made_by.text(0)?)), build_type);
    let defines = object.calls_of(&["define"]);
    call.definitions.extend(defines.iter().filter_map(|it| Some((it.text(0)?.to_owned(), it.text(1)?.to_owned()))));
    Some(call)
}
