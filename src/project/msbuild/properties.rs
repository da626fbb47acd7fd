//! MSBuild's first pass: properties and imports in the order that they are written. Items wait for
//! the next pass, and so see each property's last value.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::{Result, ensure};

use super::{
    condition::{both, not},
    disk,
    expand::{Scope, Values, part_of_path},
    sheet::Element,
    steps::Steps,
    value::{Known, Value, unknown_at},
};
use crate::{
    base::paths,
    project::flow::{UNKNOWN, Unknown},
};

const MAX_NESTED: usize = 150;

/// What the next pass reads, in order.
pub enum Entry {
    /// An `ItemDefinitionGroup`, `ItemGroup` or `Target`, and whether the elements around it take effect.
    Group(Rc<Element>, Known<bool>),
    /// The import of NVIDIA's `CUDA <version>.props`.
    NvidiaDefaults(Rc<Element>),
    /// The import of a file that is not here, and could set anything.
    Missing(Rc<Element>, Rc<Unknown>),
}

pub struct Properties {
    pub values: Values,
    pub entries: Vec<Entry>,
    pub folder: PathBuf,
    pub steps: Rc<Steps>,
    /// The names of those that the project cannot change.
    fixed: HashSet<String>,
    imported: HashSet<PathBuf>,
}

impl Properties {
    /// `given` are the properties of MSBuild's command line.
    pub fn of(
        project: &Rc<Element>,
        solution_folder: Option<&Path>,
        given: &[(&str, &str)],
        steps: Rc<Steps>,
    ) -> Result<Self> {
        let (file, folder) = (project.span.file(), project.span.folder());
        let mut values = Values::new();
        let mut set = |name: &str, text: Option<String>| {
            values.extend(text.map(|text| (name.to_lowercase(), Value::of(&text, &project.span))));
        };
        for part in ["file", "fullpath", "name", "directory"] {
            set(&format!("MSBuildProject{part}"), part_of_path(file, part));
        }
        set("ProjectName", part_of_path(file, "name"));
        set("ProjectDir", part_of_path(file, "directory"));
        set("SolutionDir", solution_folder.map(|folder| format!("{}/", folder.display())));
        set("OS", Some("Windows_NT".into()));
        given.iter().for_each(|(name, text)| set(name, Some((*text).into())));
        let fixed = given.iter().map(|(name, _)| name.to_lowercase()).collect();
        let mut pass =
            Self { values, entries: Vec::new(), folder: folder.into(), steps, fixed, imported: [file.into()].into() };
        pass.read(project, &Ok(true), 0)?;
        Ok(pass)
    }

    pub fn scope(&self) -> Scope<'_> {
        Scope { properties: &self.values, settings: None, defining: None, folder: &self.folder, steps: &self.steps }
    }

    fn read(&mut self, parent: &Element, outer: &Known<bool>, depth: usize) -> Result<()> {
        ensure!(depth <= MAX_NESTED, "{}: imports are nested more than {MAX_NESTED} deep", parent.span.place());
        // In a `Choose`, whether no earlier branch was taken.
        let mut is_open = outer.clone();
        for element in &parent.children {
            self.steps.allow(1 + element.children.len(), &element.span);
            self.steps.check()?;
            if ["ItemDefinitionGroup", "ItemGroup", "Target"].iter().any(|name| element.is(name)) {
                self.entries.push(Entry::Group(element.clone(), outer.clone()));
                continue;
            }
            // A group's condition often guards the default of the one property in it.
            let only = element.children.first().filter(|_| element.is("PropertyGroup") && element.children.len() == 1);
            let own = Scope { defining: only.map(|it| it.name.as_str()), ..self.scope() }.holds(element, &Ok(true));
            let holds = both(is_open.clone(), own.clone());
            if element.is("When") {
                is_open = both(is_open, not(own));
            }
            match element.name.to_lowercase().as_str() {
                _ if holds == Ok(false) => {}
                "propertygroup" => element.children.iter().for_each(|property| self.define(property, &holds)),
                "import" => self.import(element, &holds, depth)?,
                "importgroup" | "choose" | "when" | "otherwise" => self.read(element, &holds, depth + 1)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn define(&mut self, property: &Element, outer: &Known<bool>) {
        let key = property.name.to_lowercase();
        let scope = Scope { defining: Some(&key), ..self.scope() };
        let value = match scope.holds(property, outer) {
            _ if self.fixed.contains(&key) => return,
            Ok(false) => return,
            Ok(true) => scope.value(property),
            Err(unknown) => scope.perhaps(self.values.get(&key).unwrap_or(&Value::default()), property, &unknown),
        };
        self.values.insert(key, value);
    }

    fn import(&mut self, import: &Rc<Element>, holds: &Known<bool>, depth: usize) -> Result<()> {
        let Some(written) = import.attribute("Project") else { return Ok(()) };
        let path = self.scope().value(written);
        let name = path.text().rsplit(['/', '\\']).next().unwrap_or_default().trim().to_lowercase();
        let files = path.known().map(|path| disk::listed(import.span.folder(), &path));
        let files = files.ok().filter(|files| files.iter().all(|file| file.is_absolute() && file.is_file()));
        let is_nvidias = |extension| {
            let version = name.strip_prefix("cuda ").and_then(|rest| rest.strip_suffix(extension));
            version
                .is_some_and(|version| version.chars().all(|c| c.is_ascii_digit() || ['.', ' ', UNKNOWN].contains(&c)))
        };
        let implied = match files {
            _ if is_nvidias(".targets") => None,
            Some(files) => return files.iter().try_for_each(|file| self.read_file(file, holds, depth)),
            // Of the toolkits that a project tries in turn one must be there, or nothing would compile.
            None if is_nvidias(".props") => {
                if self.imported.insert("CUDA.props".into()) {
                    self.entries.push(Entry::NvidiaDefaults(import.clone()));
                }
                None
            }
            None if name == "microsoft.cpp.default.props" => Some("Directory.Build.props"),
            None if name == "microsoft.cpp.targets" => Some("Directory.Build.targets"),
            None if name.starts_with("microsoft.") || written.text.to_lowercase().contains("$(vctargetspath)") => None,
            None => {
                let about = format!("{}, which is not on this machine", written.text.trim());
                self.entries.push(Entry::Missing(import.clone(), unknown_at(about, &import.span)));
                None
            }
        };
        implied.and_then(|name| disk::above(&self.folder, name)).map_or(Ok(()), |it| self.read_file(&it, holds, depth))
    }

    /// MSBuild passes over a second import of a file.
    fn read_file(&mut self, file: &Path, holds: &Known<bool>, depth: usize) -> Result<()> {
        if self.imported.insert(paths::real(file)) {
            let sheet = Element::read(file)?;
            self.steps.allow(sheet.span.bytes() / 16, &sheet.span);
            self.read(&sheet, holds, depth + 1)
        } else {
            Ok(())
        }
    }
}
