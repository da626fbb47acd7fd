//! Meson projects. Meson gives CUDA sources `-g -G` by itself in the build type `debug`, its default.

mod options;
mod syntax;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use options::Options;

use super::{
    flow::{Compile, Evaluation, Flag, Inquiry, Link, Reader, Switch},
    script::{self, Call, Effects, Expr, Host, Kind, Value, joined_path, sources_among},
};
use crate::{
    base::{paths, place::Place, text},
    facts::unit::{Cause, CauseKind, System},
};

pub const FILE: &str = "meson.build";
const TARGETS: [&str; 8] = [
    "executable",
    "library",
    "shared_library",
    "static_library",
    "both_libraries",
    "shared_module",
    "build_target",
    "extension_module",
];

/// Whether a `meson.build` is the top of a project, as opposed to a part that `subdir` reads.
pub fn is_top(file: &Path) -> bool {
    let is_call =
        |line: &str| line.trim_start().strip_prefix("project").is_some_and(|it| it.trim_start().starts_with('('));
    let has_outer = file.ancestors().skip(2).any(|folder| folder.join(FILE).is_file());
    file.is_file() && (!has_outer || text::read(file).is_ok_and(|text| text.lines().any(is_call)))
}

pub struct MesonProject<'a> {
    root: PathBuf,
    options: Options,
    inquiry: Inquiry<'a>,
}

impl<'a> MesonProject<'a> {
    /// The project with this top `meson.build`, as the build folder around the program configures it.
    pub fn open(file: &Path, inquiry: Inquiry<'a>) -> Result<Self> {
        let root = file.parent().unwrap_or(file);
        let program = inquiry.program.map(paths::real);
        let build =
            program.iter().flat_map(|program| program.ancestors()).find(|folder| folder.join("meson-info").is_dir());
        Ok(Self { root: root.into(), options: Options::read(root, build)?, inquiry })
    }
}

impl Reader for MesonProject<'_> {
    fn system(&self) -> System {
        System::Meson
    }

    fn evaluate(&self, switches: &[Switch]) -> Result<Evaluation> {
        let file = self.root.join(FILE);
        let (at, code) = (Place::file(&file), syntax::script(&file)?);
        let mut meson = Meson {
            project: self,
            set: switches,
            defaults: Vec::new(),
            at,
            offered: Vec::new(),
            files: [(file, code.clone())].into(),
        };
        let Effects { objects, strays } = script::run(&code, &mut meson)?;
        let modules = objects.iter().flat_map(|object| object.calls_of(&["extension_module"]));
        let calls: Vec<_> = objects.iter().map(|object| object.made_by.clone()).chain(modules).collect();
        let build_type = meson.option("buildtype", &meson.at);
        let mut evaluation = Evaluation { strays, configuration: Some(build_type.spelled()), ..Evaluation::default() };
        for target in calls.iter().filter(|call| TARGETS.contains(&call.name.as_str())) {
            meson.add_target(target, &calls, &mut evaluation);
        }
        evaluation.switches = [vec![options::debug_build(&build_type.at)], meson.offered].concat();
        Ok(Evaluation { files: meson.files.into_keys().collect(), ..evaluation })
    }

    fn rebuild_advice(&self) -> &'static str {
        "build again; if that changes nothing, see `meson configure` for an option that takes -G away"
    }
}

struct Meson<'a> {
    project: &'a MesonProject<'a>,
    set: &'a [Switch],
    /// The `default_options` of `project()`.
    defaults: Vec<Value>,
    /// The call of `project()`.
    at: Place,
    offered: Vec<Switch>,
    /// Each file that has been entered, with its code.
    files: BTreeMap<PathBuf, Expr>,
}

/// The folder of the file that a place is in.
fn folder_of(place: &Place) -> &Path {
    place.file.parent().unwrap_or(&place.file)
}

/// `default_options` or `override_options`, a list or a dictionary, as a list of `name=value`.
fn settings(options: Option<&Value>) -> Vec<Value> {
    match options {
        Some(Value { kind: Kind::Map(map), .. }) => map
            .items
            .borrow()
            .iter()
            .map(|(name, value)| Value::text(format!("{name}={}", value.spelled()), &value.at))
            .collect(),
        _ => options.map(Value::leaves).unwrap_or_default(),
    }
}

