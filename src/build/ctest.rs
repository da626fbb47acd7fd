//! A CTest test's program, arguments, folder and environment.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::Request;
use crate::{
    base::{invocation::Variables, paths, text, workspace::Workspace},
    project::{layout, recorded::BuildFolder},
    sandbox::{self, Reads},
};

const TEST_FILE: &str = "CTestTestfile.cmake";

pub struct Test {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub folder: Option<PathBuf>,
    /// `None` for a variable that the test must not inherit.
    pub variables: BTreeMap<String, Option<String>>,
}

#[derive(Deserialize)]
struct Listing {
    tests: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
    /// Absent if the program is not built.
    #[serde(default)]
    command: Vec<String>,
    #[serde(default)]
    properties: Vec<Property>,
}

#[derive(Deserialize)]
struct Property {
    name: String,
    value: Value,
}

/// The test of this name. `None` if no build folder here has tests.
pub fn find(request: &Request, name: &str) -> Result<Option<Test>> {
    let mut folders = layout::build_folders(&request.folder);
    folders.retain(|folder| folder.path.join(TEST_FILE).is_file());
    if folders.is_empty() {
        return Ok(None);
    }
    let tests = folders.iter().map(tests_in).collect::<Result<Vec<_>>>()?;
    let tests: Vec<_> = tests.iter().flatten().collect();
    let mut named = tests.iter().filter(|test| test.name == name).peekable();
    if named.peek().is_none() {
        let near = text::near_matches(name, tests.iter().map(|test| &*test.name));
        let hint = if near.is_empty() {
            "`ctest -N` lists them".into()
        } else {
            format!("did you mean {}?", near.join(" or "))
        };
        bail!("CTest has no test named {name}; {hint}");
    }
    let test = named
        .find(|test| !test.command.is_empty())
        .with_context(|| format!("the program of test {name} is not built; build it once"))?;
    Ok(Some(Test {
        program: (&test.command[0]).into(),
        arguments: test.command[1..].into(),
        folder: test.values("WORKING_DIRECTORY").first().map(PathBuf::from),
        variables: test.variables(&request.variables),
    }))
}

fn tests_in(folder: &BuildFolder) -> Result<Vec<Listed>> {
    // CTest writes a log where it starts, and listing may run the project's own scripts.
    let workspace = Workspace::open(&folder.path)?;
    let cached = |name| folder.cache.as_ref()?.get(name);
    let ctest = cached("CMAKE_CTEST_COMMAND").filter(|file| Path::new(file).is_file()).unwrap_or("ctest");
    let mut tests = Vec::new();
    for configuration in
        cached("CMAKE_BUILD_TYPE").or(cached("CMAKE_CONFIGURATION_TYPES")).unwrap_or("Debug").split(';')
    {
        let mut command = Command::new(ctest);
        command.args(["--show-only=json-v1", "-C", configuration]).current_dir(&folder.path);
        let listed = sandbox::run_once(&command, &workspace.folder, Reads::Traced)?;
        let start = listed.output.find("{\n").filter(|_| listed.status.success());
        ensure!(
            start.is_some(),
            "CTest cannot list the tests of {}: {}",
            paths::shown(&folder.path),
            listed.output.trim()
        );
        let json = &listed.output[start.unwrap_or_default()..];
        tests.extend(Listing::deserialize(&mut serde_json::Deserializer::from_str(json))?.tests);
    }
    Ok(tests)
}

impl Listed {
    fn values(&self, name: &str) -> Vec<&str> {
        let values = self.properties.iter().filter(|property| property.name == name).map(|property| &property.value);
        values
            .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
            .filter_map(Value::as_str)
            .collect()
    }

    fn variables(&self, ours: &Variables) -> BTreeMap<String, Option<String>> {
        let pairs = self.values("ENVIRONMENT").into_iter().filter_map(|setting| setting.split_once('='));
        let unmodified: BTreeMap<_, _> = pairs.map(|(name, value)| (name.to_owned(), Some(value.to_owned()))).collect();
        let inherited = |name: &str| unmodified.get(name).cloned().unwrap_or_else(|| ours.get(name).map(String::from));
        let mut variables = unmodified.clone();
        for change in self.values("ENVIRONMENT_MODIFICATION") {
            let Some((name, (operation, value))) =
                change.split_once('=').and_then(|(name, rest)| Some((name, rest.split_once(':')?)))
            else {
                continue;
            };
            let old = variables.get(name).cloned().unwrap_or_else(|| inherited(name)).unwrap_or_default();
            let between = match operation.split('_').next() {
                Some("path") if !old.is_empty() => ":",
                Some("cmake") if !old.is_empty() => ";",
                _ => "",
            };
            let new = match operation.rsplit('_').next() {
                Some("append") => Some(format!("{old}{between}{value}")),
                Some("prepend") => Some(format!("{value}{between}{old}")),
                Some("reset") => inherited(name),
                Some("unset") => None,
                _ => Some(value.into()),
            };
            variables.insert(name.into(), new);
        }
        variables
    }
}
