//! The commands that make targets and give them sources, options and libraries.

use super::{Arguments, Evaluator, properties::Owner};
use crate::{
    base::paths,
    project::cmake::{
        language::{
            guard::Guard,
            value::{Hole, Value, has_holes},
        },
        model::{Properties, Target, debug_flags},
        setup::CONFIGURATIONS,
    },
};

/// The properties that a new target takes from the variable `CMAKE_<property>`.
const INITIALIZED: [&str; 4] =
    ["CUDA_ARCHITECTURES", "CUDA_SEPARABLE_COMPILATION", "INTERPROCEDURAL_OPTIMIZATION", "COMPILE_WARNING_AS_ERROR"];

impl Evaluator<'_> {
    /// Runs the command if it is one about targets.
    pub(super) fn target_command(&mut self, name: &str, arguments: Arguments) -> bool {
        match name {
            "add_executable" => self.add_target("EXECUTABLE", arguments),
            "add_library" => self.add_library(arguments),
            "target_sources" => self.give(arguments, "SOURCES"),
            "target_compile_options" => self.give(arguments, "COMPILE_OPTIONS"),
            "target_compile_definitions" => self.give(arguments, "COMPILE_DEFINITIONS"),
            "target_link_options" => self.give(arguments, "LINK_OPTIONS"),
            "target_link_libraries" => self.give(arguments, "LINK_LIBRARIES"),
            "add_compile_options" => self.add_compile_options(arguments),
            "add_compile_definitions" => self.append_to_directory("COMPILE_DEFINITIONS", arguments.0),
            "add_link_options" => self.append_to_directory("LINK_OPTIONS", arguments.0),
            "link_libraries" => self.append_to_directory("LINK_LIBRARIES", &libraries(arguments.0)),
            "add_definitions" => self.append_to_directory("DEFINITIONS", arguments.0),
            "remove_definitions" => {
                let owner = Owner::Directory(self.event.directory);
                let mut kept = self.property(&owner, "DEFINITIONS").unwrap_or_default().items();
                kept.retain(|flag| !arguments.has(flag.text()));
                self.write_property(&owner, "DEFINITIONS", &Value::join(&kept, ";"));
            }
            _ => return false,
        }
        true
    }

    /// Unlike `target_compile_options`, this keeps its arguments apart, which tears an unquoted expression.
    fn add_compile_options(&mut self, arguments: Arguments) {
        let is_torn = |option: &Value| option.text().matches("$<").count() > option.text().matches('>').count();
        if arguments.0.iter().any(is_torn)
            && arguments.0.iter().any(|option| debug_flags(option.text()).next().is_some())
        {
            let gap = "CMake tears this generator expression apart; put it in quotes, with `;` between its flags";
            self.model.gaps.push((self.event.at, gap.into()));
            return self.run_unread_code();
        }
        self.append_to_directory("COMPILE_OPTIONS", arguments.0);
    }

    pub(super) fn add_library(&mut self, arguments: Arguments) {
        let kind = match arguments.word(1) {
            "INTERFACE" => "INTERFACE_LIBRARY",
            "OBJECT" => "OBJECT_LIBRARY",
            "MODULE" => "MODULE_LIBRARY",
            "SHARED" => "SHARED_LIBRARY",
            "STATIC" => "STATIC_LIBRARY",
            _ if super::is_false_constant(self.value("BUILD_SHARED_LIBS").text()) => "STATIC_LIBRARY",
            _ => "SHARED_LIBRARY",
        };
        self.add_target(kind, arguments);
    }

    pub(super) fn add_target(&mut self, kind: &'static str, arguments: Arguments) {
        let name = arguments.word(0);
        if let Some(original) = arguments.after("ALIAS") {
            let index = self.model.names.get(original.text()).copied();
            self.model.names.extend(index.map(|index| (name.into(), index)));
            return;
        }
        // Both sides of an unknown condition may make a target of one name.
        let index = *self.model.names.entry(name.into()).or_insert(self.model.targets.len());
        if index == self.model.targets.len() {
            let (name, properties) = (name.into(), Properties::new());
            self.model.targets.push(Target { name, kind, declared: self.event, exists: Guard::NEVER, properties });
        }
        self.model.targets[index].exists = self.model.targets[index].exists | self.guard;
        let mut initial = vec![("NAME".to_owned(), name.into()), ("TYPE".into(), kind.into())];
        if arguments.has("IMPORTED") {
            initial.push(("IMPORTED".into(), "TRUE".into()));
        } else if kind != "INTERFACE_LIBRARY" {
            let is_keyword = |word: &&Value| word.text().chars().all(|c| c.is_ascii_uppercase() || "_32".contains(c));
            initial
                .push(("SOURCES".into(), Value::join(arguments.from(1).iter().filter(|word| !is_keyword(word)), ";")));
            initial.push(("SOURCE_DIR".into(), self.value("CMAKE_CURRENT_SOURCE_DIR")));
            for property in ["COMPILE_OPTIONS", "LINK_OPTIONS", "LINK_LIBRARIES"] {
                let inherited = self.property(&Owner::Directory(self.event.directory), property);
                initial.extend(inherited.map(|value| (property.into(), value)));
            }
            let per_configuration =
                CONFIGURATIONS.map(|name| format!("INTERPROCEDURAL_OPTIMIZATION_{}", name.to_uppercase()));
            for property in INITIALIZED.map(String::from).into_iter().chain(per_configuration) {
                let value = self.value(&format!("CMAKE_{property}"));
                initial.push((property, value));
            }
        }
        for (property, value) in initial.into_iter().filter(|(_, value)| !value.is_empty()) {
            let old = self.model.targets[index].properties.entry(property).or_default();
            *old = old.replaced(&value, self.guard);
        }
    }

    /// `target_sources` and its like, which share their items between a target and those that link it.
    fn give(&mut self, arguments: Arguments, property: &str) {
        let Some(&target) = self.model.names.get(arguments.word(0)) else {
            if has_holes(arguments.word(0)) && arguments.0.iter().any(|word| debug_flags(word.text()).next().is_some())
            {
                self.run_unread_code();
            }
            return;
        };
        let items =
            if property == "LINK_LIBRARIES" { libraries(arguments.from(1)) } else { arguments.from(1).to_vec() };
        let (mut own, mut passed_on) = (Vec::new(), Vec::new());
        let (mut is_own, mut is_passed_on) = (Guard::ALWAYS, Guard::ALWAYS);
        for item in items {
            let (for_self, for_others) = match item.text() {
                "BEFORE" => continue,
                "PRIVATE" | "LINK_PRIVATE" => (true, false),
                "PUBLIC" | "LINK_PUBLIC" => (true, true),
                "INTERFACE" | "LINK_INTERFACE_LIBRARIES" => (false, true),
                _ => {
                    let item = if property == "SOURCES" { self.anchored(&item) } else { item };
                    own.push(item.under(is_own));
                    passed_on.push(item.under(is_passed_on));
                    continue;
                }
            };
            is_own = item.exists().choose(for_self.into(), is_own);
            is_passed_on = item.exists().choose(for_others.into(), is_passed_on);
        }
        for (property, mut items) in [(property.to_owned(), own), (format!("INTERFACE_{property}"), passed_on)] {
            items.retain(|item| !item.is_empty());
            self.append_to_target(target, &property, &items, arguments.word(1) == "BEFORE");
        }
    }

    /// A list of sources with each relative path made absolute.
    fn anchored(&self, sources: &Value) -> Value {
        let anchor = |source: Value| match source.text() {
            text if text.starts_with(|c| c == '$' || Hole::of(c).is_some())
                || !source.is_settled() && text.starts_with('/') =>
            {
                source
            }
            text => {
                let whole = paths::resolve(self.source_folder(), text);
                Value::derived(&whole.to_string_lossy(), source.origin()).under(source.exists())
            }
        };
        if sources.text().contains("$<") || sources.text().ends_with('>') {
            return sources.clone();
        }
        Value::join(&sources.items().into_iter().map(anchor).collect::<Vec<_>>(), ";")
    }

    pub(super) fn append_to_target(&mut self, target: usize, property: &str, items: &[Value], before: bool) {
        if !items.is_empty() {
            let old = self.property(&Owner::Target(target), property).unwrap_or_default();
            let new = if before { Value::join(items, ";").extended(&old.all_items()) } else { old.extended(items) };
            self.write_property(&Owner::Target(target), property, &new);
        }
    }

    pub(super) fn append_to_directory(&mut self, property: &str, items: &[Value]) {
        let owner = Owner::Directory(self.event.directory);
        let new = self.property(&owner, property).unwrap_or_default().extended(items);
        self.write_property(&owner, property, &new);
    }
}

/// The items of a link, with `debug` and `optimized` turned into generator expressions.
fn libraries(arguments: &[Value]) -> Vec<Value> {
    let (mut items, mut arguments) = (Vec::new(), arguments.iter());
    while let Some(argument) = arguments.next() {
        let condition = match argument.text() {
            "debug" => "$<$<CONFIG:Debug>:",
            "optimized" => "$<$<NOT:$<CONFIG:Debug>>:",
            "general" => continue,
            _ => {
                items.push(argument.clone());
                continue;
            }
        };
        items.extend(arguments.next().map(|library| Value::join([&condition.into(), library, &">".into()], "")));
    }
    items
}
