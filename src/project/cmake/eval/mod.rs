//! Runs a project's CMake files without CMake, and without running anything of the project's.
//!
//! Both sides of a condition that cannot be evaluated are run, each under its [`Guard`], and what
//! they assign carries that guard. So an unknown spoils only the answers that really hang on it.

mod arguments;
mod assign;
mod condition;
mod custom;
mod disk;
mod expand;
mod external;
mod findcuda;
mod flow;
mod foreign;
mod helpers;
mod languages;
mod limits;
mod lists;
mod modules;
mod packages;
mod pattern;
mod properties;
mod scope;
mod strings;
mod supplied;
mod targets;
pub mod trace;

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::{Result, ensure};

pub use self::condition::{compare_versions, is_false_constant};
use self::{arguments::Arguments, flow::Definition, scope::Scope};
use super::{
    FILE,
    language::{
        files::{Files, Origin},
        guard::Guard,
        syntax::{Command, Statement},
        value::{Hole, MAX_CASES, Value},
    },
    model::{Directory, Event, Holder, Model, Properties, Refusal, Variable, debug_flags},
    setup::Setup,
};
use crate::base::{files::WildcardMeter, paths};

/// How deeply calls, files and blocks may nest.
const MAX_DEPTH: usize = 200;

/// Evaluates the project that `setup` names.
pub fn evaluate(setup: &Setup, files: &Files) -> Result<Model> {
    let top = files.script(&setup.source.join(FILE))?;
    let mut evaluator = Evaluator::new(setup, files, top.start);
    let entered = evaluator.enter_directory(&setup.source, &setup.binary);
    evaluator.describe_platform();
    evaluator.run_file(&top.path)?;
    evaluator.within_limits(Evaluator::run_deferred)?;
    evaluator.leave_directory(entered);
    Ok(evaluator.model)
}

struct Evaluator<'a> {
    setup: &'a Setup,
    files: &'a Files,
    model: Model,
    /// When the command at hand runs.
    guard: Guard,
    event: Event,
    scopes: Vec<Scope>,
    /// The arguments of the macro whose body is running.
    macro_arguments: Rc<HashMap<String, Value>>,
    /// When the innermost loop was left by `break` and by `continue`.
    loop_exits: (Guard, Guard),
    definitions: HashMap<String, Vec<Rc<Definition>>>,
    /// The functions and macros that are running, outermost first.
    calls: Vec<String>,
    environment: HashMap<String, Value>,
    global_properties: Properties,
    /// The beginnings, in capitals, of the variables that packages may have set, each with its `find_package`.
    packages: Vec<(String, Origin)>,
    /// The variables of CMake and of packages that have been looked at.
    supplied: HashMap<String, Variable>,
    enabled_languages: HashSet<String>,
    /// Whether code that is not the project's, or that cannot be read, has run.
    has_unread_code: bool,
    /// When each file that runs only once has run, by the folder that this holds for.
    included: HashMap<(PathBuf, usize), Guard>,
    /// What the project writes into files of its own.
    written: HashMap<PathBuf, Value>,
    /// The calls to make when each folder ends.
    deferred: Vec<(usize, Guard, Origin, Vec<Value>)>,
    /// The unknown for each question that could not be answered, so that it has one answer throughout.
    questions: HashMap<String, Guard>,
    patterns: pattern::Patterns,
    /// Whether the commands come from a trace, which has those of every file that ran.
    is_replaying: bool,
    /// How often a question could not be answered.
    asked: usize,
    /// How many commands passed a limit.
    skipped: usize,
    /// The work by which the running [helper](helpers) must end, and `asked` when it began.
    helper_deadline: Option<(usize, usize)>,
    holes: usize,
    depth: usize,
    expanded: usize,
    effort_before: usize,
    wildcards: WildcardMeter,
}

impl<'a> Evaluator<'a> {
    fn new(setup: &'a Setup, files: &'a Files, start: Origin) -> Self {
        let mut evaluator = Self {
            setup,
            files,
            model: Model::default(),
            guard: Guard::ALWAYS,
            event: Event { at: start, ..Event::default() },
            scopes: Vec::new(),
            macro_arguments: Rc::default(),
            loop_exits: (Guard::NEVER, Guard::NEVER),
            definitions: HashMap::new(),
            calls: Vec::new(),
            environment: setup.environment.iter().map(|(name, value)| (name.clone(), value.as_str().into())).collect(),
            global_properties: Properties::new(),
            packages: Vec::new(),
            supplied: HashMap::new(),
            enabled_languages: HashSet::new(),
            has_unread_code: false,
            included: HashMap::new(),
            written: HashMap::new(),
            deferred: Vec::new(),
            questions: HashMap::new(),
            patterns: pattern::Patterns::default(),
            is_replaying: false,
            asked: 0,
            skipped: 0,
            helper_deadline: None,
            holes: 0,
            depth: 0,
            expanded: 0,
            effort_before: Guard::effort(),
            wildcards: WildcardMeter::default(),
        };
        for (name, value) in &setup.cache {
            evaluator.store_in_cache(name, value, Guard::ALWAYS);
            if let Some(at) = value.origin().filter(|_| name.contains("FLAGS")) {
                evaluator.event.at = at;
                evaluator.follow(|| Holder::Variable { name: name.clone(), scope: Some(0) }, &Value::default(), value);
            }
        }
        evaluator.event.at = start;
        evaluator
    }

