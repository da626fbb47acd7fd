//! Cargo's profiles, which `cargo metadata` does not report.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::Result;
use toml::{Table, Value};
use walkdir::WalkDir;

use crate::base::{files, paths, place::Place, toml_file::TomlFile};

/// Cargo refuses a loop of `inherits`; this only keeps us out of one.
const MAX_INHERITED: usize = 16;

/// A value, and where it is written unless it is cargo's default or from the environment.
pub struct Setting {
    pub value: String,
    pub at: Option<Place>,
}

/// The files that configure a workspace, the strongest first.
pub struct Settings(Vec<(TomlFile, Table)>);

impl Settings {
    pub fn read(workspace: &Path) -> Result<Self> {
        let home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(dirs::home_dir()?.join(".cargo")));
        let folders = workspace.ancestors().map(|folder| folder.join(".cargo")).chain(home);
        let configs = folders.filter_map(|folder| {
            ["config", "config.toml"].map(|name| folder.join(name)).into_iter().find(|file| file.is_file())
        });
        let read = |path: PathBuf| {
            let file = TomlFile::read(&path)?;
            let table = file.parse()?;
            Ok((file, table))
        };
        configs.chain([workspace.join("Cargo.toml")]).map(read).collect::<Result<_>>().map(Self)
    }

    fn find(&self, keys: &[&str]) -> Option<Setting> {
        self.0.iter().find_map(|(file, table)| {
            let value = keys[1..].iter().try_fold(table.get(keys[0])?, |value, key| value.get(key))?;
            let value = match value.get("value").unwrap_or(value) {
                Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            Some(Setting { value, at: file.place_of(keys) })
        })
    }

    /// A variable of a configuration file's `[env]`.
    pub fn variable(&self, name: &str) -> Option<Setting> {
        self.find(&["env", name])
    }

    /// A profile, then those that it inherits from, down to `dev` or `release`.
    fn lineage(&self, profile: &str) -> Vec<String> {
        let parent = |name: &String| match name.as_str() {
            "dev" | "release" => None,
            "test" => Some("dev".into()),
            "bench" => Some("release".into()),
            _ => self.find(&["profile", name, "inherits"]).map(|setting| setting.value),
        };
        std::iter::successors(Some(profile.to_owned()), parent).take(MAX_INHERITED).collect()
    }

    pub fn is_release(&self, profile: &str) -> bool {
        self.lineage(profile).last().is_some_and(|root| root == "release")
    }

    /// A profile's setting. `section`, such as `["package", "name"]`, beats the plain setting of any profile in the line.
    pub fn of_profile(&self, profile: &str, section: &[&str], key: &str) -> Setting {
        let lineage = self.lineage(profile);
        let special = lineage.iter().find_map(|name| self.find(&[&["profile", name], section, &[key]].concat()));
        let plain = |name: &String| {
            let variable = env::var(format!("CARGO_PROFILE_{name}_{key}").to_uppercase().replace('-', "_"));
            variable.ok().map(|value| Setting { value, at: None }).or_else(|| self.find(&["profile", name, key]))
        };
        special.or_else(|| lineage.iter().find_map(plain)).unwrap_or_else(|| {
            let (dev, release) = if key == "opt-level" { ("0", "3") } else { ("true", "false") };
            Setting { value: if self.is_release(profile) { release } else { dev }.into(), at: None }
        })
    }

    /// The line that opens a profile's table.
    pub fn header(&self, profile: &str) -> Option<Place> {
        self.find(&["profile", profile])?.at
    }
}

/// The profile that a folder such as `target/debug` is for.
pub fn of_folder(folder: &Path) -> String {
    Some(paths::name(folder)).filter(|name| name != "debug").unwrap_or("dev".into())
}

/// The profile's folder that holds a program or, if that was copied out, its original.
pub fn folder_of(program: &Path, workspace: &Path) -> Option<PathBuf> {
    let is_profile = |folder: &Path| folder.join(".fingerprint").is_dir();
    let program = paths::real(program);
    let holds_twin = |folder: &PathBuf| {
        WalkDir::new(folder)
            .max_depth(2)
            .into_iter()
            .flatten()
            .any(|entry| files::are_identical(entry.path(), &program))
    };
    program.ancestors().find(|folder| is_profile(folder)).map(Path::to_owned).or_else(|| {
        let folders = WalkDir::new(workspace).max_depth(4).into_iter().filter_entry(|entry| entry.file_type().is_dir());
        folders.flatten().map(|entry| entry.into_path()).filter(|folder| is_profile(folder)).find(holds_twin)
    })
}
