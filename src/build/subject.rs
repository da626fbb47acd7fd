//! Which program a request means, and what builds it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::{
    Request, configure, inferred,
    memory::Memory,
    on_import, products,
    start::Start,
    tools::{Cargo, Extension, Generated, LoneFile, Make, Script, Tool},
};
use crate::{
    artifact::Artifact,
    base::{files, paths, workspace},
    project::{cargo, layout, model::Project, systems},
    verdict,
};

pub struct Subject {
    pub project: Project,
    /// It may not be built yet, and before a tool has run it may not be known.
    pub program: Option<PathBuf>,
    /// What builds it, unless a build folder recorded that.
    pub tool: Option<Box<dyn Tool>>,
    /// Whether only a build can tell if the program is the one that is asked for.
    pub always_builds: bool,
    /// Whether the program may compile extensions as it runs.
    pub compiles_on_import: bool,
}

impl Subject {
    fn recorded((project, program): (Project, PathBuf)) -> Self {
        Self { project, program: Some(program), tool: None, always_builds: false, compiles_on_import: false }
    }

    fn built_by(tool: impl Tool + 'static, program: Option<PathBuf>) -> Self {
        let project = Project::with(tool.folder(), Vec::new());
        Self { project, program, tool: Some(Box::new(tool)), always_builds: false, compiles_on_import: false }
    }

    fn configured(source: &Path, request: &Request) -> Result<Self> {
        let (tool, program) = configure::program_in(source, request)?;
        Ok(Self {
            always_builds: true,
            project: Project::at(source, Vec::new()),
            ..Self::built_by(tool, Some(program))
        })
    }

    /// `memory` is what is remembered of the program.
    pub fn of(request: &Request, start: &Start, memory: Option<&Memory>) -> Result<Self> {
        let project = request.project();
        let given = request.build_command.clone().map(|line| (line, request.folder.to_owned()));
        let remembered = memory.and_then(|memory| memory.command.clone()).filter(|_| !request.has_build_options());
        if let Some((line, folder)) = given.or(remembered) {
            let project = Project::at(&project.root, Vec::new());
            let program = request.program.clone().or_else(|| built_program(request, &project).ok().flatten());
            return Ok(Self::built_by(Script { line, folder }, program));
        }
        let sources: Vec<_> = request.locations.iter().flat_map(|location| project.files_meant_by(location)).collect();
        if let Some(subject) = python(request, start, &project, &sources)? {
            return Ok(subject);
        }
        if let Some(manifest) = cargo_manifest(request, &project)? {
            let cargo = Cargo::choose(&manifest, request)?;
            let always_builds = request.program.is_none() || !request.selection.is_empty();
            let program = request.program.clone().unwrap_or_else(|| cargo.program());
            return Ok(Self { always_builds, ..Self::built_by(cargo, Some(program)) });
        }
        if let Some(source) = request.program.as_deref().filter(|file| files::is_cuda(file)).map(paths::real) {
            return lone_file(&source, &source.with_extension(""));
        }

        // A Makefile above an interpreter, as pyenv has, is not the project's.
        let own_program = request.program.iter().filter(|_| start.python.is_none());
        let known = own_program.map(paths::real).chain(sources.iter().cloned());
        let make = Make::around(&request.folder, &known.collect::<Vec<_>>());
        let has_links = project.steps().any(|origin| origin.step.links()) || project.unreadable().is_some();
        let cmake_source = configure::source_folder(request);
        let is_made_by_make = make.is_some() && !has_links && request.program.as_deref().is_some_and(Path::exists);
        if request.preset.is_some() || !request.definitions.is_empty() && cmake_source.is_some() && !is_made_by_make {
            let source = cmake_source.context("no CMakeLists.txt was found in or above this folder")?;
            return Self::configured(&source, request);
        }
        let holding = |locations| verdict::programs_holding(locations, &project, request.settings.gpu);
        let can_build_others = request.program.is_none() && !sources.is_empty() && (has_links || make.is_some());
        let built = match can_build_others.then(|| holding(&request.locations)).as_deref() {
            Some([program]) => Some(program.clone()),
            // What is built is only a neighbour of the program that the sources belong to.
            Some([]) if request.locations.chunks(1).any(|location| holding(location).is_empty()) => None,
            _ => built_program(request, &project)?,
        };
        let program = built.clone().or(request.program.clone());
        let root = layout::root_of(&request.folder);
        match (built, project.builds.first(), make) {
            (Some(path), ..) if has_links => Ok(Self::recorded((project, path))),
            (None, Some(build), _) if has_links => {
                let graph = build.graph().map_err(|error| anyhow::anyhow!("{error:#}"))?;
                let path = products::choose(graph, &project, request)?.0.output().into();
                Ok(Self::recorded((project, path)))
            }
            (None, ..) if cmake_source.is_some() => Self::configured(&cmake_source.unwrap_or_default(), request),
            (None, ..) if root.join("meson.build").is_file() => {
                Ok(Self::built_by(Generated::by_meson(&root, request), program))
            }
            (.., Some(make)) => Ok(Self::built_by(make, program)),
            (_, Some(database), None) => {
                let path = paths::real(program.unwrap_or_else(|| database.folder.path.join("a.out")));
                let build = inferred::with_link(&database.folder, &path)?;
                Ok(Self::recorded((Project::at(&project.root, vec![build]), path)))
            }
            (built, None, None) => without_build_system(project, built, &sources, request),
        }
    }
}

