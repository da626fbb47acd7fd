//! Generator expressions, and the properties that reach a target through the libraries it links.

use std::{cell::Cell, collections::HashMap};

use super::{
    eval::{compare_versions, is_false_constant},
    language::{
        files::Origin,
        guard::Guard,
        value::{Hole, Value, has_holes},
    },
    model::{Model, Target, debug_flags},
};

/// How deeply expressions may nest or refer to each other, and how many one source may need.
const DEEPEST: usize = 64;
const MAX_EXPRESSIONS: usize = 200_000;

/// What expressions are evaluated for: one CUDA compile in one configuration.
pub struct Context<'a> {
    model: &'a Model,
    configuration: &'a Value,
    directory: usize,
    target: Option<&'a Target>,
    /// What is blamed for an unknown that has no origin of its own.
    at: Origin,
    language: &'static str,
    depth: Cell<usize>,
    evaluated: Cell<usize>,
}

impl<'a> Context<'a> {
    pub fn new(
        model: &'a Model,
        configuration: &'a Value,
        directory: usize,
        target: Option<&'a Target>,
        at: Origin,
    ) -> Self {
        Self {
            model,
            configuration,
            directory,
            target,
            at,
            language: "CUDA",
            depth: Cell::new(0),
            evaluated: Cell::new(0),
        }
    }

    pub fn for_language(self, language: &'static str) -> Self {
        Self { language, ..self }
    }

    /// A property of the target itself.
    pub fn own(&self, property: &str) -> Value {
        self.target.map(|target| self.property(target, property)).unwrap_or_default()
    }

    fn property(&self, target: &Target, property: &str) -> Value {
        target.properties.get(property).map(|value| self.evaluate(value)).unwrap_or_default()
    }

    /// A property of the target, then the `INTERFACE_` one of each library that it links.
    pub fn gathered(&self, property: &str) -> Value {
        self.with_libraries(self.own(property), &self.own("LINK_LIBRARIES"), property)
    }

    fn with_libraries(&self, mut value: Value, libraries: &Value, property: &str) -> Value {
        let (mut seen, mut pending) = (HashMap::new(), libraries.items());
        pending.reverse();
        while let Some(name) = pending.pop() {
            let cases = name.cases(name.exists()).unwrap_or_default();
            for (linked, name) in cases {
                let before = seen.entry(name.text().to_owned()).or_insert(Guard::NEVER);
                let linked = linked & !std::mem::replace(before, *before | linked);
                let passed_on = match self.model.target(name.text()).filter(|_| linked.is_possible()) {
                    Some(library) => {
                        pending.extend(
                            self.property(library, "INTERFACE_LINK_LIBRARIES").under(linked).items().into_iter().rev(),
                        );
                        self.property(library, &format!("INTERFACE_{property}"))
                    }
                    None if property == "COMPILE_OPTIONS" && may_carry_flags(name.text()) => {
                        self.unknown(&name, Hole::Wild)
                    }
                    None => Value::default(),
                };
                value = value.extended(&passed_on.under(linked).items());
            }
        }
        value
    }

    pub fn evaluate(&self, value: &Value) -> Value {
        if !value.text().contains("$<") {
            return value.clone();
        }
        self.until(value, &mut 0, &[])
    }

    /// Evaluates from `at` up to the first of `stops` that is not inside an expression.
    fn until(&self, value: &Value, at: &mut usize, stops: &[u8]) -> Value {
        let (text, mut result, mut copied) = (value.text().as_bytes(), Value::default(), *at);
        while text.get(*at).is_some_and(|byte| !stops.contains(byte)) {
            if !text[*at..].starts_with(b"$<") {
                *at += 1;
                continue;
            }
            result.push(&value.slice(copied..*at));
            let opening = value.slice(*at..*at + 2);
            *at += 2;
            self.depth.set(self.depth.get() + 1);
            self.evaluated.set(self.evaluated.get() + 1);
            if self.depth.get() > DEEPEST || self.evaluated.get() > MAX_EXPRESSIONS {
                result.push(&self.unknown(&opening, Hole::Wild));
                *at = text.len();
            } else {
                result.push(&self.expression(value, at, &opening).under(opening.exists()));
            }
            self.depth.set(self.depth.get() - 1);
            copied = *at;
        }
        result.push(&value.slice(copied..*at));
        result
    }