    fn run_directory(&mut self, source: &Path, binary: &Path) -> Result<()> {
        let entered = self.enter_directory(source, binary);
        self.run_file(&source.join(FILE))?;
        self.within_limits(Self::run_deferred)?;
        self.leave_directory(entered);
        Ok(())
    }

    /// Starts a source folder with a copy of its parent's state, and gives the command that entered it.
    fn enter_directory(&mut self, source: &Path, binary: &Path) -> Event {
        const INHERITED: [&str; 5] =
            ["COMPILE_OPTIONS", "COMPILE_DEFINITIONS", "DEFINITIONS", "LINK_OPTIONS", "LINK_LIBRARIES"];
        let (entered, index) = (self.event, self.model.directories.len());
        let mut directory = Directory { source: source.into(), ..Directory::default() };
        if let Some(parent) = self.model.directories.get(entered.directory) {
            directory.entered = Some(entered);
            directory.properties = parent.properties.clone();
            directory.properties.retain(|name, _| INHERITED.contains(&name.as_str()));
        }
        self.model.directories.push(directory);
        self.scopes.push(Scope::of_directory(index, self.visible_variables(), self.guard));
        self.event.directory = index;
        self.set_path("CMAKE_CURRENT_SOURCE_DIR", source);
        self.set_path("CMAKE_CURRENT_BINARY_DIR", binary);
        entered
    }

    fn leave_directory(&mut self, entered: Event) {
        self.model.directories[self.event.directory].variables = self.visible_variables();
        self.scopes.pop();
        self.event = entered;
    }

    fn run_file(&mut self, path: &Path) -> Result<()> {
        if self.is_replaying {
            return Ok(());
        }
        let file = self.files.script(path)?;
        self.model.scripts.push(file.start);
        let outer = ["CMAKE_CURRENT_LIST_FILE", "CMAKE_CURRENT_LIST_DIR"].map(|name| (name, self.value(name)));
        self.set_path(outer[0].0, path);
        self.set_path(outer[1].0, path.parent().unwrap_or(path));
        let (guard, event, arguments) = (self.guard, self.event, std::mem::take(&mut self.macro_arguments));
        self.run_within_limits(&file.syntax.statements)?;
        (self.guard, self.event, self.macro_arguments) = (guard, event, arguments);
        outer.iter().for_each(|(name, value)| self.set(name, value));
        Ok(())
    }

