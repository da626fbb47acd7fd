//! Properties of targets, sources, folders and the whole project.

use std::path::PathBuf;

use super::{Arguments, Evaluator};
use crate::{
    base::paths,
    project::cmake::{
        language::value::{Hole, Value},
        model::{Holder, Properties},
    },
};

pub enum Owner {
    Global,
    Directory(usize),
    Target(usize),
    /// A source file as the targets of one folder see it.
    Source(PathBuf, usize),
}

const SCOPES: [&str; 6] = ["DIRECTORY", "TARGET_DIRECTORY", "APPEND", "APPEND_STRING", "PROPERTY", "PROPERTIES"];

impl Evaluator<'_> {
    fn properties(&mut self, owner: &Owner) -> &mut Properties {
        match owner {
            Owner::Global => &mut self.global_properties,
            Owner::Directory(index) => &mut self.model.directories[*index].properties,
            Owner::Target(index) => &mut self.model.targets[*index].properties,
            Owner::Source(file, index) => {
                self.model.directories[*index].source_properties.entry(file.clone()).or_default()
            }
        }
    }

    pub(super) fn property(&mut self, owner: &Owner, name: &str) -> Option<Value> {
        let guard = self.guard;
        let value = self.properties(owner).get(name)?.given(guard);
        self.expanded += value.size();
        Some(value)
    }

    pub(super) fn write_property(&mut self, owner: &Owner, name: &str, value: &Value) {
        let (old, property) = (self.properties(owner).remove(name).unwrap_or_default(), name.to_owned());
        let holder = match owner {
            Owner::Global => None,
            Owner::Directory(_) => Some(Holder::Directory { property }),
            Owner::Target(index) => Some(Holder::Target { name: self.model.targets[*index].name.clone(), property }),
            Owner::Source(file, seen_in) => Some(Holder::Source { file: file.clone(), property, seen_in: *seen_in }),
        };
        holder.into_iter().for_each(|holder| self.follow(|| holder.clone(), &old, value));
        let new = old.replaced(value, self.guard);
        self.properties(owner).insert(name.into(), new);
    }

    /// Those that a command names: `kind` is `TARGET`, `SOURCE` and so on, and the names come first in `arguments`.
    fn owners(&self, kind: &str, arguments: Arguments) -> Vec<Owner> {
        let arguments = Arguments(arguments.until(0, &["PROPERTY", "PROPERTIES"]));
        let names: Vec<_> = arguments.until(0, &SCOPES).iter().flat_map(Value::items).collect();
        match kind {
            "GLOBAL" => vec![Owner::Global],
            "DIRECTORY" if names.is_empty() => vec![Owner::Directory(self.event.directory)],
            "DIRECTORY" => names.iter().filter_map(|name| self.directory_named(name)).map(Owner::Directory).collect(),
            "TARGET" => {
                names.iter().filter_map(|name| self.model.names.get(name.text()).copied()).map(Owner::Target).collect()
            }
            "SOURCE" => {
                let named =
                    arguments.section("DIRECTORY", &SCOPES).iter().filter_map(|name| self.directory_named(name));
                let targets = arguments
                    .section("TARGET_DIRECTORY", &SCOPES)
                    .iter()
                    .filter_map(|name| self.model.target(name.text()));
                let mut folders: Vec<_> = named.chain(targets.map(|target| target.declared.directory)).collect();
                if folders.is_empty() {
                    folders.push(self.event.directory);
                }
                let files = names.iter().map(|name| paths::resolve(self.source_folder(), name.text()));
                files.flat_map(|file| folders.iter().map(move |&folder| Owner::Source(file.clone(), folder))).collect()
            }
            _ => Vec::new(),
        }
    }

    pub(super) fn set_property(&mut self, arguments: Arguments) {
        let Some(at) = arguments.position("PROPERTY") else { return };
        let (name, values) = (arguments.word(at + 1), arguments.from(at + 2));
        if arguments.word(0) == "CACHE" && name == "STRINGS" {
            values.iter().flat_map(Value::items).for_each(|value| self.offer_value(arguments.word(1), value.text()));
        }
        if arguments.word(0) == "CACHE" && name == "VALUE" {
            return self.set_cache(arguments.word(1), &Value::join(values, ";"), true);
        }
        let options = Arguments(&arguments.0[..at]);
        for owner in self.owners(arguments.word(0), Arguments(arguments.from(1))) {
            let old = self.property(&owner, name).unwrap_or_default();
            let new = match (options.has("APPEND"), options.has("APPEND_STRING")) {
                (true, _) => old.extended(values),
                (_, true) => Value::join([&old, &Value::join(values, ";")], ""),
                _ => Value::join(values, ";"),
            };
            self.write_property(&owner, name, &new);
        }
    }

    pub(super) fn get_property(&mut self, arguments: Arguments) {
        let name = arguments.after("PROPERTY").map_or("", Value::text);
        let value = match (arguments.word(1), self.owners(arguments.word(1), Arguments(arguments.from(2))).first()) {
            ("CACHE", _) if name == "VALUE" => self.cached(arguments.word(2)).value,
            ("VARIABLE", _) => self.value(name),
            (_, Some(owner)) => self.looked_up(owner, name),
            (_, None) => self.hole(Hole::Harmless),
        };
        let value = if matches!(arguments.last(), "SET" | "DEFINED") { value.exists().into() } else { value };
        self.set(arguments.word(0), &value);
    }

    /// A property as the project reads it back, those that CMake works out included.
    fn looked_up(&mut self, owner: &Owner, name: &str) -> Value {
        let list = |items: Vec<Value>| Value::join(&items, ";");
        let folder = |index: usize| Value::from(&*self.model.directories[index].source.to_string_lossy());
        let parent = |index: usize| self.model.directories[index].entered.map(|entered| entered.directory);
        match (owner, name) {
            (&Owner::Directory(index), "BUILDSYSTEM_TARGETS") => {
                let own = self.model.targets.iter().filter(|target| target.declared.directory == index);
                let built = own.filter(|target| !target.properties.contains_key("IMPORTED"));
                list(built.map(|target| Value::from(target.name.as_str()).under(target.exists)).collect())
            }
            (&Owner::Directory(index), "SUBDIRECTORIES") => list(
                (0..self.model.directories.len()).filter(|&child| parent(child) == Some(index)).map(folder).collect(),
            ),
            (&Owner::Directory(index), "PARENT_DIRECTORY") => parent(index).map(folder).unwrap_or_default(),
            (&Owner::Directory(index), "SOURCE_DIR") => folder(index),
            _ if name.contains("INCLUDE_DIRECTORIES") || name.contains("LOCATION") => self.hole(Hole::Harmless),
            _ => self.property(owner, name).unwrap_or_default(),
        }
    }

    /// Runs the command if it is one of the shorthands for properties.
    pub(super) fn property_command(&mut self, command: &str, arguments: Arguments) -> bool {
        let kind = match command.get(4..) {
            Some("target_properties" | "target_property") => "TARGET",
            Some("source_files_properties" | "source_file_property") => "SOURCE",
            Some("directory_properties" | "directory_property") => "DIRECTORY",
            _ => return false,
        };
        if command.starts_with("set_") {
            for owner in self.owners(kind, arguments) {
                for pair in arguments.section("PROPERTIES", &[]).chunks_exact(2) {
                    self.write_property(&owner, pair[0].text(), &pair[1]);
                }
            }
        } else if command.starts_with("get_") {
            self.read_property(kind, arguments);
        }
        true
    }

    fn read_property(&mut self, kind: &str, arguments: Arguments) {
        let (output, name) = (arguments.word(0), arguments.last());
        let between = Arguments(arguments.0.get(1..arguments.0.len().saturating_sub(1)).unwrap_or_default());
        let names = if kind == "DIRECTORY" { Arguments(between.section(kind, &["DEFINITION"])) } else { between };
        let value = match self.owners(kind, names).first() {
            Some(&Owner::Directory(index)) if between.has("DEFINITION") && index != self.event.directory => {
                self.model.variable(index, name)
            }
            Some(_) if between.has("DEFINITION") => self.value(name),
            Some(owner) => self.looked_up(owner, name),
            None => self.hole(Hole::Harmless),
        };
        let missing = match kind {
            "TARGET" => format!("{output}-NOTFOUND"),
            "SOURCE" => "NOTFOUND".into(),
            _ => String::new(),
        };
        let is_set = value.exists();
        self.set(output, &Value::either(is_set, &value, &missing.as_str().into()));
    }
}
