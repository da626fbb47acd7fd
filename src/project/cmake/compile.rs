//! The compiles that a model leads to: which sources are CUDA, and the flags of each.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use super::{
    eval::is_false_constant,
    genex::Context,
    language::{
        files::Origin,
        guard::Guard,
        value::{Hole, Value, has_holes, shown},
    },
    model::{Event, Model, Route, Target, Wrapped},
    setup::{BUILD_TYPE, Setup},
};
use crate::{
    base::paths,
    nvcc::{Dialect, is_nvcc_wrapper},
};

/// One CUDA source in one target.
#[derive(Clone, Debug)]
pub struct Compile {
    pub source: PathBuf,
    pub target: Option<String>,
    pub route: Route,
    pub dialect: Dialect,
    pub declared: Event,
    /// When it is compiled at all.
    pub exists: Guard,
    /// False for the PTX, cubins and fatbins of FindCUDA.
    pub is_object: bool,
    /// Whether CMake may make it relocatable device code, which `flags` do not show.
    pub is_rdc: bool,
    /// The configuration that its folder ends up with.
    pub configuration: Value,
    /// Its flags in the order of the command.
    pub flags: Vec<Flags>,
    /// The flags of its target's link.
    pub link: Vec<Value>,
}

/// Flags from one variable or property.
#[derive(Clone, Debug)]
pub enum Flags {
    /// Text that the shell splits, with the name of what holds it.
    Line(String, Value),
    /// Compile options: a list without repeats, in which `SHELL:` starts several words.
    Options(Value),
    /// A list of words.
    Words(Value),
}

impl Flags {
    pub fn value(&self) -> &Value {
        let (Self::Line(_, value) | Self::Options(value) | Self::Words(value)) = self;
        value
    }
}

impl Compile {
    /// Whether the two are the same compile in different evaluations.
    pub fn is_same(&self, other: &Self) -> bool {
        self.target == other.target && self.source == other.source
    }
}

/// The compiles of a project, and the places that may hide more of them.
#[derive(Default)]
pub struct Compiles {
    pub all: Vec<Compile>,
    pub gaps: Vec<(Origin, String)>,
    /// Positions in `all`, so that a question about each compile does not go through them all.
    by_file_name: HashMap<String, Vec<usize>>,
    first_by_route: Vec<usize>,
}

impl Compiles {
    pub fn of(model: &Model, setup: &Setup) -> Self {
        let mut compiles = Self { gaps: model.gaps.clone(), ..Self::default() };
        for wrapped in &model.wrapped {
            compiles.add_wrapped(model, setup, wrapped);
        }
        let compiler = model.variable(0, "CMAKE_CXX_COMPILER");
        let is_wrapper = setup.compiles_cxx_as_cuda || is_nvcc_wrapper(Path::new(compiler.text()));
        for target in model.targets.iter().filter(|target| target.kind != "INTERFACE_LIBRARY") {
            compiles.add_sources(model, setup, target, Route::Native);
            if is_wrapper {
                compiles.add_sources(model, setup, target, Route::Wrapper);
            }
        }
        // CMake is taken not to stop with an error. That may come of an unknown command, so it never hides a source.
        let stops = model.refusals.iter().map(|refusal| refusal.when).filter(|&guard| guard != Guard::ALWAYS);
        let configures = Guard::ALWAYS.sample(stops.map(|stops| !stops));
        compiles.all.iter_mut().for_each(|compile| compile.exists = compile.exists.sample([configures]));
        compiles.all.retain(|compile| compile.exists.is_possible());
        for (at, compile) in compiles.all.iter().enumerate() {
            compiles.by_file_name.entry(paths::name(&compile.source)).or_default().push(at);
            if compiles.first_of(compile.route).is_none() {
                compiles.first_by_route.push(at);
            }
        }
        compiles
    }