impl Meson<'_> {
    fn option(&self, name: &str, at: &Place) -> Value {
        let given = self.project.options.value(name, self.set, &self.defaults, at);
        let build_type = || self.option("buildtype", at).spelled();
        let follows_build_type =
            Switch::value_of(self.set, "buildtype").is_some() && ["debug", "optimization"].contains(&name);
        given.filter(|_| !follows_build_type).unwrap_or_else(|| match name {
            "buildtype" => Value::text("debug", at),
            "debug" => Value::new(Kind::Truth(!["release", "plain"].contains(&build_type().as_str())), at),
            "optimization" => Value::text(if build_type() == "debug" { "0" } else { "2" }, at),
            "cuda_args" => Value::list(Vec::new(), at),
            _ => Value::unknown(name, at),
        })
    }

    /// What Meson itself adds. Its versions differ once `optimization` is set apart from the build type.
    fn built_in_flags(&self, target: &Call) -> Vec<Flag> {
        let build_type = self.option("buildtype", &self.at).spelled();
        let words = match build_type.as_str() {
            "debug" => &["-g", "-G"][..],
            "debugoptimized" => &["-g", "-lineinfo"],
            _ => &[],
        };
        let (overrides, level) = (settings(target.named("override_options")), self.option("optimization", &self.at));
        let is_apart =
            |setting: &&Value| ["buildtype=", "optimization="].iter().any(|name| setting.spelled().starts_with(name));
        let apart =
            overrides.iter().find(is_apart).or((build_type == "debug" && level.spelled() != "0").then_some(&level));
        let unknown = apart.and_then(|setting| {
            Value::unknown("optimization, which Meson's versions treat differently", &setting.at).unknown
        });
        words.iter().map(|word| Flag { unknown: unknown.clone(), ..Flag::new(word, None) }).collect()
    }

    fn add_target(&self, target: &Call, calls: &[Call], evaluation: &mut Evaluation) {
        let flags_of = |call: &Call, name| call.named(name).map(Value::flags).unwrap_or_default();
        let mut flags = self.built_in_flags(target);
        let given = self.option("cuda_args", &self.at).flags();
        flags.extend(
            given.iter().flat_map(|flag| flag.text.split_whitespace().map(|word| Flag::new(word, flag.at.clone()))),
        );
        let (mut for_others, mut link_flags) =
            ([flags_of(target, "cpp_args"), flags_of(target, "c_args")].concat(), Vec::new());
        for call in calls {
            match call.name.as_str() {
                "add_project_link_arguments" | "add_global_link_arguments" => link_flags.extend(call.flags()),
                "add_project_arguments" | "add_global_arguments" => {
                    let is_for_cuda = flags_of(call, "language").iter().any(|language| language.text == "cuda");
                    if is_for_cuda { &mut flags } else { &mut for_others }.extend(call.flags());
                }
                _ => {}
            }
        }
        let mut named = [target.flags().into_iter().skip(1).collect(), flags_of(target, "sources")].concat();
        for dependency in target.named("dependencies").map(Value::leaves).unwrap_or_default() {
            if let Kind::Object(object) = dependency.kind {
                flags.extend(flags_of(&object.made_by, "compile_args"));
                link_flags.extend(flags_of(&object.made_by, "link_args"));
                named.extend(flags_of(&object.made_by, "sources"));
            }
        }
        flags.extend([flags_of(target, "cuda_args"), flags_of(target, "**")].concat());
        link_flags.extend([flags_of(target, "link_args"), flags_of(target, "build_rpath")].concat());
        let for_others = for_others.into_iter().filter(Flag::asks_for_device_debug);
        evaluation.strays.extend(for_others.map(|flag| Cause {
            kind: CauseKind::WrongLanguage,
            at: flag.at,
            ..Cause::default()
        }));
        // A generated source is unknown, and is none of the project's files.
        named.retain(|source| !source.could_be_anything());
        let (folder, name) = (folder_of(&target.at), target.text(0).map(String::from));
        let sources = sources_among(&named, folder, self.project.inquiry.source);
        let compile = Compile::by_nvcc(
            sources,
            flags,
            target.at.clone(),
            "use the build type `debug`, or add '-G' to `cuda_args`",
        );
        evaluation.compiles.push(Compile { target: name.clone(), ..compile });
        evaluation.links.extend(name.map(|name| Link {
            output: Some(name),
            folder: folder.into(),
            flags: link_flags,
            at: target.at.clone(),
        }));
    }
}

impl Host for Meson<'_> {
    fn call(&mut self, call: &Call) -> Result<Option<Value>> {
        let at = &call.at;
        let here = Value::text(folder_of(at).to_string_lossy(), at);
        let feature = |value: &Value, states: &[&str]| {
            value.sure_text().map(|state| Value::new(Kind::Truth(states.contains(&state)), at))
        };
        Ok(match (call.name.as_str(), &call.arguments[..]) {
            ("project", _) => {
                (self.defaults, self.at) = (settings(call.named("default_options")), at.clone());
                None
            }
            ("get_option", _) => call.text(0).map(|name| {
                self.offered.extend(self.project.options.switches(name, at));
                self.option(name, at)
            }),
            ("subdir", [folder]) if folder.sure_text().is_some() => {
                let file = paths::real(folder_of(at).join(folder.spelled()).join(FILE));
                let known = self.files.get(&file).cloned();
                ensure!(known.is_none() || call.unknown.is_some(), "{at}: this folder has been entered already");
                let code = known.map_or_else(|| syntax::script(&file), Ok)?;
                self.files.insert(file, code.clone());
                Some(Value::new(Kind::Function(code), at))
            }
            ("files", names) => Some(Value::list(
                names.iter().flat_map(Value::leaves).map(|name| joined_path(&here, &name)).collect(),
                at,
            )),
            ("join_paths", parts) => parts.iter().cloned().reduce(|folder, inside| joined_path(&folder, &inside)),
            ("meson.current_source_dir", []) => Some(here),
            ("meson.project_source_root" | "meson.source_root", []) => {
                Some(Value::text(self.project.root.to_string_lossy(), at))
            }
            ("host_machine.system" | "build_machine.system", []) => Some(Value::text("linux", at)),
            (".enabled", [value]) => feature(value, &["enabled"]),
            (".disabled", [value]) => feature(value, &["disabled"]),
            (".allowed", [value]) => feature(value, &["enabled", "auto"]),
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests;