    /// Evaluates the expression whose `$<` ends at `at`.
    fn expression(&self, value: &Value, at: &mut usize, opening: &Value) -> Value {
        let name = self.until(value, at, b":>").given(opening.exists());
        let mut arguments = Vec::new();
        while value.text().as_bytes().get(*at).is_some_and(|&byte| byte != b'>') {
            *at += 1;
            arguments.push(self.until(value, at, b",>").given(opening.exists()));
        }
        *at = (*at + 1).min(value.text().len());
        self.apply(&name, &arguments, opening).unwrap_or_else(|| {
            let has_flag = |argument: &Value| debug_flags(argument.text()).next().is_some();
            let is_wild = |argument: &Value| argument.hole_origin(Hole::Wild).is_some() || has_flag(argument);
            self.unknown(opening, if arguments.iter().any(is_wild) { Hole::Wild } else { Hole::Harmless })
        })
    }

    fn unknown(&self, near: &Value, kind: Hole) -> Value {
        Value::hole(kind, 0, near.origin().unwrap_or(self.at))
    }

    /// When `test` holds for a value, which is an unknown where the value has holes.
    fn test(&self, value: &Value, test: impl Fn(&str) -> Guard) -> Guard {
        let unknown = || Guard::unknown(value.origin().unwrap_or(self.at));
        let Some(cases) = value.cases(Guard::ALWAYS) else { return unknown() };
        let answer = |case: &Value| if has_holes(case.text()) { unknown() } else { test(case.text()) };
        cases.iter().fold(Guard::NEVER, |holds, (part, case)| holds | (*part & answer(case)))
    }

    fn truth(&self, value: &Value) -> Guard {
        self.test(value, |text| (text == "1").into())
    }