    /// Those whose source has the name of `file`, in whichever folder.
    pub fn named_as(&self, file: &Path) -> impl Iterator<Item = &Compile> + use<'_> {
        self.by_file_name.get(&paths::name(file)).into_iter().flatten().map(|&at| &self.all[at])
    }

    pub fn first_of(&self, route: Route) -> Option<&Compile> {
        self.first_by_route.iter().map(|&at| &self.all[at]).find(|compile| compile.route == route)
    }

    fn add(&mut self, compile: Compile) {
        let name = compile.source.to_string_lossy();
        if has_holes(&name) {
            self.gaps.push((
                compile.declared.at,
                format!("the path of `{}` is not known", shown(&paths::name(&compile.source))),
            ));
        } else {
            self.all.push(compile);
        }
    }

    fn add_wrapped(&mut self, model: &Model, setup: &Setup, wrapped: &Wrapped) {
        let Wrapped { route, declared, exists, is_object, is_rdc, .. } = *wrapped;
        let configuration = configuration(model, setup, declared.directory);
        let target = wrapped.target.as_ref().and_then(|name| model.target(name));
        let context = Context::new(model, &configuration, declared.directory, target, declared.at);
        let mut flags = vec![Flags::Words(context.evaluate(&wrapped.flags))];
        if route == Route::Findcuda {
            let added =
                model.directories[declared.directory].properties.get("DEFINITIONS").cloned().unwrap_or_default();
            let macros: Vec<_> = added.items().into_iter().filter(|flag| flag.text().starts_with("-D")).collect();
            flags.push(Flags::Words(definitions(&context, model, declared.directory).extended(&macros)));
        }
        let link = target.map(|target| link_flags(&context, model, target, &configuration)).unwrap_or_default();
        let (source, target) = (wrapped.source.clone(), wrapped.target.clone());
        self.add(Compile {
            source,
            target,
            route,
            dialect: Dialect::Nvcc,
            declared,
            exists,
            is_object,
            is_rdc,
            configuration,
            flags,
            link,
        });
    }

    fn add_sources(&mut self, model: &Model, setup: &Setup, target: &Target, route: Route) {
        let (declared, index) = (target.declared, target.declared.directory);
        let (directory, configuration) = (&model.directories[index], configuration(model, setup, index));
        let context =
            Context::new(model, &configuration, index, Some(target), declared.at).for_language(route.language());
        let is_clang = route == Route::Native && model.variable(index, "CMAKE_CUDA_COMPILER_ID").text() == "Clang";
        let dialect = if is_clang { Dialect::Gnu } else { Dialect::Nvcc };
        let is_rdc = is_on(&context.own("CUDA_SEPARABLE_COMPILATION")).is_some_and(Guard::is_possible);
        let (mut shared, mut seen) = (None, HashSet::new());
        let listed = context.gathered("SOURCES").items();
        for (listed, name) in
            listed.iter().flat_map(|name| name.cases(name.exists() & target.exists).unwrap_or_default())
        {
            let source = paths::resolve(&directory.source, name.text());
            let property = |name: &str| {
                let value = directory.source_properties.get(&source).and_then(|properties| properties.get(name));
                value.map(|value| context.evaluate(value)).unwrap_or_default()
            };
            if name.text().ends_with(|c| Hole::of(c) == Some(Hole::Wild)) && model.language.is_some() {
                let at = name.hole_origin(Hole::Wild).unwrap_or(declared.at);
                self.gaps.push((at, format!("some sources of `{}` are not known", target.name)));
            }
            let language = property("LANGUAGE");
            let named_cuda = language
                .cases(listed)
                .unwrap_or_default()
                .into_iter()
                .filter(|(_, name)| name.text() == route.language());
            let extensions: &[_] = if route == Route::Native { &[".cu"] } else { &[".cpp", ".cc", ".cxx", ".C"] };
            let by_extension =
                listed & !language.exists() & extensions.iter().any(|end| name.text().ends_with(end)).into();
            let listed = named_cuda.fold(by_extension, |any, (guard, _)| any | guard);
            let is_wrapped = || {
                model.wrapped.iter().any(|other| {
                    other.source == source && other.declared.directory == index && other.route == Route::Findcuda
                })
            };
            if !listed.is_possible() || !is_false_constant(property("HEADER_FILE_ONLY").text()) || is_wrapped() {
                continue;
            }
            let enabled =
                if route == Route::Native { model.language.map(|(_, when)| when) } else { Some(Guard::ALWAYS) };
            let Some(enabled) = enabled else {
                self.gaps.push((
                    declared.at,
                    format!(
                        "`{}` lists .cu files, and no line that can be read enables CUDA as a language",
                        target.name
                    ),
                ));
                return;
            };
            if !seen.insert(source.clone()) {
                let same = |compile: &&mut Compile| compile.source == source && compile.declared == declared;
                self.all
                    .iter_mut()
                    .filter(same)
                    .for_each(|compile| compile.exists = compile.exists | (listed & enabled));
                continue;
            }
            let (flags, link) = shared.get_or_insert_with(|| {
                (
                    target_flags(&context, model, index, &configuration, route, dialect),
                    link_flags(&context, model, target, &configuration),
                )
            });
            let own = [
                Flags::Words(as_macros(&property("COMPILE_DEFINITIONS"))),
                Flags::Line("COMPILE_FLAGS".into(), property("COMPILE_FLAGS")),
                Flags::Words(property("COMPILE_OPTIONS")),
            ];
            let (flags, link, target) = ([&flags[..], &own].concat(), link.clone(), Some(target.name.clone()));
            let (exists, configuration) = (listed & enabled, configuration.clone());
            self.add(Compile {
                source,
                target,
                route,
                dialect,
                declared,
                exists,
                is_object: true,
                is_rdc,
                configuration,
                flags,
                link,
            });
        }
    }
}

