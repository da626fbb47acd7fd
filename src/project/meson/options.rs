//! Meson's options: their defaults, the project's, and those of a build folder.

use std::{collections::HashMap, path::Path};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value as Json;

use super::syntax;
use crate::{
    base::{paths, place::Place, text},
    facts::unit::CauseKind,
    project::{
        flow::Switch,
        script::{self, Call, Host, Kind, Value},
    },
};

/// The project's own options, each with its default and the other values that it can take.
struct Declared {
    default: Value,
    choices: Vec<String>,
}

#[derive(Default)]
pub struct Options {
    declared: HashMap<String, Declared>,
    /// What a build folder was set up with, which beats every default.
    configured: HashMap<String, Json>,
}

struct NoFunctions;

impl Host for NoFunctions {
    fn call(&mut self, _: &Call) -> Result<Option<Value>> {
        Ok(None)
    }
}

impl Options {
    pub fn read(root: &Path, build: Option<&Path>) -> Result<Self> {
        let mut options = Self::default();
        if let Some(file) =
            ["meson.options", "meson_options.txt"].iter().map(|name| root.join(name)).find(|file| file.is_file())
        {
            let calls = script::run(&syntax::script(&file)?, &mut NoFunctions)?.objects;
            options.declared.extend(calls.iter().filter_map(|object| declared(&object.made_by)));
        }
        if let Some(file) = build.map(|build| build.join("meson-info/intro-buildoptions.json")) {
            #[derive(Deserialize)]
            struct Entry {
                name: String,
                value: Json,
            }
            let entries: Vec<Entry> = serde_json::from_str(&text::read(&file)?).with_context(|| paths::shown(&file))?;
            options.configured.extend(entries.into_iter().map(|entry| (entry.name, entry.value)));
        }
        Ok(options)
    }

    /// An option's value, placed at the line that gives it if there is one. `defaults` are those of `project()`.
    pub fn value(&self, name: &str, set: &[Switch], defaults: &[Value], at: &Place) -> Option<Value> {
        let default = defaults
            .iter()
            .rev()
            .find_map(|setting| Some((setting.sure_text()?.strip_prefix(name)?.strip_prefix('=')?, &setting.at)));
        let written = |text: &str| default.filter(|(value, _)| *value == text).map_or(at, |(_, at)| at);
        let of_text =
            |text: &str| Value::new(text.parse().map_or_else(|_| Kind::Text(text.into()), Kind::Truth), written(text));
        let configured = self.configured.get(name).map(|value| match value {
            Json::Array(items) => Value::list(
                items
                    .iter()
                    .filter_map(Json::as_str)
                    .map(|item| Value::text(item, default.map_or(at, |(_, at)| at)))
                    .collect(),
                at,
            ),
            Json::String(text) => of_text(text),
            other => of_text(&other.to_string()),
        });
        (Switch::value_of(set, name).map(of_text))
            .or(configured)
            .or_else(|| default.map(|(text, _)| of_text(text)))
            .or_else(|| self.declared.get(name).map(|option| option.default.clone()))
    }

    /// The other values of one of the project's options, which is read `at` a line.
    pub fn switches(&self, name: &str, at: &Place) -> Vec<Switch> {
        let choices = self.declared.get(name).into_iter().flat_map(|option| &option.choices);
        choices
            .map(|value| {
                Switch::option(
                    name,
                    value,
                    at.clone(),
                    format!("run `meson configure -D{name}={value}` in the build folder"),
                )
            })
            .collect()
    }
}

pub fn debug_build(at: &Place) -> Switch {
    let advice = "run `meson configure --buildtype=debug` in the build folder, or set one up with that option";
    Switch { kind: CauseKind::WrongConfiguration, ..Switch::option("buildtype", "debug", at.clone(), advice.into()) }
}

fn declared(call: &Call) -> Option<(String, Declared)> {
    let listed: Vec<_> =
        call.named("choices").into_iter().flat_map(Value::items).map(|choice| choice.spelled()).collect();
    let (implied, choices) = match call.named("type")?.sure_text()? {
        "boolean" => (Kind::Truth(true), vec!["true".into(), "false".into()]),
        "feature" => (Kind::Text("auto".into()), vec!["enabled".into(), "disabled".into()]),
        "combo" => (Kind::Text(listed.first()?.clone()), listed),
        _ => (Kind::Nothing, Vec::new()),
    };
    let default = call.named("value").cloned().unwrap_or_else(|| Value::new(implied, &call.at));
    Some((call.text(0)?.into(), Declared { default, choices }))
}
