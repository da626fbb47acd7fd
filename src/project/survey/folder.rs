//! A folder: every build system in it is judged, or said to be unread.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use anyhow::Result;
use regex::Regex;

use super::read;
use crate::{
    base::{
        files, paths,
        place::Place,
        text::{self, pattern},
    },
    project::{
        cmake,
        flow::work,
        msbuild,
        query::{Gap, Settings, Survey},
        systems::BuildSystem,
    },
};

/// The usual names of folders that hold other people's projects.
const THIRD_PARTY: [&str; 14] = [
    "third_party",
    "third-party",
    "thirdparty",
    "3rdparty",
    "3rd_party",
    "extern",
    "external",
    "externals",
    "vendor",
    "deps",
    "_deps",
    "dependencies",
    "subprojects",
    "submodules",
];

/// How many characters Make may expand before only the Makefiles above `.cu` files are read.
const MAX_MAKE_WORK: usize = 20_000_000;

static NAMES_CUDA: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)nvcc|cuda(?:extension|_library)|<cuda|\.cu\b"));
/// Narrower: a formatter's `*.cu` is no compile.
static COMPILES_CUDA: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\bnvcc\b|\bNVCC\b|CUDAExtension|\w\.cu["']"#));
static STARTS_ANOTHER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)cmake|skbuild|meson|cargo (?:build|run|test)|pip3? install|setup\.py"));

/// A file at which a build system starts.
struct BuildFile {
    system: BuildSystem,
    path: PathBuf,
}

impl BuildFile {
    fn at(path: &Path) -> Option<Self> {
        let system = BuildSystem::of(path)?;
        let starts = match system {
            BuildSystem::Msbuild => msbuild::is_project(path) && !msbuild::is_solution(path),
            BuildSystem::Unread(_) => true,
            _ => system.file_in(path.parent()?).as_deref() == Some(path),
        };
        starts.then(|| Self { system, path: path.into() })
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Whether a line that is no comment matches. A package's build script counts as part of its manifest.
    fn says(&self, pattern: &Regex) -> bool {
        let script = (self.system == BuildSystem::Cargo).then(|| self.path.with_file_name("build.rs"));
        let is_code = |line: &&str| !line.starts_with('#') && !line.starts_with("//");
        let mut texts = script.iter().chain([&self.path]).filter_map(|file| text::read(file).ok());
        texts.any(|text| text.lines().map(str::trim_start).filter(is_code).any(|line| pattern.is_match(line)))
    }
}

pub fn survey(top: &Path, settings: &Settings) -> Result<Survey> {
    // A build inside the sources may have other systems beside it.
    if !top.join(cmake::FILE).is_file()
        && let Some(survey) = read::build_folder(top, settings)?
    {
        return Ok(survey);
    }
    let everything: Vec<_> = files::under(top).collect();
    let mut found: Vec<_> = everything.iter().filter_map(|file| BuildFile::at(file)).collect();
    read::ensure_options_apply(settings, &Vec::from_iter(found.iter().map(|file| file.system)), top)?;
    found.sort_by_key(|file| (file.system.max(BuildSystem::Msbuild), file.path.components().count(), file.system));
    let sources = everything.into_iter().filter(|file| files::is_cuda(file)).collect();
    let mut search = Search::new(top, settings, sources);
    let limit = work::done() + MAX_MAKE_WORK;
    let (mut faults, mut silent, mut passed_over) = (Vec::new(), Vec::new(), Vec::new());
    for file in &found {
        if file.system == BuildSystem::Make && work::done() > limit && !search.has_sources(file) {
            passed_over.push(file);
            continue;
        }
        match search.is_needed(file).then(|| search.read(file)) {
            Some(Err(fault)) => faults.push((file, fault)),
            Some(Ok(false)) => silent.push(file),
            Some(Ok(true)) | None => {}
        }
    }
    for (file, fault) in faults {
        if file.system == BuildSystem::Cmake && search.survey.units.is_empty() {
            return Err(fault);
        }
        // Otherwise it is likely the build file of a manual or a tool.
        if file.system == BuildSystem::CompileCommands || search.may_build_cuda(file) {
            search.survey.gaps.push(Gap { at: None, what: format!("{fault:#}") });
        }
    }
    search.survey.gaps.extend(passed_over.first().map(|first| Gap {
        at: Some(Place::file(&first.path)),
        what: format!(
            "the search for CUDA met its limit before {} with no .cu file; name one to check it",
            text::counted(passed_over.len(), "Makefile")
        ),
    }));
    let unfollowed: Vec<_> = silent.into_iter().filter_map(|file| search.unfollowed(file)).collect();
    search.survey.gaps.extend(unfollowed);
    Ok(search.survey)
}

struct Search<'a> {
    top: &'a Path,
    settings: &'a Settings,
    /// The `.cu` files under the top.
    sources: Vec<PathBuf>,
    survey: Survey,
    /// The real path of each source that has been judged, with the system.
    covered: HashSet<(BuildSystem, PathBuf)>,
    /// The build files that compile CUDA.
    builders: Vec<(BuildSystem, PathBuf)>,
    /// The folders whose `CMakeLists.txt` files need no reading of their own.
    cmake_projects: Vec<PathBuf>,
    /// The CMake projects that have been evaluated, whatever came of it.
    cmake_tops: HashSet<PathBuf>,
    /// The systems without a reader that have been named, or that were judged through a file which they wrote.
    unread: HashSet<BuildSystem>,
}

