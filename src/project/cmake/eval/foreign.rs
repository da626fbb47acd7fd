//! Commands that are not followed: those that run programs or probe the machine, and those of packages.

use super::{Arguments, Evaluator};
use crate::project::cmake::language::value::{Hole, Value};

/// The beginnings of commands that neither change flags nor set a variable.
const INERT: [&str; 40] = [
    "add_dependencies",
    "add_feature_info",
    "add_subdirectory",
    "add_test",
    "ament_",
    "catch_",
    "catkin_",
    "cmake_pop_",
    "cmake_print_",
    "cmake_push_",
    "cmake_reset_",
    "configure_package_",
    "cpack_",
    "cuda_",
    "define_property",
    "doctest_",
    "doxygen_",
    "enable_testing",
    "end",
    "export",
    "externalproject_",
    "feature_summary",
    "fetchcontent_",
    "generate_export_header",
    "gtest_",
    "include_",
    "install",
    "link_directories",
    "mark_as_advanced",
    "pybind11_",
    "qt5_use",
    "rosidl_",
    "set_package_",
    "set_tests_",
    "source_group",
    "target_",
    "thrust_create_target",
    "variable_watch",
    "write_basic_",
    "write_file",
];
/// The beginnings of commands whose only effect is to set the variables that they name, to something other than flags.
const PROBES: [&str; 18] = [
    "bison_",
    "check_",
    "cmake_",
    "cuda_select_",
    "find_",
    "flex_",
    "get_",
    "pkg_",
    "processorcount",
    "protobuf_",
    "qt4_",
    "qt5_",
    "qt6_",
    "qt_",
    "select_library_",
    "site_name",
    "test_big_endian",
    "try_",
];
/// Commands of packages that make a target much as `add_library` does.
const MAKE_TARGETS: [&str; 8] = [
    "nanobind_add_module",
    "pybind11_add_module",
    "python3_add_library",
    "python_add_library",
    "qt6_add_executable",
    "qt_add_executable",
    "qt_add_library",
    "swig_add_library",
];

impl Evaluator<'_> {
    pub(super) fn has_command(&self, name: &str) -> Option<bool> {
        match name {
            _ if self.definitions.contains_key(name) => Some(true),
            _ if name.starts_with("cuda_") => Some(self.model.findcuda.is_some()),
            _ if ["add_", "cmake_", "target_"].iter().any(|start| name.starts_with(start)) => {
                let built_in = [
                    "_options",
                    "_definitions",
                    "_directories",
                    "_sources",
                    "_headers",
                    "_policy",
                    "_language",
                    "_path",
                    "_arguments",
                    "_features",
                ];
                Some(built_in.iter().any(|end| name.ends_with(end)))
            }
            _ => (!self.is_of_a_package(name)).then_some(false),
        }
    }

    pub(super) fn foreign_command(&mut self, name: &str, arguments: Arguments) {
        let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        match name {
            "execute_process" | "exec_program" => self.outputs_of_program(arguments),
            "find_package_handle_standard_args" => {
                let found = self.hole(Hole::Harmless);
                self.set(&format!("{}_FOUND", arguments.word(0)), &found);
                self.set(&format!("{}_FOUND", arguments.word(0).to_uppercase()), &found);
            }
            "find_program" if arguments.from(1).iter().any(|word| word.text() == "nvcc") => {
                self.cache_tool(arguments.word(0), "nvcc");
            }
            "find_program" | "find_library" | "find_path" | "find_file" => {
                let found = self.hole(Hole::Harmless);
                self.cache_default(arguments.word(0), &found);
            }
            "pkg_check_modules" | "pkg_search_module" | "fetchcontent_getproperties" | "fetchcontent_populate" => {
                self.packages.push((arguments.word(0).to_uppercase() + "_", self.event.at));
            }
            _ if MAKE_TARGETS.contains(&name) => self.add_target("MODULE_LIBRARY", arguments),
            _ if starts(&INERT) && !starts(&PROBES) || name.starts_with("cmake_p") => {}
            _ if starts(&PROBES) => self.unknown_outputs(arguments, Hole::Harmless),
            _ => self.unknown_command(arguments),
        }
    }

    fn outputs_of_program(&mut self, arguments: Arguments) {
        for pair in arguments.0.windows(2).filter(|pair| pair[0].text().ends_with("_VARIABLE")) {
            let is_status = pair[0].text().starts_with("RESULT");
            let output = self.hole(if is_status { Hole::Harmless } else { Hole::Wild });
            self.set(pair[1].text(), &output);
        }
    }

    /// A command that nothing in sight defines may do anything to the targets that it names, or else to the folder.
    fn unknown_command(&mut self, arguments: Arguments) {
        self.has_unread_code = true;
        let (sources, others): (Vec<_>, Vec<_>) =
            arguments.0.iter().cloned().partition(|word| word.text().ends_with(".cu"));
        let name = Arguments(&others).after("NAME").or(others.first()).cloned();
        if let Some(name) = name.filter(|name| !sources.is_empty() && self.model.target(name.text()).is_none()) {
            self.add_target("MODULE_LIBRARY", Arguments(&[vec![name], sources].concat()));
        }
        let targets: Vec<_> = others.iter().filter_map(|word| self.model.names.get(word.text()).copied()).collect();
        for &target in &targets {
            let anything = self.hole(Hole::Wild);
            self.append_to_target(target, "COMPILE_OPTIONS", &[anything], false);
        }
        if targets.is_empty() {
            self.run_unread_code();
        }
        self.unknown_outputs(arguments, Hole::Wild);
    }

    /// Any argument that could name a new variable may be one that the command sets.
    pub(super) fn unknown_outputs(&mut self, arguments: Arguments, kind: Hole) {
        const KEYWORDS: [&str; 12] =
            ["C", "CXX", "CUDA", "ON", "OFF", "TRUE", "FALSE", "PUBLIC", "PRIVATE", "INTERFACE", "Debug", "Release"];
        let is_name = |word: &&str| {
            word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
                && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-+".contains(c))
        };
        for name in arguments.0.iter().map(Value::text).filter(is_name).filter(|word| !KEYWORDS.contains(word)) {
            if self.model.target(name).is_none() && self.value(name).is_empty() {
                let output = self.hole(kind);
                self.set(name, &output);
            }
        }
    }
}
