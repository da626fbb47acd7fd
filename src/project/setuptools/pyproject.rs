//! The build backend that `pyproject.toml` names.

use std::path::Path;

use anyhow::Result;
use toml::Value;

use crate::{
    base::{paths, toml_file::TomlFile},
    project::query::{BUILD_TYPE, CmakeCall},
};

pub enum Backend {
    /// It runs `setup.py`.
    Setuptools,
    /// scikit-build-core, which starts CMake.
    Cmake(CmakeCall),
    Other,
}

impl Backend {
    pub fn of(file: &Path) -> Result<Self> {
        let document: Value = TomlFile::read(file)?.parse()?;
        let get = |path: &str| path.split('.').try_fold(&document, |table, key| table.get(key));
        let backend = get("build-system.build-backend").and_then(Value::as_str).unwrap_or("setuptools");
        if backend != "scikit_build_core.build" {
            // A backend in the project's own tree is nearly always a thin layer over setuptools.
            let runs_script = backend.contains("setuptools") || get("build-system.backend-path").is_some();
            return Ok(if runs_script { Self::Setuptools } else { Self::Other });
        }
        let setting = |key: &str| get(&format!("tool.scikit-build.cmake.{key}"));
        let source = paths::real(file.with_file_name(setting("source-dir").and_then(Value::as_str).unwrap_or(".")));
        let mut call = CmakeCall::new(source, "Release");
        call.definitions.push(("SKBUILD".into(), "2".into()));
        call.definitions.extend(setting("build-type").and_then(text).map(|name| (BUILD_TYPE.into(), name)));
        let defined = setting("define").and_then(Value::as_table).into_iter().flatten();
        call.definitions.extend(defined.filter_map(|(name, value)| Some((name.clone(), text(value)?))));
        call.add_arguments(setting("args").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str));
        Ok(Self::Cmake(call))
    }
}

/// A setting as CMake gets it. A table names a variable of the environment, and a default.
fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Boolean(is_on) => Some(if *is_on { "TRUE" } else { "FALSE" }.into()),
        Value::Array(items) => Some(items.iter().filter_map(text).collect::<Vec<_>>().join(";")),
        Value::Table(table) => std::env::var(table.get("env")?.as_str()?).ok().or_else(|| text(table.get("default")?)),
        _ => None,
    }
}
