//! MSBuild's later passes: the settings that all items of a kind share, then each item with its own.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    rc::Rc,
};

use super::{
    disk,
    expand::{Scope, Values},
    properties::{Entry, Properties},
    sheet::{Element, Span},
    value::{self, Known, Value, unknown_at},
};
use crate::{
    base::place::Place,
    project::flow::{Flag, Unknown},
};

pub const GPU_DEBUG: &str = "gpudebuginfo";
pub const HOST_DEBUG: &str = "hostdebuginfo";
pub const LINE_INFO: &str = "generatelineinfo";
pub const OPTIONS: &str = "additionaloptions";
const DECIDING: [&str; 4] = [GPU_DEBUG, HOST_DEBUG, LINE_INFO, OPTIONS];

#[derive(Clone, Default)]
pub struct Settings {
    pub values: Values,
    /// The last `-G` that was lost: the element that took it away, and where it was asked for.
    pub lost: Option<(Rc<Element>, Place)>,
}

impl Settings {
    pub fn get(&self, name: &str) -> Value {
        self.values.get(name).cloned().unwrap_or_default()
    }

    fn weight(&self) -> usize {
        1 + self.values.values().map(Value::weight).sum::<usize>()
    }

    /// A yes-or-no setting. An empty one is off.
    pub fn is_on(&self, name: &str) -> Known<bool> {
        let value = self.get(name);
        let (text, Some(at)) = (value.known()?, value.origin()) else { return Ok(false) };
        value::boolean(&text).ok_or_else(|| unknown_at(format!("the meaning of `{}`", text.trim()), at))
    }

    /// Where this setting gives `-G`.
    fn device_debug(&self, name: &str) -> Option<Place> {
        match name {
            GPU_DEBUG if self.is_on(name) == Ok(true) => self.get(name).origin().map(Span::place),
            OPTIONS => self.get(name).words().into_iter().find(Flag::asks_for_device_debug)?.at,
            _ => None,
        }
    }

    fn set(&mut self, name: &str, value: Value, by: &Rc<Element>) {
        let before = self.device_debug(name);
        self.values.insert(name.into(), value);
        if let Some(asked) = before.filter(|_| self.device_debug(name).is_none()) {
            self.lost = Some((by.clone(), asked));
        }
    }

    fn apply(&mut self, element: &Element, outer: &Known<bool>, scope: Scope) {
        for setting in element.attributes.iter().chain(&element.children) {
            let name = setting.name.to_lowercase();
            if !scope.steps.allow(self.values.get(&name).map_or(1, Value::weight), &setting.span) {
                return;
            }
            let scope = Scope { settings: Some(&self.values), ..scope };
            let value = match scope.holds(setting, outer) {
                Ok(false) => continue,
                Ok(true) => scope.value(setting),
                Err(unknown) => scope.perhaps(&self.get(&name), setting, &unknown),
            };
            self.set(&name, value, setting);
        }
    }

    fn mark_unknown(&mut self, unknown: &Rc<Unknown>, at: &Span) {
        for name in DECIDING {
            self.values.insert(name.into(), self.get(name).or(&Value::unknown(unknown.clone(), at), unknown, at));
        }
    }

    /// What the props of CUDA 10.0 and 12.1 both set, whatever was set before them.
    fn take_nvidias_defaults(&mut self, import: &Rc<Element>, properties: &Properties) {
        let is_debug = properties.values.get("configuration").is_some_and(|it| it.text().eq_ignore_ascii_case("Debug"));
        for (name, is_on) in [(GPU_DEBUG, is_debug), (HOST_DEBUG, is_debug), (LINE_INFO, false)] {
            self.set(name, Value::of(&is_on.to_string(), &import.span), import);
        }
    }
}

pub struct Item {
    pub file: PathBuf,
    pub at: Span,
    pub settings: Settings,
    /// Why it may not be part of the project.
    pub unknown: Option<Rc<Unknown>>,
}

