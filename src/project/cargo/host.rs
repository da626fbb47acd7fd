//! What cargo and Rust's standard library give to a build script.

use std::{collections::BTreeSet, path::Path};

use anyhow::Result;
use cargo_metadata::Package;

use super::profile::{Setting, Settings};
use crate::{
    base::place::Place,
    project::{
        flow::{Switch, UNKNOWN},
        script::{Call, Environment, Host, Kind, Value},
    },
};

/// Debugging a kernel needs Linux, so that is the system that a script is followed for.
const PLATFORM: [(&str, &str); 3] = [("target_os", "linux"), ("target_family", "unix"), ("target_env", "gnu")];

/// The name of the switch that gives the profile debug info.
pub const DEBUG: &str = "the profile's debug";

pub struct Script<'a> {
    pub package: &'a Package,
    pub profile: &'a str,
    pub settings: &'a Settings,
    pub environment: Environment<'a>,
    /// The first line that asks which profile this is.
    pub asks_profile: Option<Place>,
}

impl<'a> Script<'a> {
    pub fn new(
        package: &'a Package,
        folder: &'a Path,
        profile: &'a str,
        settings: &'a Settings,
        set: &'a [Switch],
    ) -> Self {
        let environment = Environment { folder, set, offered: Vec::new() };
        Self { package, profile, settings, environment, asks_profile: None }
    }

    pub fn setting(&self, key: &str) -> Setting {
        self.settings.of_profile(self.profile, &["package", &self.package.name], key)
    }

    /// Whether the package is built with debug info of any kind.
    pub fn has_debug_info(&self) -> bool {
        Switch::value_of(self.environment.set, DEBUG).is_some()
            || !["false", "0", "none"].contains(&self.setting("debug").value.as_str())
    }

    fn has_feature(&mut self, wanted: &str, at: &Place) -> bool {
        let spelled = |name: &str| name.to_lowercase().replace('_', "-");
        let declared = self.package.features.keys().find(|name| spelled(name) == spelled(wanted));
        let Some(feature) = declared else { return false };
        let advice = format!("build with `--features {feature}`");
        self.environment.offered.push(Switch::option(&format!("the feature {feature}"), feature, at.clone(), advice));
        let chosen = self.environment.set.iter().filter(|switch| switch.name.starts_with("the feature "));
        let mut pending: Vec<_> = chosen.map(|switch| switch.value.as_str()).chain(["default"]).collect();
        let mut enabled = BTreeSet::new();
        while let Some(name) = pending.pop() {
            if enabled.insert(name) {
                pending.extend(self.package.features.get(name).into_iter().flatten().map(String::as_str));
            }
        }
        enabled.contains(feature.as_str())
    }

    fn variable(&mut self, name: &str, at: &Place) -> Value {
        if ["DEBUG", "PROFILE", "OPT_LEVEL"].contains(&name) {
            self.asks_profile.get_or_insert_with(|| at.clone());
        }
        let platform = PLATFORM.iter().find(|(key, _)| name.strip_prefix("CARGO_CFG_") == Some(&key.to_uppercase()));
        let value = match name {
            "DEBUG" => Some(self.has_debug_info().to_string()),
            "PROFILE" => Some(if self.settings.is_release(self.profile) { "release" } else { "debug" }.into()),
            "OPT_LEVEL" => Some(self.setting("opt-level").value),
            "CARGO_MANIFEST_DIR" => Some(self.environment.folder.display().to_string()),
            "CARGO_PKG_NAME" => Some(self.package.name.to_string()),
            "TARGET" | "HOST" => Some(format!("{}-unknown-linux-gnu", std::env::consts::ARCH)),
            "OUT_DIR" => return Value::text(format!("/{UNKNOWN}"), at).depending_on(&Value::unknown(name, at).unknown),
            _ if platform.is_some() => platform.map(|(_, value)| (*value).into()),
            _ => match name.strip_prefix("CARGO_FEATURE_") {
                Some(feature) => self.has_feature(feature, at).then(|| "1".into()),
                None if name == "PATH" || name.starts_with("CARGO") || name.starts_with("DEP_") => {
                    return Value::unknown(name, at);
                }
                None => return self.users_variable(name, at),
            },
        };
        Value::optional(value, at)
    }

    fn users_variable(&mut self, name: &str, at: &Place) -> Value {
        match (self.environment.variable(name, at), self.settings.variable(name)) {
            (None, Some(configured)) => Value::text(configured.value, configured.at.as_ref().unwrap_or(at)),
            (value, _) => Value::optional(value, at),
        }
    }

    fn cfg(&mut self, call: &Call) -> Option<bool> {
        Some(match (call.text(0)?, call.text(1)) {
            ("feature", Some(name)) => self.has_feature(name, &call.at),
            ("debug_assertions", None) => {
                self.asks_profile.get_or_insert_with(|| call.at.clone());
                self.settings.of_profile(self.profile, &["build-override"], "debug-assertions").value == "true"
            }
            ("unix", None) => true,
            ("windows" | "test" | "doc" | "docsrs", None) => false,
            ("target_arch", Some(name)) => name == std::env::consts::ARCH,
            (key, value) => value? == PLATFORM.iter().find(|(known, _)| *known == key)?.1,
        })
    }
}

impl Host for Script<'_> {
    fn call(&mut self, call: &Call) -> Result<Option<Value>> {
        let parts: Vec<_> = call.name.split("::").collect();
        let at = &call.at;
        Ok(match (&parts[..], &call.arguments[..]) {
            (["cfg"], _) => self.cfg(call).map(|holds| Value::new(Kind::Truth(holds), at)),
            ([.., "env", "var" | "var_os"], _) => call.text(0).map(|name| self.variable(name, at)),
            ([.., "env", "current_dir"], _) => Some(Value::text(self.environment.folder.to_string_lossy(), at)),
            (
                ["Some" | "Ok"] | [.., "Path" | "PathBuf" | "String" | "OsString" | "OsStr" | "Vec", "new" | "from"],
                [value],
            ) => Some(value.clone()),
            (["Err"], _) => Some(Value::new(Kind::Nothing, at)),
            ([.., "Vec", "new" | "with_capacity"], _) => Some(Value::list(Vec::new(), at)),
            ([.., "glob"], [pattern]) => Some(self.environment.glob(pattern)),
            ([".exists" | ".is_file" | ".is_dir"], [path]) => Some(self.environment.exists(path)),
            _ => None,
        })
    }
}
