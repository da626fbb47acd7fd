//! Extensions that PyTorch's `load()` compiles while the program runs. Nothing can be built or
//! checked beforehand, so the launch itself has its compilers intercepted.

use std::{fs, path::Path};

use anyhow::Result;

use super::{Request, driven::Wanted, intercept::InterceptConfig, request::DebugBuild};
use crate::{
    base::{
        files, paths, text,
        workspace::{self, Workspace},
    },
    instrument::Instrumentation,
    machine::tools,
};

/// A project with more Python files than this is not searched to the end.
const MAX_SCRIPTS: usize = 5000;

/// Whether some script of the project compiles an extension as it runs.
pub fn is_used_in(root: &Path) -> bool {
    let scripts = files::under(root).filter(|file| file.extension().is_some_and(|extension| extension == "py"));
    let loads = |source: String| {
        source.contains("cpp_extension") && (source.contains("load(") || source.contains("load_inline("))
    };
    scripts.take(MAX_SCRIPTS).any(|file| text::read(&file).is_ok_and(loads))
}

/// Has the launch compile its extensions with debug info, into a folder of ours.
pub fn arrange(build: &mut DebugBuild, root: &Path, wanted: &Wanted, request: &Request) -> Result<()> {
    let workspace = Workspace::open(root)?;
    let (settings, cover) = (request.settings, wanted.cover(request));
    // There will be no finished file to aim.
    let instrumentation =
        Instrumentation { aim: request.threads, is_deferred: true, ..request.instrumentation.clone() };
    let toolkit = tools::nvcc().ok().map(|nvcc| (paths::modified(&nvcc), nvcc));
    let identity = format!("{:?}", (settings, &instrumentation, cover, &wanted.files, toolkit, &build.program));
    let site = workspace.folder.join("on-import").join(workspace::digest([identity]));
    // PyTorch waits for ever on the lock that a killed run left.
    for extension in files::entries(&site) {
        fs::remove_file(extension.join("lock")).ok();
    }
    build.environment.0.insert("TORCH_EXTENSIONS_DIR".into(), site.to_string_lossy().into());
    let config = InterceptConfig {
        settings: Some(settings),
        flags: Vec::new(),
        had_no_device_debug: false,
        instrumentation,
        cover,
        files: wanted.files.clone(),
        site,
        project: root.into(),
        at_run_time: true,
        only_lists: false,
    };
    build.facts.register_cap = build.facts.register_cap.or(settings.register_cap);
    build.facts.compiled_on_import = build.replaced.is_empty();
    config.impose(&workspace.folder, &mut build.environment, request.dry_run)
}
