//! The variables that CMake or an installed package would set. They are unknown, and not empty.

use std::sync::LazyLock;

use regex::Regex;

use super::Evaluator;
use crate::{
    base::text::pattern,
    project::cmake::{
        language::{guard::Guard, value::Hole},
        model::Variable,
    },
};

/// Those of CMake's own that are the same on every Linux, without `CMAKE_`.
const CONSTANTS: [(&str, &str); 16] = [
    ("CFG_INTDIR", "."),
    ("CROSSCOMPILING", "FALSE"),
    ("DL_LIBS", "dl"),
    ("EXECUTABLE_FORMAT", "ELF"),
    ("FILES_DIRECTORY", "/CMakeFiles"),
    ("FIND_LIBRARY_PREFIXES", "lib"),
    ("FIND_LIBRARY_SUFFIXES", ".so;.a"),
    ("LIBRARY_PATH_FLAG", "-L"),
    ("LINK_LIBRARY_FLAG", "-l"),
    ("SHARED_LIBRARY_PREFIX", "lib"),
    ("SHARED_LIBRARY_SUFFIX", ".so"),
    ("SHARED_MODULE_PREFIX", "lib"),
    ("SHARED_MODULE_SUFFIX", ".so"),
    ("STATIC_LIBRARY_PREFIX", "lib"),
    ("STATIC_LIBRARY_SUFFIX", ".a"),
    ("USE_PTHREADS_INIT", "1"),
];

/// What CMake learns about the machine and its tools, without `CMAKE_`.
static OF_MACHINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u)^(
        ADDR2LINE | AR | BUILD_TOOL | C(PACK|TEST)_COMMAND | LINKER | MAKE_PROGRAM | NM | OBJCOPY | OBJDUMP | RANLIB
        | READELF | UNAME | (HOST_)?SYSTEM(_VERSION)? | SYSTEM_(INCLUDE|LIBRARY|PREFIX)_PATH | LIBRARY_ARCHITECTURE\w*
        | CURRENT_(FUNCTION_)?LIST_LINE | CURRENT_FUNCTION_LIST_FILE | PARENT_LIST_FILE | MATCH_COUNT | TWEAK_VERSION
        | FIND_PACKAGE_(NAME|REDIRECTS_DIR) | INSTALL_DEFAULT_COMPONENT_NAME | INSTALL_PREFIX_INITIALIZED_TO_DEFAULT
        | AUTO(GEN_ORIGIN_DEPENDS|MOC_COMPILER_PREDEFINES|MOC_MACRO_NAMES) | LINK_WHAT_YOU_USE_CHECK | LIST_FILE_NAME
        | SKIP_(INSTALL_)?RPATH | VERBOSE_MAKEFILE | THREAD_LIBS_INIT | INTERNAL_PLATFORM_ABI | PLATFORM_\w+
        | (INCLUDE|INCLUDE_SYSTEM|DEPFILE)_FLAGS?_\w+ | (SHARED_LIBRARY|SHARED_MODULE|EXECUTABLE|EXE)_\w+_FLAGS?(_SEP)?
        )$",
    )
});

/// What CMake learns about a language once it is enabled. The first group is the language.
static OF_LANGUAGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u)^([A-Za-z]+)\d*_(
        (HOST_)?COMPILER_(ID|VERSION) | COMPILER(_(ABI|AR|ARCHITECTURE_ID|ENV_VAR|FRONTEND_VARIANT|LIBRARY_ROOT
            |LINKER\w*|LOADED|PREDEFINES_COMMAND|RANLIB|TOOLKIT_\w+|WORKS))?
        | COMPILE_\w+ | (HOST_)?IMPLICIT_\w+ | (ARCHIVE|CREATE|DEVICE|SIMULATE|USING_LINKER|VERBOSE)_\w+
        | \w+_(COMPILE_OPTION|COMPUTED_DEFAULT) | STANDARD_(DEFAULT|LATEST) | (IGNORE|SOURCE_FILE)_EXTENSIONS
        | ARCHITECTURES_(ALL|ALL_MAJOR|NATIVE) | TOOLKIT_INCLUDE_DIRECTORIES | HOST_LINK_LAUNCHER | BYTE_ORDER
        | LINKER_(PREFERENCE|WRAPPER_FLAG)\w* | LINK_(EXECUTABLE|MODE|OPTIONS_\w+|WHAT_YOU_USE_FLAG) | PLATFORM_ID
        | LIBRARY_ARCHITECTURE | OUTPUT_EXTENSION | SIZEOF_DATA_PTR | (EXTENSIONS|RUNTIME_LIBRARY)_DEFAULT
        )$",
    )
});

