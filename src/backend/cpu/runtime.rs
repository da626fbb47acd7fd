//! Builds the library in `runtime/`, which stands in for CUDA's runtime and driver.
//!
//! It is compiled where it is used, against the toolkit's own headers, since their structs change between releases.

use std::{
    collections::BTreeSet,
    fmt::Write,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};
use object::{Object, ObjectSymbol};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::compiler::Compiler;
use crate::base::{
    files, paths, process, progress, text,
    workspace::{self, Workspace},
};

static SOURCES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/backend/cpu/runtime");

pub const LIBRARY: &str = "libcubreak-cpu.so";
/// What programs link to or open. Each is a link to the library.
const OTHER_NAMES: [&str; 6] =
    ["libcuda.so.1", "libcuda.so", "libcudart.so", "libcudart.so.11.0", "libcudart.so.12", "libcudart.so.13"];
/// The names of the calls get the version that a program which is linked to NVIDIA's runtime asks for.
const VERSIONS: &str = "libcudart.so.CUDART_MAJOR { global: cuda*; __cuda*; };\n";
const DESCRIPTION: &str = "runtime.json";
/// The headers that declare CUDA's calls.
const HEADERS: [&str; 9] = [
    "cuda.h",
    "cuda_runtime_api.h",
    "cuda_profiler_api.h",
    "cudaProfiler.h",
    "cuda_gl_interop.h",
    "cudaGL.h",
    "cuda_egl_interop.h",
    "cuda_vdpau_interop.h",
    "crt/host_runtime.h",
];
/// A translation that has not been used for this long is deleted.
const KEPT_FOR: Duration = Duration::from_secs(14 * 24 * 3600);

#[derive(Debug, Serialize, Deserialize)]
pub struct Runtime {
    /// It has the library, its sources, and the translations.
    pub folder: PathBuf,
    /// The real path of the toolkit's headers.
    pub headers: PathBuf,
    pub compiler: Compiler,
}

impl Runtime {
    /// Where the one for a toolkit is, or will be.
    pub fn for_toolkit(headers: &Path) -> Result<Self> {
        let (headers, compiler) = (paths::real(headers), Compiler::find()?);
        let dates = [&compiler.program, &headers.join("cuda.h")].map(|file| paths::modified(file));
        let identity = format!("{:?} {} {dates:?}", compiler.program, compiler.features());
        let digest = workspace::digest(sources().map(|file| file.contents().to_vec()).chain([identity.into()]));
        Ok(Self { folder: Workspace::path_for(&headers)?.join(format!("cpu-{digest}")), headers, compiler })
    }

    /// The one whose cache has this folder of a module.
    pub fn of_module(module: &Path) -> Result<Self> {
        let folder = module.ancestors().nth(2).context("that is not a module's folder")?;
        Ok(serde_json::from_slice(&fs::read(folder.join(DESCRIPTION)).context("that is not a module's folder")?)?)
    }

    pub fn library(&self) -> PathBuf {
        self.folder.join(LIBRARY)
    }

    /// Builds it unless it is there.
    pub fn build(&self) -> Result<()> {
        let _lock = Workspace::open(&self.headers)?;
        if !self.library().is_file() {
            progress::say("Compiling the CPU runtime");
            self.compile().context("cannot build the CPU runtime")?;
        }
        workspace::write_whole(&self.folder.join(DESCRIPTION), serde_json::to_vec(self)?)?;
        for module in files::entries(&self.folder).filter(|cache| paths::name(cache).starts_with("modules-")) {
            let is_old =
                |module: &PathBuf| paths::modified(module).and_then(|used| used.elapsed().ok()) > Some(KEPT_FOR);
            files::entries(&module).filter(is_old).try_for_each(|module| workspace::remove_tree(&module))?;
        }
        workspace::create_private(&cache_in(&self.folder)?)
    }

