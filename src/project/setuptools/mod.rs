//! Python extensions: PyTorch's `CUDAExtension` and `load`, and setuptools' `Extension` with flags for nvcc.

mod pyproject;
mod syntax;

use std::path::{Path, PathBuf};

use anyhow::Result;
pub use pyproject::Backend;

use super::{
    flow::{Compile, Evaluation, Flag, Inquiry, Link, Reader, Switch},
    script::{self, Call, Effects, Environment, Expr, Host, Kind, Value, joined_path, sources_among},
};
use crate::facts::unit::{Cause, CauseKind, System};

pub const FILE: &str = "setup.py";
pub const PYPROJECT: &str = "pyproject.toml";

pub struct SetupScript<'a> {
    file: PathBuf,
    code: Expr,
    inquiry: Inquiry<'a>,
}

impl<'a> SetupScript<'a> {
    pub fn open(file: &Path, inquiry: Inquiry<'a>) -> Result<Self> {
        Ok(Self { file: file.into(), code: syntax::script(file)?, inquiry })
    }

    fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(&self.file)
    }

    fn add_extension(&self, call: &Call, evaluation: &mut Evaluation) {
        let flags_of = |name| call.named(name).map(Value::flags).unwrap_or_default();
        let (mut flags, host_flags, advice) = match call.named("extra_compile_args") {
            _ if call.short_name() == "load" => {
                (flags_of("extra_cuda_cflags"), flags_of("extra_cflags"), "add \"-g\", \"-G\" to `extra_cuda_cflags`")
            }
            // A plain list goes to both compilers.
            Some(both) if !matches!(both.kind, Kind::Map(_)) => {
                (both.flags(), Vec::new(), "make `extra_compile_args` a dict, with \"-g\", \"-G\" under \"nvcc\"")
            }
            by_compiler => {
                let under = |key| by_compiler.and_then(|map| map.get(key)).map(|list| list.flags()).unwrap_or_default();
                (
                    under("nvcc"),
                    [under("cxx"), under("gcc")].concat(),
                    "add \"-g\", \"-G\" under \"nvcc\" in `extra_compile_args`",
                )
            }
        };
        flags.extend(flags_of("**"));
        let for_host = host_flags.into_iter().filter(Flag::asks_for_device_debug);
        evaluation.strays.extend(for_host.map(|flag| Cause {
            kind: CauseKind::WrongLanguage,
            at: flag.at,
            ..Cause::default()
        }));
        let named = call.named("sources").or(call.arguments.get(1)).map(Value::flags).unwrap_or_default();
        let sources = sources_among(&named, self.folder(), self.inquiry.source);
        let target = call.named("name").or(call.arguments.first()).and_then(Value::sure_text).map(String::from);
        evaluation.compiles.push(Compile { target, ..Compile::by_nvcc(sources, flags, call.at.clone(), advice) });
        let flags = ["runtime_library_dirs", "extra_link_args", "extra_ldflags", "library_dirs"].map(flags_of).concat();
        evaluation.links.push(Link { output: None, folder: self.folder().into(), flags, at: call.at.clone() });
    }
}

impl Reader for SetupScript<'_> {
    fn system(&self) -> System {
        System::Setuptools
    }

    fn evaluate(&self, switches: &[Switch]) -> Result<Evaluation> {
        let mut python = Python(Environment { folder: self.folder(), set: switches, offered: Vec::new() });
        let Effects { objects, strays } = script::run(&self.code, &mut python)?;
        let mut evaluation = Evaluation {
            strays,
            switches: python.0.offered,
            files: [self.file.clone()].into(),
            ..Evaluation::default()
        };
        for call in objects.iter().map(|object| &object.made_by) {
            // The class may go by another name, as in `(CUDAExtension if has_gpu else CppExtension)(…)`.
            let has_nvcc_flags = call.named("extra_compile_args").is_some_and(|flags| flags.get("nvcc").is_some());
            let is_known = ["CUDAExtension", "Extension"].contains(&call.short_name());
            if is_known || has_nvcc_flags || call.name.ends_with("cpp_extension.load") {
                self.add_extension(call, &mut evaluation);
            }
        }
        Ok(evaluation)
    }

    fn rebuild_advice(&self) -> &'static str {
        "remove the folder `build`, then build and install again"
    }
}

/// The parts of Python's standard library that setup scripts use to find files and settings.
struct Python<'a>(Environment<'a>);

impl Host for Python<'_> {
    fn call(&mut self, call: &Call) -> Result<Option<Value>> {
        let (environment, at) = (&mut self.0, &call.at);
        let with_text = |value: &Value, change: &dyn Fn(&str) -> String| {
            value.sure_text().map(|text| Value::text(change(text), &value.at))
        };
        Ok(match (call.name.as_str(), &call.arguments[..]) {
            ("os.getenv" | "os.environ.get", [name, fallback @ ..]) => name.sure_text().map(|name| {
                let (value, fallback) = (environment.variable(name, at), fallback.first().or(call.named("default")));
                fallback.filter(|_| value.is_none()).cloned().unwrap_or_else(|| Value::optional(value, at))
            }),
            ("os.path.join", parts) => parts.iter().cloned().reduce(|folder, inside| joined_path(&folder, &inside)),
            ("os.path.dirname", [path]) => {
                with_text(path, &|text| text.rsplit_once('/').map_or("", |(folder, _)| folder).into())
            }
            ("list" | "sorted" | "copy.copy" | "copy.deepcopy", [list, ..]) if matches!(list.kind, Kind::List(_)) => {
                Some(script::copied(list, list.items(), &call.unknown))
            }
            (
                "os.path.abspath" | "os.path.realpath" | "os.path.relpath" | "pathlib.Path" | "str" | "list" | "sorted",
                [value, ..],
            ) => Some(value.clone()),
            ("os.getcwd", []) => Some(Value::text(environment.folder.to_string_lossy(), at)),
            ("int", [number]) => number
                .sure_text()
                .and_then(|text| text.trim().parse().ok())
                .map(|number| Value::new(Kind::Number(number), at)),
            ("bool", [value]) => value.truth().ok().map(|holds| Value::new(Kind::Truth(holds), at)),
            ("os.path.exists" | "os.path.isfile" | "os.path.isdir" | ".exists", [path]) => {
                Some(environment.exists(path))
            }
            ("glob.glob", [pattern]) => Some(environment.glob(pattern)),
            (".glob", [folder, pattern]) => Some(environment.glob(&joined_path(folder, pattern))),
            (".rglob", [folder, pattern]) => {
                Some(environment.glob(&joined_path(&joined_path(folder, &Value::text("**", at)), pattern)))
            }
            ("sys.platform", []) => Some(Value::text("linux", at)),
            ("platform.system", []) => Some(Value::text("Linux", at)),
            ("os.curdir" | "os.path.curdir", []) => Some(Value::text(".", at)),
            ("os.name", []) => Some(Value::text("posix", at)),
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests;