fn configuration(model: &Model, setup: &Setup, directory: usize) -> Value {
    if setup.is_multi_config() { setup.configuration.as_str().into() } else { model.variable(directory, BUILD_TYPE) }
}

/// What `read` gives for `<name>_<CONFIGURATION>`, in each configuration that the folder may have.
fn per_configuration(name: &str, configuration: &Value, read: impl Fn(&str) -> Value) -> Vec<(String, Value)> {
    let cases = configuration.cases(Guard::ALWAYS).unwrap_or_default().into_iter().filter(|(_, case)| !case.is_empty());
    let one = |(guard, case): (Guard, Value)| {
        let name = format!("{name}_{}", case.text().to_uppercase());
        let unknown = case.origin().filter(|_| has_holes(case.text())).map(|at| Value::hole(Hole::Wild, 0, at));
        let value = unknown.unwrap_or_else(|| read(&name));
        (name, value.under(guard))
    };
    cases.map(one).collect()
}

fn as_macros(definitions: &Value) -> Value {
    let with_option = |item: Value| match item.text().starts_with("-D") {
        true => item,
        false => Value::join([&Value::from("-D").under(item.exists()), &item], ""),
    };
    Value::join(&definitions.items().into_iter().map(with_option).collect::<Vec<_>>(), ";")
}

fn definitions(context: &Context, model: &Model, directory: usize) -> Value {
    let of_folder = model.directories[directory].properties.get("COMPILE_DEFINITIONS");
    let of_folder = of_folder.map(|value| context.evaluate(value)).unwrap_or_default();
    as_macros(&of_folder.extended(&context.gathered("COMPILE_DEFINITIONS").items()))
}

/// When a switch is on, or `None` if it is not set.
fn is_on(switch: &Value) -> Option<Guard> {
    let cases = Some(switch).filter(|switch| !switch.is_empty())?.cases(Guard::ALWAYS).unwrap_or_default();
    let one = |(guard, case): &(Guard, Value)| match case.origin().filter(|_| has_holes(case.text())) {
        Some(at) => *guard & Guard::unknown(at),
        None => *guard & (!is_false_constant(case.text())).into(),
    };
    Some(cases.iter().map(one).fold(Guard::NEVER, |any, on| any | on))
}