    /// `None` for an expression that is not understood.
    fn apply(&self, name: &Value, arguments: &[Value], opening: &Value) -> Option<Value> {
        let whole = || Value::join(arguments, ",");
        let is_condition = name.text().chars().all(|c| c == '0' || c == '1' || Hole::of(c).is_some());
        if is_condition {
            return Some(whole().under(self.truth(name)));
        }
        let among = |own: &Value, names: &[Value]| {
            self.test(own, |own| {
                names.iter().fold(Guard::NEVER, |any, name| any | self.test(name, |name| (name == own).into()))
            })
        };
        let both = |a: &Value, b: &Value, test: &dyn Fn(&str, &str) -> bool| {
            self.test(a, |a| self.test(b, |b| test(a, b).into()))
        };
        let compiler = |language: &str| self.model.variable(self.directory, &format!("CMAKE_{language}_COMPILER_ID"));
        let is_one_of = |own: Value, names: &[Value]| if names.is_empty() { own } else { among(&own, names).into() };
        Some(match (name.known()?, arguments) {
            ("CONFIG" | "CONFIGURATION", []) => self.configuration.clone(),
            ("CONFIG", names) => {
                let upper = |name: &Value| name.mapped(str::to_ascii_uppercase);
                among(&upper(self.configuration), &names.iter().map(upper).collect::<Vec<_>>()).into()
            }
            ("COMPILE_LANGUAGE", names) => is_one_of(self.language.into(), names),
            ("PLATFORM_ID", names) => is_one_of("Linux".into(), names),
            ("COMPILE_LANG_AND_ID", [language, names @ ..]) => {
                (Guard::from(language.text() == self.language) & among(&compiler(self.language), names)).into()
            }
            ("BOOL", [value]) => self.test(value, |text| (!is_false_constant(text)).into()).into(),
            ("NOT", [value]) => (!self.truth(value)).into(),
            ("AND", all) => all.iter().fold(Guard::ALWAYS, |holds, value| holds & self.truth(value)).into(),
            ("OR", all) => all.iter().fold(Guard::NEVER, |holds, value| holds | self.truth(value)).into(),
            ("IF", [condition, yes, no]) => Value::either(self.truth(condition), yes, no),
            ("STREQUAL" | "EQUAL", [a, b]) => both(a, b, &|a, b| a == b).into(),
            ("IN_LIST", [item, list]) => {
                both(item, list, &|item, list| list.split(';').any(|other| other == item)).into()
            }
            ("TARGET_EXISTS", [name]) => self.exists(name).into(),
            ("TARGET_NAME_IF_EXISTS", [name]) => name.under(self.exists(name)),
            ("TARGET_PROPERTY", [property]) => self.target_property(self.target?, property.known()?),
            ("TARGET_PROPERTY", [target, property]) => match self.model.target(target.text()) {
                Some(target) => self.target_property(target, property.known()?),
                None => self.unknown(
                    opening,
                    if property.text().contains("COMPILE_OPTIONS") { Hole::Wild } else { Hole::Harmless },
                ),
            },
            ("BUILD_INTERFACE" | "BUILD_LOCAL_INTERFACE" | "COMPILE_ONLY" | "TARGET_NAME", _) => whole(),
            ("HOST_LINK" | "DEVICE_LINK" | "REMOVE_DUPLICATES", _) => whole(),
            ("GENEX_EVAL", _) => self.evaluate(&whole()),
            ("TARGET_GENEX_EVAL", [_, rest @ ..]) => self.evaluate(&Value::join(rest, ",")),
            ("LINK_LIBRARY" | "LINK_GROUP", [_, libraries @ ..]) => Value::join(libraries, ";"),
            ("INSTALL_INTERFACE" | "LINK_ONLY" | "TARGET_OBJECTS", _) => Value::default(),
            ("JOIN", [list, glue @ ..]) => Value::join(&list.items(), Value::join(glue, ",").known()?),
            ("UPPER_CASE", _) => whole().mapped(str::to_ascii_uppercase),
            ("LOWER_CASE", _) => whole().mapped(str::to_ascii_lowercase),
            ("COMMA", []) => ",".into(),
            ("SEMICOLON", []) => ";".into(),
            ("ANGLE-R", []) => ">".into(),
            ("QUOTE", []) => "\"".into(),
            (name, names) if name.ends_with("_COMPILER_ID") => is_one_of(compiler(name.split('_').next()?), names),
            (name, [a, b]) if name.starts_with("VERSION_") => both(a, b, &|a, b| {
                let order = compare_versions(a, b);
                order.is_eq() && name.ends_with("EQUAL")
                    || order.is_lt() && name.contains("LESS")
                    || order.is_gt() && name.contains("GREATER")
            })
            .into(),
            _ => return None,
        })
    }

    fn exists(&self, name: &Value) -> Guard {
        self.test(name, |text| match self.model.target(text) {
            Some(target) => target.exists,
            None if text.contains("::") => Guard::unknown(name.origin().unwrap_or(self.at)),
            None => Guard::NEVER,
        })
    }

    fn target_property(&self, target: &Target, property: &str) -> Value {
        let passed_on = property.strip_prefix("INTERFACE_");
        match passed_on.unwrap_or(property) {
            gathered @ ("COMPILE_OPTIONS" | "COMPILE_DEFINITIONS") => {
                let links = if passed_on.is_some() { "INTERFACE_LINK_LIBRARIES" } else { "LINK_LIBRARIES" };
                self.with_libraries(self.property(target, property), &self.property(target, links), gathered)
            }
            _ => target.properties.get(property).cloned().unwrap_or_default(),
        }
    }
}

/// Whether a library from outside the project is named like one whose job is to hand out CUDA flags.
fn may_carry_flags(library: &str) -> bool {
    let name = library.to_lowercase();
    let sounds_like_flags =
        ["flag", "option", "debug", "setting", "config", "kokkos"].iter().any(|part| name.contains(part));
    name.contains("::")
        && sounds_like_flags
        && !["gflags", "boost::", "pkgconfig::"].iter().any(|other| name.starts_with(other))
}