    fn run(&mut self, statements: &[Statement]) -> Result<()> {
        self.depth += 1;
        ensure!(self.depth <= MAX_DEPTH, self.past_limit(&format!("calls and blocks nest more than {MAX_DEPTH} deep")));
        for statement in statements {
            if !self.guard.is_possible() {
                break;
            }
            let clause = &statement.clauses[0];
            self.step(clause.head.start)?;
            match clause.head.name.as_str() {
                "if" => self.run_if(&statement.clauses)?,
                "foreach" => self.run_foreach(clause)?,
                "while" => self.run_while(clause)?,
                "block" => self.run_block(clause)?,
                "function" | "macro" => self.define(clause)?,
                _ => self.run_command(&clause.head)?,
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn run_command(&mut self, command: &Command) -> Result<()> {
        let arguments = self.expand_all(&command.arguments)?;
        let name = command.name.as_str();
        // These take their later arguments as a list, whose items may each hang on something else.
        let positional = match name {
            "message" => 0,
            "set" | "add_library" | "add_executable" | "cuda_add_library" | "cuda_add_executable" => 1,
            "list" => 2,
            "string" if arguments.first().is_some_and(|mode| mode.text().ends_with("PEND")) => 2,
            _ if name.starts_with("target_") => 1,
            _ => self.named_parameters(name).unwrap_or(usize::MAX),
        };
        self.for_each_case(&arguments, positional, |evaluator, arguments| evaluator.call(name, arguments))
    }

    /// Runs `body` once for each way that the first `positional` arguments can turn out.
    fn for_each_case(
        &mut self,
        arguments: &[Value],
        positional: usize,
        mut body: impl FnMut(&mut Self, &[Value]) -> Result<()>,
    ) -> Result<()> {
        let guards = arguments.iter().take(positional).flat_map(Value::guards);
        let Some(parts) = self.guard.split(guards, MAX_CASES).filter(|parts| parts.len() > 1) else {
            return body(self, arguments);
        };
        let (event, mut after) = (self.event, Guard::NEVER);
        for part in parts {
            let is_absent = |argument: &&Value| !argument.is_empty() && !(argument.exists() & part).is_possible();
            let present = arguments.iter().filter(|argument| !is_absent(argument));
            (self.guard, self.event) = (part, event);
            body(self, &present.map(|argument| argument.given(part)).collect::<Vec<_>>())?;
            after = after | self.guard;
        }
        self.guard = after;
        Ok(())
    }

    fn call(&mut self, name: &str, arguments: &[Value]) -> Result<()> {
        match self.definitions.get(name) {
            Some(definitions) => self.call_defined(name, &definitions.clone(), arguments),
            None => self.call_built_in(name, arguments),
        }
    }

    fn call_built_in(&mut self, name: &str, arguments: &[Value]) -> Result<()> {
        let arguments = Arguments(arguments);
        match name {
            "return" | "break" | "continue" => self.leave(name, arguments),
            "message" => self.message(arguments),
            "set" => self.set_command(arguments),
            "unset" => self.unset_command(arguments),
            "option" => self.option(arguments),
            "cmake_dependent_option" => self.dependent_option(arguments)?,
            "cmake_parse_arguments" => self.parse_arguments(arguments),
            "separate_arguments" => self.separate_arguments(arguments),
            "list" => self.list(arguments)?,
            "string" => self.string(arguments)?,
            "math" => self.math(arguments),
            "file" => self.file(arguments),
            "configure_file" => self.configure_file(arguments)?,
            "aux_source_directory" => self.aux_source_directory(arguments),
            "get_filename_component" => self.filename_component(arguments),
            "cmake_path" => self.cmake_path(arguments),
            "cmake_language" => self.cmake_language(arguments)?,
            "cmake_minimum_required" | "cmake_policy" => self.policies(arguments),
            "project" => self.project(arguments)?,
            "enable_language" | "check_language" => self.languages(name, arguments)?,
            "include" => self.include(arguments)?,
            "include_guard" => self.include_guard(arguments),
            "add_subdirectory" => self.add_subdirectory(arguments)?,
            "find_package" | "find_dependency" => self.find_package(arguments)?,
            "fetchcontent_declare" => self.declare_content(arguments),
            "fetchcontent_makeavailable" => self.make_content_available(arguments)?,
            "externalproject_add" => self.external_project(arguments),
            "add_custom_command" | "add_custom_target" => self.custom_command(arguments),
            "set_property" => self.set_property(arguments),
            "get_property" => self.get_property(arguments),
            _ if self.target_command(name, arguments)
                || self.property_command(name, arguments)
                || self.findcuda_command(name, arguments) => {}
            // A command that the project has overridden stays within reach behind an underscore.
            _ => {
                match name.strip_prefix('_').and_then(|name| Some((name, self.definitions.get(name)?.split_last()?))) {
                    Some((name, (_, []))) => self.call_built_in(name, arguments.0)?,
                    Some((name, (_, earlier))) => self.call_defined(name, &Vec::from(earlier), arguments.0)?,
                    None => self.foreign_command(name, arguments),
                }
            }
        }
        Ok(())
    }

    fn message(&mut self, arguments: Arguments) {
        if matches!(arguments.word(0), "FATAL_ERROR" | "SEND_ERROR") {
            let text: String = arguments.from(1).iter().map(Value::text).collect();
            self.refuse(text);
        }
    }

    /// Notes that CMake stops here with an error.
    fn refuse(&mut self, message: String) {
        let at = self.event.at;
        self.model.refusals.push(Refusal { at, when: self.guard, message, is_proved: !self.model.has_guessed });
    }

    fn hole(&mut self, kind: Hole) -> Value {
        self.hole_from(kind, self.event.at)
    }

    fn hole_from(&mut self, kind: Hole, origin: Origin) -> Value {
        self.holes += 1;
        Value::hole(kind, self.holes, origin)
    }

    /// The result of something that cannot be worked out from `inputs`. It may hold `-G` if they may.
    fn unknown_from(&mut self, inputs: &[Value]) -> Value {
        let has_flag = |input: &Value| debug_flags(input.text()).next().is_some() || input.text().contains("lineinfo");
        match inputs.iter().find_map(|input| input.hole_origin(Hole::Wild)) {
            Some(origin) => self.hole_from(Hole::Wild, origin),
            None => self.hole(if inputs.iter().any(has_flag) { Hole::Wild } else { Hole::Harmless }),
        }
    }

    /// The answer to a question that cannot be evaluated.
    fn ask(&mut self, question: String) -> Guard {
        self.asked += 1;
        *self.questions.entry(question).or_insert_with(|| Guard::unknown(self.event.at))
    }

    fn source_folder(&self) -> &Path {
        &self.model.directories[self.event.directory].source
    }

    /// The file that a path in a command means, if the path is known.
    fn path(&self, written: &Value) -> Option<PathBuf> {
        Some(paths::resolve(self.source_folder(), written.known()?))
    }
}