impl Properties {
    /// The elements of one kind in the groups of one kind that may take effect, and whether they do.
    fn members<'a>(&'a self, entry: &'a Entry, group: &str, kind: &str) -> Vec<(&'a Element, Known<bool>)> {
        let Entry::Group(element, outer) = entry else { return Vec::new() };
        let members = element.children.iter().filter(|member| element.is(group) && member.is(kind));
        let scope = self.scope();
        let members = members.map(|member| (&**member, scope.holds(member, &scope.holds(element, outer))));
        members.filter(|(_, holds)| *holds != Ok(false)).collect()
    }

    /// Each `Configuration|Platform` that the project lists.
    pub fn configurations(&self) -> Vec<String> {
        let members = self.entries.iter().flat_map(|entry| self.members(entry, "ItemGroup", "ProjectConfiguration"));
        members.filter_map(|(member, _)| self.scope().value(member.attribute("Include")?).known().ok()).collect()
    }

    /// The settings that every item of a kind starts with.
    pub fn shared_settings(&self, kind: &str) -> Settings {
        let mut settings = Settings::default();
        for entry in &self.entries {
            match entry {
                Entry::NvidiaDefaults(import) if kind == "CudaCompile" => settings.take_nvidias_defaults(import, self),
                Entry::Missing(import, unknown) if self.steps.allow(settings.weight(), &import.span) => {
                    settings.mark_unknown(unknown, &import.span)
                }
                _ => {}
            }
            for (definition, holds) in self.members(entry, "ItemDefinitionGroup", kind) {
                settings.apply(definition, &holds, self.scope());
            }
        }
        settings
    }

    pub fn items(&self, kind: &str) -> Vec<Item> {
        let shared = self.shared_settings(kind);
        let (mut items, weight): (Vec<Item>, _) = (Vec::new(), shared.weight());
        for (element, holds) in self.entries.iter().flat_map(|entry| self.members(entry, "ItemGroup", kind)) {
            let files = |name| {
                let list = element.attribute(name).map(|list| self.scope().value(list).text()).unwrap_or_default();
                disk::listed(&self.folder, &list)
            };
            let [excluded, removed, updated] = ["Exclude", "Remove", "Update"].map(files).map(HashSet::<_>::from_iter);
            if (!removed.is_empty() || !updated.is_empty()) && self.steps.allow(items.len(), &element.span) {
                items.retain(|item| holds.is_err() || !removed.contains(&item.file));
                for item in &mut items {
                    if removed.contains(&item.file) {
                        item.unknown = holds.clone().err();
                    } else if updated.contains(&item.file) {
                        item.settings.apply(element, &holds, self.scope());
                    }
                }
            }
            for file in files("Include")
                .into_iter()
                .filter(|file| !excluded.contains(file) && self.steps.allow(weight, &element.span))
            {
                let mut settings = shared.clone();
                settings.values.extend(about_file(&file, &element.span));
                settings.apply(element, &Ok(true), self.scope());
                items.push(Item { file, at: element.span.clone(), settings, unknown: holds.clone().err() });
            }
        }
        if let Some(change) = self.change_while_building(kind) {
            let unknown = unknown_at("a target that changes the settings during the build", &change.span);
            items.iter_mut().for_each(|item| item.settings.mark_unknown(&unknown, &change.span));
        }
        items
    }

    fn change_while_building(&self, kind: &str) -> Option<&Element> {
        let decides = |setting: &Rc<Element>| DECIDING.iter().any(|name| setting.is(name));
        let changes = |item: &Element| item.is(kind) && item.attributes.iter().chain(&item.children).any(decides);
        self.entries.iter().find_map(|entry| match entry {
            Entry::Group(target, outer) if target.is("Target") && self.scope().holds(target, outer) != Ok(false) => {
                target.find(&changes)
            }
            _ => None,
        })
    }
}

/// The settings that MSBuild gives every item.
fn about_file(file: &Path, at: &Span) -> [(String, Value); 3] {
    let extension = format!(".{}", file.extension().unwrap_or_default().display());
    let name = file.file_stem().unwrap_or_default().display().to_string();
    [("filename", name), ("extension", extension), ("fullpath", file.display().to_string())]
        .map(|(name, text)| (name.into(), Value::of(&text, at)))
}
