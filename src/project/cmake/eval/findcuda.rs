//! The FindCUDA module, whose commands compile through a script that has flags of its own.

use super::{Arguments, Evaluator, is_false_constant, properties::Owner};
use crate::{
    base::paths,
    project::cmake::{
        language::value::{Hole, Value},
        model::{Route, Wrapped},
        setup::{BUILD_TYPE, CONFIGURATIONS},
    },
};

const REMOVED: &str = "find_package(CUDA) fails with a policy version of 3.27 or later (CMP0146)";

impl Evaluator<'_> {
    pub(super) fn load_findcuda(&mut self, is_required: bool) {
        if is_required && self.policy_is_new("CMP0146", "3.27") && self.module("FindCUDA").is_none() {
            self.refuse(REMOVED.into());
        }
        self.model.findcuda.get_or_insert(self.event);
        self.packages.push(("CUDA_".into(), self.event.at));
        self.set_text("CUDA_FOUND", "TRUE");
        self.cache_tool("CUDA_NVCC_EXECUTABLE", "nvcc");
        self.cache_default("CUDA_PROPAGATE_HOST_FLAGS", &"ON".into());
        for suffix in CONFIGURATIONS.map(|name| format!("_{}", name.to_uppercase())).into_iter().chain([String::new()])
        {
            let initial = self.read(&format!("CUDA_NVCC_FLAGS{suffix}_INIT"));
            self.cache_default(&format!("CUDA_NVCC_FLAGS{suffix}"), &initial);
        }
    }

    /// Runs the command if it is one of FindCUDA's that compile.
    pub(super) fn findcuda_command(&mut self, name: &str, arguments: Arguments) -> bool {
        let (target, output, inputs) = match name {
            "cuda_add_library" | "cuda_add_executable" => (Some(arguments.word(0)), None, 1),
            "cuda_wrap_srcs" => (Some(arguments.word(0)), Some(arguments.word(2)), 3),
            "cuda_compile" | "cuda_compile_ptx" | "cuda_compile_fatbin" | "cuda_compile_cubin" => {
                (None, Some(arguments.word(0)), 1)
            }
            _ => return false,
        };
        let makes_objects = if inputs == 3 { arguments.word(1) == "OBJ" } else { !name.starts_with("cuda_compile_") };
        let sources: Vec<_> = arguments.until(inputs, &["OPTIONS"]).iter().flat_map(Value::items).collect();
        for source in &sources {
            let file = paths::resolve(self.source_folder(), source.text());
            let owner = Owner::Source(file.clone(), self.event.directory);
            let mut property = |name| self.property(&owner, name).unwrap_or_default();
            let [format, is_header] = ["CUDA_SOURCE_PROPERTY_FORMAT", "HEADER_FILE_ONLY"].map(&mut property);
            let has_format = !is_false_constant(format.text());
            if (source.text().ends_with(".cu") || has_format) && is_false_constant(is_header.text()) {
                let is_object = if has_format { format.text().contains("OBJ") } else { makes_objects };
                let flags = self.findcuda_flags(arguments.section("OPTIONS", &[]), is_object);
                let separable = self.value("CUDA_SEPARABLE_COMPILATION");
                let is_rdc = is_object && self.is_true(&separable).is_possible();
                let (target, declared, exists) = (target.map(String::from), self.event, self.guard & source.exists());
                self.model.wrapped.push(Wrapped {
                    route: Route::Findcuda,
                    source: file,
                    target,
                    declared,
                    exists,
                    is_object,
                    is_rdc,
                    flags,
                });
            }
        }
        let call = [&[arguments.value(0)], &sources[..]].concat();
        match output {
            Some(output) => {
                let objects = self.hole(Hole::Harmless);
                self.set(output, &objects);
            }
            None if name == "cuda_add_library" => self.add_library(Arguments(&call)),
            None => self.add_target("EXECUTABLE", Arguments(&call)),
        }
        true
    }

    /// The flags as the script gets them. It reads them in again as CMake code, so spaces part them too.
    fn findcuda_flags(&mut self, options: &[Value], makes_objects: bool) -> Value {
        let build_type = if self.setup.is_multi_config() {
            self.setup.configuration.as_str().into()
        } else {
            self.value(BUILD_TYPE)
        };
        let sections = CONFIGURATIONS.map(str::to_uppercase);
        let (options, sections) = (Arguments(options), sections.each_ref().map(String::as_str));
        let mut flags = self.read("CUDA_NVCC_FLAGS").extended(options.until(0, &sections));
        let propagates = self.value("CUDA_PROPAGATE_HOST_FLAGS");
        let propagates = self.is_true(&propagates);
        // Only objects get a configuration's flags. With no build type the script takes Debug's.
        for (guard, name) in build_type.cases(self.guard).into_iter().flatten().filter(|_| makes_objects) {
            let name = if name.is_empty() { "DEBUG".into() } else { name.text().to_uppercase() };
            let own = self.read(&format!("CUDA_NVCC_FLAGS_{name}")).extended(options.section(&name, &sections));
            let host =
                Value::join([&self.value("CMAKE_CXX_FLAGS"), &self.value(&format!("CMAKE_CXX_FLAGS_{name}"))], " ");
            let host = host
                .words()
                .into_iter()
                .map(|word| Value::join([&Value::from("-Xcompiler").under(word.exists()), &word], "="));
            let more = host.map(|word| word.under(propagates)).chain([own]).map(|more| more.under(guard));
            flags = flags.extended(&more.filter(|more| !more.is_empty()).collect::<Vec<_>>());
        }
        Value::join(&flags.items().iter().flat_map(Value::words).collect::<Vec<_>>(), ";")
    }
}