impl<'a> Search<'a> {
    fn new(top: &'a Path, settings: &'a Settings, sources: Vec<PathBuf>) -> Self {
        let (survey, covered, builders, cmake_projects, cmake_tops, unread) = Default::default();
        Self { top, settings, sources, survey, covered, builders, cmake_projects, cmake_tops, unread }
    }

    fn sources_under(&self, file: &'a BuildFile) -> impl Iterator<Item = PathBuf> {
        self.sources.iter().filter(|source| source.starts_with(file.folder())).map(paths::real)
    }

    fn has_sources(&self, file: &BuildFile) -> bool {
        self.sources.iter().any(|source| source.starts_with(file.folder()))
    }

    fn has_judged(&self, system: BuildSystem) -> bool {
        self.builders.iter().any(|(own, _)| *own == system)
    }

    fn is_needed(&mut self, file: &'a BuildFile) -> bool {
        let folder = file.folder();
        let is_promising = || self.has_sources(file) || file.says(&NAMES_CUDA);
        let mut outer = self.builders.iter().filter_map(|(_, builder)| builder.parent());
        if let Some(owner) = outer.find(|owner| folder != *owner && folder.starts_with(owner))
            && (is_third_party(folder, owner) || !is_promising())
        {
            return false;
        }
        match file.system {
            BuildSystem::Cmake => {
                !self.cmake_projects.iter().any(|done| folder.starts_with(done))
                    && (folder == self.top || is_promising())
                    && cmake::top_of(folder)
                        .is_some_and(|top| self.cmake_tops.insert(top.into()) || !top.starts_with(self.top))
            }
            // An outer file knows what it hands down to an inner one.
            BuildSystem::Make | BuildSystem::Cargo => {
                !self.has_sources(file)
                    || self.sources_under(file).any(|source| !self.covered.contains(&(file.system, source)))
            }
            BuildSystem::CompileCommands => {
                let written_by = [(BuildSystem::Cmake, "CMakeFiles/"), (BuildSystem::Meson, ".p/")];
                let text = text::read(&file.path).unwrap_or_default();
                !written_by.into_iter().any(|(system, mark)| self.has_judged(system) && text.contains(mark))
            }
            BuildSystem::Unread(_) => {
                let matters = self.has_sources(file) || !self.builders.is_empty() && file.says(&NAMES_CUDA);
                matters && self.unread.insert(file.system) && !self.has_judged_output_of(file)
            }
            _ => true,
        }
    }

