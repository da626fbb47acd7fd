//! `ExternalProject_Add`, which configures another project with none of this one's settings.

use super::{Arguments, Evaluator, FILE};
use crate::{
    base::paths,
    project::{cmake::language::value::Value, query::CmakeCall},
};

impl Evaluator<'_> {
    /// Only sources that are on disk are followed. Nothing is downloaded.
    pub(super) fn external_project(&mut self, arguments: Arguments) {
        let Some(top) = arguments.after("SOURCE_DIR").and_then(|folder| self.path(folder)) else { return };
        let source = paths::real(top.join(arguments.after("SOURCE_SUBDIR").map_or("", Value::text)));
        if !source.join(FILE).is_file() || arguments.has("CONFIGURE_COMMAND") {
            return;
        }
        let configuration = &self.setup.configuration;
        let words =
            arguments.0.iter().flat_map(Value::items).map(|word| word.text().replace("$<CONFIG>", configuration));
        let words: Vec<_> = words.filter(|word| word.starts_with("-D")).collect();
        // A multi-config build hands its configuration on when it builds.
        let mut call = CmakeCall::new(source, if self.setup.is_multi_config() { configuration } else { "" });
        call.add_arguments(words.iter().map(String::as_str));
        self.model.external.push((self.event.at, call));
    }
}