fn target_flags(
    context: &Context,
    model: &Model,
    directory: usize,
    configuration: &Value,
    route: Route,
    dialect: Dialect,
) -> Vec<Flags> {
    let base = format!("CMAKE_{}_FLAGS", route.language());
    let variable = |name: &str| model.variable(directory, name);
    let mut flags =
        vec![Flags::Words(definitions(context, model, directory)), Flags::Line(base.clone(), variable(&base))];
    flags.extend(
        per_configuration(&base, configuration, variable).into_iter().map(|(name, value)| Flags::Line(name, value)),
    );
    let added = model.directories[directory].properties.get("DEFINITIONS").map(Value::items).unwrap_or_default();
    let (macros, others): (Vec<_>, Vec<_>) =
        added.into_iter().partition(|flag| flag.text().starts_with("-D") && !flag.text().contains(" -"));
    flags.extend([
        Flags::Words(architecture_flags(context, configuration, dialect)),
        Flags::Words(Value::join(&macros, ";")),
        Flags::Line("add_definitions".into(), Value::join(&others, " ")),
        Flags::Line("COMPILE_FLAGS".into(), context.own("COMPILE_FLAGS")),
        Flags::Options(context.gathered("COMPILE_OPTIONS")),
    ]);
    let as_errors = context.own("COMPILE_WARNING_AS_ERROR");
    flags.extend(
        is_on(&as_errors).map(|on| Flags::Words(Value::derived("-Werror;all-warnings", as_errors.origin()).under(on))),
    );
    flags
}

/// What CMake makes of `CUDA_ARCHITECTURES`, and of link-time optimisation, which needs separable compilation.
fn architecture_flags(context: &Context, configuration: &Value, dialect: Dialect) -> Value {
    const OPTIMIZATION: &str = "INTERPROCEDURAL_OPTIMIZATION";
    let specific =
        per_configuration(OPTIMIZATION, configuration, |name| context.own(name)).into_iter().map(|(_, value)| value);
    let optimization =
        specific.fold(context.own(OPTIMIZATION), |general, specific| general.replaced(&specific, specific.exists()));
    let separable = is_on(&context.own("CUDA_SEPARABLE_COMPILATION")).unwrap_or(Guard::NEVER);
    let lto = is_on(&optimization).unwrap_or(Guard::NEVER) & separable;
    let mut flags = Vec::new();
    for item in context.own("CUDA_ARCHITECTURES").items() {
        for (guard, item) in item.cases(item.exists()).unwrap_or_default() {
            let (number, kind) = item.text().split_once('-').unwrap_or((item.text(), ""));
            let written = |text: &str| Value::derived(text, item.origin());
            let flag = match (number, dialect) {
                _ if is_false_constant(number) => continue,
                ("all" | "native", _) => written(&format!("-arch={}", item.text())),
                // Not as `-gencode`: one that cannot be read would hide those of the project's own.
                _ if has_holes(number) => {
                    let optimized = Value::derived("-dlto", optimization.origin());
                    Value::either(
                        lto & (dialect == Dialect::Nvcc).into(),
                        &optimized,
                        &written(&format!("--architectures={number}")),
                    )
                }
                (_, Dialect::Gnu) => written(&format!("--cuda-gpu-arch=sm_{number}")),
                _ => {
                    let ptx = if kind == "real" { String::new() } else { format!("compute_{number},") };
                    let start = format!("--generate-code=arch=compute_{number},code=[{ptx}");
                    let plain = written(&if kind == "virtual" {
                        format!("{}]", start.trim_end_matches(','))
                    } else {
                        format!("{start}sm_{number}]")
                    });
                    let optimized = format!("{start}lto_{number}]");
                    Value::either(
                        lto & (kind != "virtual").into(),
                        &Value::derived(&optimized, optimization.origin()),
                        &plain,
                    )
                }
            };
            flags.push(flag.under(guard));
        }
    }
    Value::join(&flags, ";")
}

fn link_flags(context: &Context, model: &Model, target: &Target, configuration: &Value) -> Vec<Value> {
    let variable = |name: &str| model.variable(target.declared.directory, name);
    let name = match target.kind {
        "EXECUTABLE" => "CMAKE_EXE_LINKER_FLAGS",
        "SHARED_LIBRARY" => "CMAKE_SHARED_LINKER_FLAGS",
        "MODULE_LIBRARY" => "CMAKE_MODULE_LINKER_FLAGS",
        _ => return Vec::new(),
    };
    let specific = [
        per_configuration(name, configuration, variable),
        per_configuration("LINK_FLAGS", configuration, |name| context.own(name)),
    ];
    let lines =
        specific.into_iter().flatten().map(|(_, value)| value).chain([variable(name), context.own("LINK_FLAGS")]);
    let lists =
        [context.gathered("LINK_OPTIONS"), context.own("LINK_LIBRARIES")].into_iter().flat_map(|list| list.items());
    lines.chain(lists).flat_map(|flags| flags.words()).collect()
}