/// The packages of CMake's own that look for no other.
const SELF_CONTAINED: [&str; 12] = [
    "CUDA",
    "CUDATOOLKIT",
    "DOXYGEN",
    "GIT",
    "MPI",
    "OPENGL",
    "OPENMP",
    "PKGCONFIG",
    "PYTHON",
    "PYTHON3",
    "THREADS",
    "ZLIB",
];

/// Projects name their own switches `CUDA_…` too, so only these are taken to come from the toolkit.
const OF_TOOLKIT: [&str; 6] = ["_VERSION", "_LIBRAR", "_INCLUDE_", "_TOOLKIT_", "_SDK_", "_HAS_"];

impl Evaluator<'_> {
    /// What may be in a variable that the project has not set.
    pub(super) fn supplied_variable(&mut self, name: &str) -> Option<Variable> {
        if let Some(known) = self.supplied.get(name) {
            return Some(known.clone());
        }
        let Some(variable) = self.of_cmake(name).or_else(|| self.of_package(name)).or_else(|| self.of_dependency(name))
        else {
            self.model.has_guessed |= self.has_unread_code && name.contains('_') && !name.starts_with("CMAKE_");
            return None;
        };
        self.supplied.insert(name.into(), variable.clone());
        Some(variable)
    }

    fn of_cmake(&mut self, name: &str) -> Option<Variable> {
        let name = name.strip_prefix("CMAKE_")?;
        let is_enabled = |found: regex::Captures| self.enabled_languages.contains(&found[1]);
        let value = match CONSTANTS.iter().find(|(constant, _)| *constant == name) {
            Some((_, value)) => (*value).into(),
            None if OF_MACHINE.is_match(name) || OF_LANGUAGE.captures(name).is_some_and(is_enabled) => {
                self.hole(Hole::Harmless)
            }
            None => return None,
        };
        Some(Variable { value, defined: Guard::ALWAYS })
    }

    /// A variable that is named after a package which the project has looked for.
    fn of_package(&mut self, name: &str) -> Option<Variable> {
        let upper = name.to_ascii_uppercase();
        let has = |parts: &[&str]| parts.iter().any(|part| upper.contains(part));
        let (prefix, at) = self.packages.iter().find(|(prefix, _)| upper.starts_with(prefix))?;
        let (is_toolkit, at) = (prefix.starts_with("CUDA"), *at);
        if prefix == "CUDA_" && !has(&OF_TOOLKIT) {
            return None;
        }
        let is_for_host = has(&["OPENMP_", "MPI_", "_C_FLAGS", "_CXX_", "CFLAGS", "LINK", "LDFLAGS"]);
        let holds_flags = ["FLAGS", "OPTIONS"].iter().any(|part| upper[prefix.len()..].contains(part));
        let kind = if holds_flags && !is_for_host { Hole::Wild } else { Hole::Harmless };
        let defined = if is_toolkit { Guard::ALWAYS } else { Guard::unknown(at) };
        Some(Variable { value: self.hole_from(kind, at).under(defined), defined })
    }

    /// `X_FOUND`, where the project never looks for `X` itself and one of its packages may.
    fn of_dependency(&mut self, name: &str) -> Option<Variable> {
        let package = name.strip_suffix("_FOUND")?.to_ascii_uppercase();
        let looks_further = |prefix: &str| !SELF_CONTAINED.contains(&prefix.trim_end_matches('_'));
        let &(_, at) =
            self.packages.iter().find(|(prefix, _)| looks_further(prefix) && !prefix.starts_with("CMAKE_"))?;
        let call = format!("FIND_PACKAGE({package}");
        let looks_for_it = |start| self.files.get(start).text.to_ascii_uppercase().replace(' ', "").contains(&call);
        if self.model.scripts.iter().copied().any(looks_for_it) {
            return None;
        }
        let defined = Guard::unknown(at);
        Some(Variable { value: self.hole_from(Hole::Harmless, at).under(defined), defined })
    }
}