    fn compile(&self) -> Result<()> {
        let write = |name: &str, text: &str| workspace::write_whole(&self.folder.join(name), text);
        // Each part is one translation unit, which is quicker to compile and lets the hot paths be inlined.
        let (mut engine, mut api) = (String::new(), String::new());
        for file in sources() {
            workspace::write_whole(&self.folder.join(file.path()), file.contents())?;
            let part = if file.path().starts_with("api") { &mut api } else { &mut engine };
            if file.path().extension().is_some_and(|extension| extension == "c") {
                writeln!(part, "#include \"{}\"", file.path().display())?;
            }
        }
        write("engine.c", &engine)?;
        write("api.c", &api)?;
        let include = format!("-isystem{}", self.headers.display());
        let declarations = self.compiler.run(&self.folder, &["-E", "-P", &include, "api/api.h"])?;
        write("api/error_names.h", &error_names(&declarations))?;
        write("versions", &VERSIONS.replace("CUDART_MAJOR", &self.major_version()?))?;

        let parts: [&[&str]; 2] = [
            &["-O2", "-fno-semantic-interposition", "-frounding-math", "engine.c"],
            // Many calls have parameters that mean nothing here.
            &["-O0", &include, "-Wno-unused-parameter", "-Wno-deprecated-declarations", "api.c"],
        ];
        let warnings = if cfg!(debug_assertions) { "-Werror" } else { "-w" };
        let common = ["-c", "-D_GNU_SOURCE", "-Wall", "-Wextra", warnings];
        parts.par_iter().try_for_each(|part| self.compiler.run(&self.folder, &[&common, *part].concat()).map(drop))?;
        let supported = fs::read(self.folder.join("api.o"))?;
        let supported = object::File::parse(&*supported)?;
        let supported = supported.symbols().filter(|symbol| symbol.is_definition()).flat_map(|symbol| symbol.name());
        write("unsupported.s", &other_definitions(&self.calls(), &supported.collect()))?;
        // It has no soname, so what is linked to it finds it by its path.
        let link = [
            "-shared",
            "-Wl,-Bsymbolic,-z,now,--version-script=versions",
            "engine.o",
            "api.o",
            "unsupported.s",
            "-o",
            "fresh.so",
            "-lm",
            "-ldl",
            "-pthread",
        ];
        self.compiler.run(&self.folder, &link)?;
        for name in OTHER_NAMES.map(|name| self.folder.join(name)).iter().filter(|name| !name.is_symlink()) {
            symlink(LIBRARY, name)?;
        }
        Ok(fs::rename(self.folder.join("fresh.so"), self.library())?)
    }

    fn major_version(&self) -> Result<String> {
        let header = fs::read(self.headers.join("cuda_runtime_api.h"))?;
        let version = text::pattern(r"define CUDART_VERSION\s+(\d\d)");
        match &version.captures(&String::from_utf8_lossy(&header)).context("the toolkit has no version")?[1] {
            "11" => Ok("11.0".into()),
            major => Ok(major.into()),
        }
    }

    /// Every call that the toolkit has, under each name that a macro gives it.
    fn calls(&self) -> BTreeSet<String> {
        let call = text::pattern(
            r"(?m)API(?:_CDECL)?\s+((?:__)?cu(?:da)?[A-Z]\w+)\s*\(|^\s*#\s*define\s.*\b(cu(?:da)?[A-Z]\w+_v\d)\b",
        );
        let texts: Vec<_> = HEADERS.iter().filter_map(|name| fs::read(self.headers.join(name)).ok()).collect();
        let text = String::from_utf8_lossy(&texts.concat()).into_owned();
        let names = call.captures_iter(&text).map(|found| found.extract::<1>().1[0]);
        let names = names.filter(|name| !name.ends_with("_ptsz") && !name.ends_with("_ptds"));
        names.chain(["__cudaLaunchKernel", "__cudaGetProcAddress"]).map(String::from).collect()
    }
}

/// The folder for this cubreak's translations, in that of a runtime.
pub fn cache_in(folder: &Path) -> Result<PathBuf> {
    let own = process::own_program()?;
    Ok(folder.join(format!("modules-{}", workspace::digest([format!("{own:?} {:?}", paths::modified(&own))]))))
}

fn sources() -> impl Iterator<Item = &'static include_dir::File<'static>> {
    SOURCES.files().chain(SOURCES.dirs().flat_map(Dir::files))
}

/// Macros that list the errors of the two APIs.
fn error_names(declarations: &str) -> String {
    let list = |name: &str, pattern: &str| {
        let pattern = text::pattern(&format!(r"\b({pattern})\s*=\s*\d"));
        let names: String = pattern.captures_iter(declarations).map(|found| format!(" X({})", &found[1])).collect();
        format!("#define {name}(X){names}\n")
    };
    list("RUNTIME_ERRORS", r"cudaSuccess|cudaError\w+") + &list("DRIVER_ERRORS", r"CUDA_SUCCESS|CUDA_ERROR_\w+")
}

/// Refuses by name each call that is not supported. With none missing or weak, a link takes nothing from cudart.
///
/// These have no size, which is how the other calls are told from them.
fn other_definitions(calls: &BTreeSet<String>, supported: &BTreeSet<&str>) -> String {
    let mut text = String::from(".section .note.GNU-stack, \"\", @progbits\n.text\n");
    let mut define = |name: &str, body: &str| {
        if !supported.contains(name) {
            _ = writeln!(text, ".globl {name}\n.type {name}, @function\n{name}:\n.cfi_startproc\n{body}\n.cfi_endproc");
        }
    };
    for name in calls {
        define(name, &format!("lea 1f(%rip), %rdi\njmp refuse_call\n1: .asciz \"{name}\""));
        // These two are what a default stream for each thread makes of it.
        for suffix in ["_ptsz", "_ptds"] {
            define(&format!("{name}{suffix}"), &format!("jmp {name}@PLT"));
        }
    }
    text
}