pub fn built_program(request: &Request, project: &Project) -> Result<Option<PathBuf>> {
    match &request.program {
        Some(path) => Ok(path.exists().then(|| path.clone())),
        None => verdict::the_program(&request.locations, project, request.settings.gpu),
    }
}

fn python(request: &Request, start: &Start, project: &Project, sources: &[PathBuf]) -> Result<Option<Subject>> {
    let starts = sources.iter().filter_map(|source| source.parent()).chain([&*request.folder]);
    let extension = starts.into_iter().find_map(Extension::project_around);
    let Some(python) = &start.python else {
        let is_module = |file: &Path| [".cpython-", ".abi3."].iter().any(|mark| paths::name(file).contains(mark));
        let is_only_way = |(folder, _): &(PathBuf, bool)| {
            ["CMakeLists.txt", "Makefile", "meson.build", cargo::MANIFEST]
                .iter()
                .all(|name| !folder.join(name).exists())
        };
        let program = request.program.as_deref();
        let is_library = program.is_none_or(|file| file.extension().is_some_and(|found| found == "so"));
        let extension = extension.filter(|found| program.is_some_and(is_module) || is_library && is_only_way(found));
        return extension
            .map(|found| Ok(Subject::built_by(Extension::new(found, None)?, request.program.clone())))
            .transpose();
    };
    let compiles_on_import = on_import::is_used_in(&project.root);
    let subject = match extension {
        Some(found) => {
            let tool = Extension::new(found, Some(python.clone()))?;
            let (installed, subject) = (tool.installed_libraries(), Subject::built_by(tool, Some(python.path.clone())));
            Subject { always_builds: installed.is_empty(), project: subject.project.built_as(installed), ..subject }
        }
        None if compiles_on_import => Subject::recorded((Project::at(&project.root, Vec::new()), python.path.clone())),
        None => return Ok(None),
    };
    Ok(Some(Subject { compiles_on_import, ..subject }))
}

/// The manifest to build with, if the request is for cargo.
fn cargo_manifest(request: &Request, project: &Project) -> Result<Option<PathBuf>> {
    let above = |start: &Path| start.ancestors().map(|folder| folder.join(cargo::MANIFEST)).find(|file| file.is_file());
    let manifest = above(&request.folder).or_else(|| above(&paths::real(request.program.as_ref()?)));
    if !request.selection.is_empty() {
        let nothing = "there is no Cargo.toml in or above this folder";
        let message = if request.selection.test.is_some() {
            format!("no build folder here has CTest tests, and {nothing}")
        } else {
            nothing.into()
        };
        return manifest.map(Some).context(message);
    }
    // A program that was built elsewhere can still be debugged as it is.
    if request
        .program
        .as_deref()
        .is_some_and(|file| workspace::holds(file) || file.exists() && which::which("cargo").is_err())
    {
        return Ok(None);
    }
    let is_nearest = |manifest: &PathBuf| {
        let nearest = request.folder.ancestors().find(|folder| layout::has_build_file(folder));
        nearest == manifest.parent() && project.steps().all(|origin| !origin.step.links())
    };
    Ok(manifest.filter(|manifest| match request.program.as_deref().map(Artifact::open) {
        Some(Ok(program)) => memchr::memmem::find(program.bytes(), b"/rustc/").is_some() && program.dynamic.is_program,
        _ => is_nearest(manifest),
    }))
}

fn lone_file(source: &Path, program: &Path) -> Result<Subject> {
    let tool = LoneFile::new(source, program);
    let project = Project::at(tool.folder(), Vec::new());
    Ok(Subject { project, ..Subject::built_by(tool, Some(program.into())) })
}

fn without_build_system(
    project: Project,
    built: Option<PathBuf>,
    sources: &[PathBuf],
    request: &Request,
) -> Result<Subject> {
    if built.is_none()
        && let Some(system) = systems::unread_in(&project.root)
    {
        bail!("cubreak does not read {system} files: build the program and name it, or give --build-command 'CMD'");
    }
    let everything = project.source_files();
    let mut mains = if sources.is_empty() {
        everything.to_vec()
    } else {
        [sources, &crate::source::includes::includers(sources, everything)].concat()
    };
    mains.sort();
    mains.dedup();
    mains.retain(|source| files::is_cuda(source) && inferred::defines_main(source));
    let stem = request.program.as_deref().and_then(Path::file_stem);
    if mains.iter().any(|source| source.file_stem() == stem) {
        mains.retain(|source| source.file_stem() == stem);
    }
    match (&mains[..], built, &request.program) {
        ([source], Some(program), _) if !layout::has_build_file(&project.root) => {
            lone_file(source, &paths::real(program))
        }
        (_, Some(program), _) => Ok(Subject::recorded((project, program))),
        ([source], None, named) if stem.is_none_or(|stem| Some(stem) == source.file_stem()) => {
            lone_file(source, &named.as_ref().map_or_else(|| source.with_extension(""), paths::real))
        }
        (_, None, Some(path)) => bail!("{} does not exist", path.display()),
        (_, None, None) => bail!(
            "no program or build file was found around this folder; name the program, and give --build-command 'CMD'"
        ),
    }
}