    /// Whether a system without a reader wrote a Makefile or a `compile_commands.json` that has been judged.
    fn has_judged_output_of(&self, file: &BuildFile) -> bool {
        let writes_makefiles = matches!(file.system, BuildSystem::Unread("autotools" | "Premake" | "qmake" | "xmake"));
        let is_generated = |makefile: &Path| {
            let head = text::read(makefile).unwrap_or_default().lines().take(8).collect::<String>().to_lowercase();
            head.contains("generated") || makefile.with_extension("in").is_file()
        };
        let mut around = self.builders.iter().filter(|(_, it)| it.parent().is_some_and(|it| file.path.starts_with(it)));
        around.any(|(system, builder)| match system {
            BuildSystem::CompileCommands => true,
            BuildSystem::Make => writes_makefiles && is_generated(builder),
            _ => false,
        })
    }

    /// Says whether the file gave anything to report.
    fn read(&mut self, file: &BuildFile) -> Result<bool> {
        let (mut survey, calls) = read::project(file.system, &file.path, self.settings)?;
        let has_result = !survey.units.is_empty() || !survey.gaps.is_empty();
        match file.system {
            // A top file with no CUDA of its own may gather projects that have some.
            BuildSystem::Cmake if has_result || file.folder() != self.top => {
                self.cmake_projects.push(file.folder().into());
            }
            BuildSystem::Make | BuildSystem::Cargo => {
                survey.units.retain(|unit| !self.covered.contains(&(file.system, paths::real(&unit.file))));
            }
            BuildSystem::Msbuild if !file.says(&NAMES_CUDA) => survey.gaps.clear(),
            _ => {}
        }
        self.add(file.system, &file.path, survey);
        // cargo's dev profile is a debug configuration. A Makefile that starts CMake is only a shorthand.
        for call in calls.iter().filter(|_| file.system == BuildSystem::Cargo) {
            if !self.cmake_projects.contains(&call.source) {
                self.cmake_projects.push(call.source.clone());
                let survey = read::cmake_project(&call.source, &call.settings(self.settings))?;
                self.add(BuildSystem::Cmake, &call.source.join(cmake::FILE), survey);
            }
        }
        Ok(has_result || !calls.is_empty())
    }

    fn add(&mut self, system: BuildSystem, file: &Path, survey: Survey) {
        self.builders.extend(survey.units.first().map(|_| (system, file.into())));
        self.covered.extend(survey.units.iter().map(|unit| (system, paths::real(&unit.file))));
        self.survey.extend(survey);
    }

    fn may_build_cuda(&self, file: &'a BuildFile) -> bool {
        let judged: HashSet<_> = self.covered.iter().map(|(_, source)| source).collect();
        file.says(&NAMES_CUDA) || self.sources_under(file).any(|source| !judged.contains(&source))
    }

    /// A file that seems to compile CUDA in a way that its reader cannot follow must not hide behind the others.
    fn unfollowed(&self, file: &BuildFile) -> Option<Gap> {
        let is_script = matches!(file.system, BuildSystem::Make | BuildSystem::Python | BuildSystem::Cargo);
        let is_hidden = is_script && !self.builders.is_empty() && !self.has_judged(file.system);
        (is_hidden && self.has_sources(file) && file.says(&COMPILES_CUDA) && !file.says(&STARTS_ANOTHER)).then(|| Gap {
            at: Some(Place::file(&file.path)),
            what: "it seems to compile CUDA in a way that cubreak cannot follow: check what it builds".into(),
        })
    }
}

/// Whether a folder is in another project that `owner` carries along.
fn is_third_party(folder: &Path, owner: &Path) -> bool {
    let mut between = folder.ancestors().take_while(|above| *above != owner);
    between.any(|above| above.join(".git").exists() || THIRD_PARTY.contains(&&*paths::name(above).to_lowercase()))
}
