//! Custom commands that call nvcc or strip a target.

use std::path::Path;

use super::{Arguments, Evaluator};
use crate::{
    base::paths,
    project::cmake::{
        language::value::Value,
        model::{Route, Wrapped},
    },
};

const KEYWORDS: [&str; 17] = [
    "COMMAND",
    "MAIN_DEPENDENCY",
    "DEPENDS",
    "BYPRODUCTS",
    "IMPLICIT_DEPENDS",
    "WORKING_DIRECTORY",
    "COMMENT",
    "DEPFILE",
    "JOB_POOL",
    "VERBATIM",
    "APPEND",
    "USES_TERMINAL",
    "COMMAND_EXPAND_LISTS",
    "SOURCES",
    "OUTPUT",
    "POST_BUILD",
    "TARGET",
];

impl Evaluator<'_> {
    pub(super) fn custom_command(&mut self, arguments: Arguments) {
        for at in (0..arguments.0.len()).filter(|&at| arguments.word(at) == "COMMAND") {
            let [program, words @ ..] = arguments.until(at + 1, &KEYWORDS) else { continue };
            let name = paths::name(Path::new(program.text()));
            if let Some(target) = arguments.after("TARGET").filter(|_| name.ends_with("strip")) {
                self.model.strips.push((target.text().into(), self.event.at));
            }
            if name != "nvcc" {
                continue;
            }
            let mut words: Vec<_> = words.iter().filter(|word| word.text() != "ARGS").cloned().collect();
            let folder =
                arguments.after("WORKING_DIRECTORY").cloned().unwrap_or_else(|| self.value("CMAKE_CURRENT_BINARY_DIR"));
            let sources: Vec<_> = words.extract_if(.., |word| word.text().ends_with(".cu")).collect();
            for source in sources {
                self.model.wrapped.push(Wrapped {
                    route: Route::Custom,
                    source: paths::resolve(Path::new(folder.text()), source.text()),
                    target: None,
                    declared: self.event,
                    exists: self.guard & source.exists(),
                    is_object: true,
                    is_rdc: false,
                    flags: Value::join(&words, ";"),
                });
            }
        }
    }
}
