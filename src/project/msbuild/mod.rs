//! Visual Studio projects, read on any system. Visual Studio's and NVIDIA's own files are not there
//! to be read, so what they set is built in.

mod condition;
mod cuda;
mod disk;
mod expand;
mod items;
mod properties;
mod sheet;
mod steps;
#[cfg(test)]
mod tests;
mod value;

use std::{
    path::{Path, PathBuf},
    rc::Rc,
    sync::LazyLock,
};

use anyhow::{Result, ensure};
use regex::Regex;

use self::{cuda::Configured, properties::Properties, sheet::Element, steps::Steps};
use super::query::{Gap, Settings, Survey};
use crate::{
    base::{files, paths, text},
    facts::unit::Unit,
};

const PROJECT: &[&str] = &["vcxproj"];
const SOLUTION: &[&str] = &["sln", "slnx"];
const MAX_CONFIGURATIONS: usize = 256;

/// Whether the path names a project or a solution.
pub fn is_project(path: &Path) -> bool {
    (disk::has_extension(path, PROJECT) || disk::has_extension(path, SOLUTION)) && path.is_file()
}

pub fn is_solution(path: &Path) -> bool {
    disk::has_extension(path, SOLUTION)
}

/// Whether the path names a project, a solution or a property sheet.
pub fn is_own_file(path: &Path) -> bool {
    [PROJECT, SOLUTION, &["props", "targets"]].iter().any(|extensions| disk::has_extension(path, extensions))
}

pub fn projects_under(folder: &Path) -> impl Iterator<Item = PathBuf> {
    files::under(folder).filter(|file| disk::has_extension(file, PROJECT))
}

/// Every CUDA source of a project, or of a solution's projects.
pub fn survey(path: &Path, settings: &Settings) -> Result<Survey> {
    let is_solution = is_solution(path);
    let projects = if is_solution { projects_of(path)? } else { vec![path.into()] };
    let mut survey = Survey::default();
    for file in &projects {
        let solution_folder = if is_solution { path.parent() } else { solution_folder(file) };
        match VsProject::open(file, solution_folder, settings).and_then(|project| project.units()) {
            Ok(units) => survey.units.extend(units),
            // One that is only met on the way, and says nothing of CUDA, is no concern.
            Err(_) if file != path && text::read(file).is_ok_and(|it| !it.to_lowercase().contains("cuda")) => {}
            Err(fault) => survey.gaps.push(Gap { at: None, what: format!("{fault:#}") }),
        }
    }
    Ok(survey)
}

fn projects_of(solution: &Path) -> Result<Vec<PathBuf>> {
    static NAMED: LazyLock<Regex> = LazyLock::new(|| text::pattern(r#"(?i)"([^"\n]+\.vcxproj)""#));
    let (source, folder) = (text::read(solution)?, solution.parent().unwrap_or(solution));
    let mut projects: Vec<_> = NAMED.captures_iter(&source).map(|named| disk::locate(folder, &named[1])).collect();
    projects.sort();
    projects.dedup();
    Ok(projects)
}

fn solution_folder(project: &Path) -> Option<&Path> {
    project.ancestors().skip(1).find(|folder| files::entries(folder).any(|file| disk::has_extension(&file, SOLUTION)))
}

struct VsProject<'a> {
    root: Rc<Element>,
    solution_folder: Option<&'a Path>,
    settings: &'a Settings,
    steps: Rc<Steps>,
}

impl<'a> VsProject<'a> {
    fn open(file: &Path, solution_folder: Option<&'a Path>, settings: &'a Settings) -> Result<Self> {
        Ok(Self { root: Element::read(file)?, solution_folder, settings, steps: Rc::default() })
    }

    fn properties(&self, configuration: &str) -> Result<Properties> {
        let (name, platform) = parts(configuration);
        let mut given: Vec<_> = self.settings.definitions.iter().map(|(name, value)| (&**name, &**value)).collect();
        given.extend([("Configuration", name), ("Platform", platform.unwrap_or("x64"))]);
        Properties::of(&self.root, self.solution_folder, &given, self.steps.clone())
    }

    /// The configurations that were asked for, or else every one that is for debugging, or for release.
    fn chosen(&self) -> Result<Vec<(String, Configured)>> {
        let asked = self.settings.configuration.as_deref();
        let usual = self.settings.usual_configuration();
        let file = paths::shown(self.root.span.file());
        let mut listed = self.properties("Debug")?.configurations();
        ensure!(listed.len() <= MAX_CONFIGURATIONS, "{file} has more than {MAX_CONFIGURATIONS} configurations");
        if listed.is_empty() {
            listed.push(asked.unwrap_or(usual).into());
        }
        let mut chosen = Vec::new();
        for configuration in &listed {
            let (name, properties) = (parts(configuration).0, self.properties(configuration)?);
            let uses_debug_libraries = properties.values.get("usedebuglibraries").map(|it| value::boolean(&it.text()));
            let is_chosen = match (asked, uses_debug_libraries.flatten()) {
                (Some(asked), _) => asked.eq_ignore_ascii_case(name) || asked.eq_ignore_ascii_case(configuration),
                (None, _) if self.settings.is_for_release => is_named_for_release(name),
                (None, uses) => is_named_for_debugging(name) || uses == Some(true) && !is_named_for_release(name),
            };
            if is_chosen {
                chosen.push((configuration.clone(), Configured::new(properties)));
            }
        }
        self.steps.check()?;
        ensure!(
            !chosen.is_empty() || !Configured::new(self.properties(&listed[0])?).has_cuda(),
            "{file} has no {} configuration: choose one of {} with --build-type",
            asked.unwrap_or(usual),
            listed.join(", ")
        );
        Ok(chosen)
    }

    /// A source on which all the platforms of a configuration agree is listed once, without a platform.
    fn units(&self) -> Result<Vec<Unit>> {
        let judged = self.chosen()?.into_iter().map(|(name, project)| Ok((name, project.units(self.settings.gpu)?)));
        let judged: Vec<(String, Vec<Unit>)> = judged.collect::<Result<_>>()?;
        self.steps.check()?;
        let mut units = Vec::new();
        for (configuration, own) in &judged {
            let name = parts(configuration).0;
            let platforms: Vec<_> = judged.iter().filter(|(other, _)| parts(other).0 == name).collect();
            for (index, unit) in own.iter().enumerate() {
                let is_shared = platforms.iter().all(|(_, others)| others.get(index).is_some_and(|it| agree(unit, it)));
                if !is_shared || platforms[0].0 == *configuration {
                    let configuration = Some(if is_shared { name } else { configuration }.into());
                    units.push(Unit { configuration, ..unit.clone() });
                }
            }
        }
        Ok(units)
    }
}

/// The name and the platform of `Debug|x64`.
fn parts(configuration: &str) -> (&str, Option<&str>) {
    configuration.split_once('|').map_or((configuration, None), |(name, platform)| (name, Some(platform)))
}

fn is_named_for_debugging(name: &str) -> bool {
    name.to_lowercase().contains("debug") && !is_named_for_release(name)
}

/// As `ReleaseWithDebugInfo` and `RelWithDebInfo` are.
fn is_named_for_release(name: &str) -> bool {
    ["release", "relwith"].iter().any(|word| name.to_lowercase().contains(word))
}

fn agree(one: &Unit, other: &Unit) -> bool {
    (&one.file, one.level, one.host_level, &one.host_debug_off, &one.cause, &one.wrong_architectures)
        == (&other.file, other.level, other.host_level, &other.host_debug_off, &other.cause, &other.wrong_architectures)
}
