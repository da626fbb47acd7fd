//! Changing a command so that it gives debug info, and nothing else about its result changes.

use std::{env, path::Path};

use super::{
    Argument, Code, CompilerCommand, Dialect,
    effect::{host_level, is_optimization, stage_level},
    quoting,
};
use crate::base::{arch::Arch, level::DebugLevel};

/// Options under which a compiler, or a debugger, reads back a file that lies beside the user's output.
const SIDE_OUTPUTS: [&str; 11] =
    ["-MD", "-MMD", "-MP", "-MF", "-MT", "-MQ", "-keep", "-keep-dir", "-objtemp", "-odir", "-gsplit-dwarf"];
/// nvcc options that `-G` is refused beside, ignores, or is undone by.
const AGAINST_FULL_DEBUG: [&str; 7] = ["-G", "-lineinfo", "-dopt", "-dlto", "-gen-opt-lto", "-split-compile", "-Ofc"];

/// The one architecture that a command is left with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Narrowing {
    /// What the source is compiled as. It stays what the GPU would have run, so `__CUDA_ARCH__` does too.
    pub source: Arch,
    pub code: Code,
}

impl CompilerCommand {
    pub fn push(&mut self, words: &[&str]) {
        self.arguments.extend(Self::of_flags(self.dialect, words).arguments);
    }

    /// Puts options before all others.
    pub fn insert(&mut self, words: &[&str]) {
        self.arguments.splice(0..0, Self::of_flags(self.dialect, words).arguments);
    }

    /// Adds flags of nvcc's in place of those that say otherwise. Another compiler gets only their macros.
    pub fn override_with(&mut self, flags: &[String]) {
        let mut added = Self::of_flags(Dialect::Nvcc, flags).arguments;
        added.retain(|flag| self.dialect == Dialect::Nvcc || flag.name == "-D");
        let is_architecture = |flag: &Argument| Self::ARCHITECTURE_OPTIONS.contains(&&*flag.name);
        let macro_of = |flag: &Argument| flag.value.split('=').next().filter(|_| flag.name == "-D").map(String::from);
        let rivals = |old: &Argument, new: &Argument| {
            is_architecture(old) && is_architecture(new) || macro_of(new).is_some() && macro_of(new) == macro_of(old)
        };
        self.arguments.retain(|old| !added.iter().any(|new| rivals(old, new)));
        self.arguments.extend(added);
    }

    pub fn remove(&mut self, names: &[&str]) {
        self.arguments.retain(|argument| !names.contains(&argument.name.as_str()));
    }

    /// Writes out the flags that nvcc would take from the environment, where nothing could remove them.
    /// Whoever runs the command must then unset [`Self::FLAG_VARIABLES`].
    pub fn absorb_environment(&mut self) {
        let words = |name| {
            env::var(name).ok().filter(|_| self.dialect == Dialect::Nvcc).and_then(|flags| quoting::variable(&flags))
        };
        let [before, after] =
            Self::FLAG_VARIABLES.map(|name| Self::of_flags(self.dialect, &words(name).unwrap_or_default()).arguments);
        self.arguments = [before, std::mem::take(&mut self.arguments), after].concat();
    }

    pub const FLAG_VARIABLES: [&str; 2] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];

    /// Makes the command write `output`, and nothing else that is needed afterwards.
    pub fn write_only(&mut self, output: &Path) {
        self.drop_outputs();
        self.push(&["-o", &output.to_string_lossy()]);
    }

    fn drop_outputs(&mut self) {
        let writes = |option: &str| SIDE_OUTPUTS.contains(&option) || option.starts_with("-save-temps");
        self.drop_items(&["-Xcompiler"], writes, |option| ["-MF", "-MT", "-MQ"].contains(&option));
        self.arguments.retain(|argument| argument.name != "-o" && !writes(&argument.name));
    }

    /// The options with which it compiles one of its sources, less those that say where to stop and what to write.
    pub fn of_only(&self, source: &str) -> Self {
        const PHASES: [&str; 8] = ["-c", "-dc", "-dw", "-link", "-lib", "-run", "--run", "-t"];
        let mut command = self.clone();
        command.arguments.retain(|argument| !argument.name.is_empty() || argument.value == source);
        command.drop_outputs();
        command.remove(&PHASES);
        if self.has("-dc") {
            command.push(&["-rdc=true"]);
        }
        command
    }

    /// The same nvcc, with no argument but its choice of host compiler.
    pub fn with_host_compiler_only(&self) -> Self {
        let mut command = self.clone();
        command.arguments.retain(|argument| ["-ccbin", "-allow-unsupported-compiler"].contains(&&*argument.name));
        command
    }

    /// Asks for debug info: for device code at `level`, and with `unoptimised_host` for host code that can be stepped.
    pub fn make_debuggable(&mut self, level: DebugLevel, unoptimised_host: bool) {
        let options = self.host_options();
        let prefix_maps = options.iter().filter_map(|option| option.strip_prefix("-ffile-prefix-map="));
        // These change results, so they outlive the options that implied them.
        let mut kept: Vec<_> = prefix_maps.map(|map| format!("-fmacro-prefix-map={map}")).collect();
        // clang has one level of optimisation for both sides.
        let lowers_host = unoptimised_host || self.dialect == Dialect::Gnu || !self.compiles_cuda();
        let in_the_way = |option: &str| {
            // Warnings stop being errors because other flags bring other warnings.
            let starts = |starts: &[&str]| starts.iter().any(|start| option.starts_with(start));
            host_level(option).is_some()
                || starts(&["-Werror", "-fdebug-prefix-map", "-ffile-prefix-map"])
                || lowers_host && (is_optimization(option) || starts(&["-flto", "-D_FORTIFY_SOURCE"]))
        };
        self.arguments.retain(|argument| {
            !in_the_way(&format!("{}{}", argument.name, argument.value)) || argument.name.is_empty()
        });
        self.drop_items(&["-Xcompiler", "-Xarch_host"], in_the_way, |_| false);
        self.keep_symbols();
        self.push(&["-g"]);
        if lowers_host {
            self.push(&["-O0"]);
            let is_fast_math =
                options.iter().rfind(|option| is_optimization(option)).is_some_and(|last| last == "-Ofast");
            kept.extend(is_fast_math.then(|| "-ffast-math".into()));
            // clang refuses a precompiled header of another level, in which only libc's inline functions differ.
            if self.words().iter().any(|word| word == "-include-pch") {
                self.push(&["-Xclang", "-fno-validate-pch"]);
            }
        }
        kept.iter().for_each(|option| self.push_for_host(option));
        if self.compiles_cuda() {
            self.debug_device_code(level);
        }
    }

    fn push_for_host(&mut self, option: &str) {
        match self.dialect {
            // `-Xcompiler` splits at commas and spaces. An option with one was forwarded by nvcc, and can be again.
            Dialect::Nvcc if !option.contains([',', ' ']) => self.push(&["-Xcompiler", option]),
            _ => self.push(&[option]),
        }
    }

    pub(super) fn debug_device_code(&mut self, level: DebugLevel) {
        let is_fatal_warning = |item: &str| ["-Werror", "--warning-as-error"].contains(&item);
        self.drop_items(
            &["-Xptxas"],
            |item| is_fatal_warning(item) || item.ends_with("-suppress-debug-info"),
            |_| false,
        );
        // With debug info this copies source lines into the PTX, where ptxas refuses all but ASCII.
        self.remove(&["-src-in-ptx", "--source-in-ptx"]);
        if level == DebugLevel::Full {
            let optimizes = |item: &str| {
                const STARTS: [&str; 6] = [
                    "-Ofc",
                    "--Ofast-compile",
                    "-split-compile",
                    "--split-compile",
                    "-lineinfo",
                    "--generate-line-info",
                ];
                stage_level(item).is_some() || STARTS.iter().any(|start| item.starts_with(start))
            };
            let takes_next = |item: &str| {
                stage_level(item) == Some("")
                    || ["-Ofc", "--Ofast-compile", "-split-compile", "--split-compile"].contains(&item)
            };
            self.drop_items(&["-Xptxas", "-Xcicc", "-Xarch_device"], optimizes, takes_next);
        }
        match (self.dialect, level) {
            (Dialect::Nvcc, DebugLevel::Full) => {
                self.remove(&AGAINST_FULL_DEBUG);
                let targets = self
                    .arguments
                    .iter_mut()
                    .filter(|argument| ["-gencode", "-code", "-arch"].contains(&&*argument.name));
                targets.for_each(|argument| argument.set_value(argument.value.replace("lto_", "sm_")));
                self.push(&["-G"]);
            }
            (Dialect::Nvcc, _) => {
                self.remove(&["-G", "-dopt", "-lineinfo"]);
                self.push(&["-lineinfo"]);
            }
            (Dialect::Gnu, DebugLevel::Full) => self.push(&["--cuda-noopt-device-debug"]),
            (Dialect::Gnu, _) => {
                self.remove(&["--cuda-noopt-device-debug", "-O"]);
                self.push(&["-O2", "-Xarch_host", "-O0"]);
            }
        }
    }

    /// The linker's options that remove debug info.
    pub const STRIP_OPTIONS: [&str; 4] = ["-s", "-S", "--strip-all", "--strip-debug"];

    /// Stops a link from stripping.
    pub fn keep_symbols(&mut self) {
        self.remove(&["-s"]);
        self.drop_items(&["-Xcompiler", "-Xlinker", "-Wl"], |option| Self::STRIP_OPTIONS.contains(&option), |_| false);
    }

    pub fn enable_asserts(&mut self) {
        let is_ndebug = |definition: &str| definition.split('=').next() == Some("NDEBUG");
        self.drop_items(&["-Xcompiler"], |option| option.strip_prefix("-D").is_some_and(is_ndebug), |_| false);
        self.arguments.retain_mut(|argument| {
            if argument.name == "-D" && argument.value.split(',').any(is_ndebug) {
                argument
                    .set_value(argument.value.split(',').filter(|item| !is_ndebug(item)).collect::<Vec<_>>().join(","));
                return !argument.value.is_empty();
            }
            true
        });
    }

    /// Holds each thread to at most this many registers.
    pub fn cap_registers(&mut self, most: u32) {
        let most = self.value("-maxrregcount").and_then(|own| own.parse().ok()).map_or(most, |own: u32| own.min(most));
        self.remove(&["-maxrregcount"]);
        let option = format!("-maxrregcount={most}");
        match self.dialect {
            Dialect::Nvcc => self.push(&[&option]),
            Dialect::Gnu => self.push(&["-Xcuda-ptxas", &option]),
        }
    }

    /// The one architecture to build for `gpu`. `built` is what the GPU would load from the
    /// command's last output, which settles it when the command leaves the choice to the toolkit.
    pub fn narrowing(&self, gpu: Arch, built: Option<Arch>) -> Narrowing {
        let fitting = self.targets().into_iter().flatten().filter(|target| target.runs_on(gpu));
        let best = fitting.max_by_key(|target| match target.code {
            Code::Lto(arch) => (true, arch, true),
            Code::Machine(arch) => (true, arch, false),
            Code::Ptx(arch) => (false, arch, false),
        });
        let for_gpu = |source: Arch| Code::Machine(if source.code_runs_on(gpu) { source } else { gpu });
        match best {
            Some(target) if !matches!(target.code, Code::Ptx(_)) => {
                Narrowing { source: target.source, code: target.code }
            }
            _ => {
                let source = best.map(|target| target.source).or(built).unwrap_or(gpu);
                Narrowing { source, code: for_gpu(source) }
            }
        }
    }

    pub fn narrow(&mut self, narrowing: Narrowing) {
        self.remove(&Self::ARCHITECTURE_OPTIONS);
        self.add_target(narrowing);
    }

    pub fn add_target(&mut self, Narrowing { source, code }: Narrowing) {
        match (self.dialect, code) {
            (Dialect::Gnu, _) => self.push(&[&format!("--offload-arch={}", code.arch())]),
            // nvcc refuses `-dlto` beside `-gencode` in a compile.
            _ if self.has("-dlto") => self.push(&[&format!("-arch={}", code.arch())]),
            _ if self.has("-ptx") || self.has("-optix-ir") => self.push(&[&format!("-arch={source}")]),
            _ => self.push(&[&code.option(source)]),
        }
    }

    /// The value of `__CUDA_ARCH_LIST__`, if narrowing would change it.
    pub fn architecture_list(&self) -> Option<String> {
        let numbers: std::collections::BTreeSet<_> =
            self.targets()?.iter().map(|target| target.source.number * 10).collect();
        (self.dialect == Dialect::Nvcc && numbers.len() > 1)
            .then(|| numbers.iter().map(u32::to_string).collect::<Vec<_>>().join(","))
    }

    /// Replaces input files, those inside linker lists included.
    pub fn replace_inputs(&mut self, replacement: impl Fn(&str) -> Option<String>) {
        // A soname can be spelt just like a file, and must stay as it is.
        let mut is_soname = false;
        let mut replacement = |item: &str| {
            let is_file = !std::mem::replace(&mut is_soname, ["-soname", "--soname", "-h"].contains(&item));
            is_file.then(|| replacement(item)).flatten()
        };
        for argument in &mut self.arguments {
            if ["", "-Xlinker", "-Xnvlink", "-Wl"].contains(&&*argument.name) {
                let items =
                    if argument.name.is_empty() { vec![&*argument.value] } else { argument.value.split(',').collect() };
                let replaced = items
                    .iter()
                    .map(|item| replacement(item).unwrap_or_else(|| (*item).into()))
                    .collect::<Vec<_>>()
                    .join(",");
                if replaced != argument.value {
                    argument.set_value(replaced);
                }
            }
        }
    }

    /// Removes items from the lists that options pass on, and with those that `takes_next`, their values.
    fn drop_items(&mut self, lists: &[&str], unwanted: impl Fn(&str) -> bool, takes_next: impl Fn(&str) -> bool) {
        let mut drop_next = false;
        self.arguments.retain_mut(|argument| {
            if !lists.contains(&&*argument.name) {
                return true;
            }
            let mut changed = false;
            // Split in two steps and joined alike, so that an item's own spaces and quotes stay.
            let mut keep = |item: &&str| {
                let bare = item.trim_matches(['"', '\'']);
                let is_dropped = !bare.is_empty() && (std::mem::take(&mut drop_next) || unwanted(bare));
                drop_next |= is_dropped && takes_next(bare);
                changed |= is_dropped;
                !is_dropped
            };
            let parts = quoting::split_unquoted(&argument.value, ',')
                .map(|part| quoting::split_unquoted(part, ' ').filter(&mut keep).collect::<Vec<_>>().join(" "));
            let value = parts.filter(|part| !part.trim().is_empty()).collect::<Vec<_>>().join(",");
            if changed {
                argument.set_value(value);
            }
            !argument.value.is_empty()
        });
    }
}

impl Argument {
    fn set_value(&mut self, value: String) {
        let last = self.words.len() - 1;
        let spelling = self.words[last].strip_suffix(&self.value).unwrap_or_default();
        self.words[last] = format!("{spelling}{value}");
        self.value = value;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::text;

    fn after(line: &str, change: impl Fn(&mut CompilerCommand)) -> String {
        let mut command = CompilerCommand::of_line(line);
        change(&mut command);
        text::command_line(command.words())
    }

    #[test]
    fn what_fights_debugging_goes_and_what_changes_results_stays() {
        let full = |line| after(line, |command| command.make_debuggable(DebugLevel::Full, true));
        assert_eq!(
            full(
                "nvcc -O3 -lineinfo -Werror all-warnings -dopt on --use_fast_math -DNDEBUG -Xptxas -v,-O3 -Xcicc -O3 a.cu"
            ),
            "nvcc --use_fast_math -DNDEBUG -Xptxas -v a.cu -g -O0 -G"
        );
        assert_eq!(
            full(
                r#"nvcc -Xcompiler ',"-Ofast","-fPIC"' -Xptxas --opt-level -Xptxas 3 -gencode=arch=compute_90,code=lto_90 a.cu"#
            ),
            r#"nvcc -Xcompiler '"-fPIC"' -gencode=arch=compute_90,code=sm_90 a.cu -g -O0 -Xcompiler -ffast-math -G"#
        );
        assert_eq!(
            full(r#"nvcc -Xcompiler '"-Wp,-D_FORTIFY_SOURCE=2","-O2"' a.cu"#),
            r#"nvcc -Xcompiler '"-Wp,-D_FORTIFY_SOURCE=2"' a.cu -g -O0 -G"#
        );
        assert_eq!(full("g++ -O2 -g0 -s -c a.cpp"), "g++ -c a.cpp -g -O0");
        let for_gpu = after("nvcc -O3 -src-in-ptx -Xptxas -O3 a.cu", |it| it.make_debuggable(DebugLevel::Full, false));
        assert_eq!(for_gpu, "nvcc -O3 a.cu -g -G");
    }

    #[test]
    fn the_architecture_that_the_gpu_would_run_is_the_one_kept() {
        let narrowed = |line, gpu| after(line, |command| command.narrow(command.narrowing(Arch::new(gpu), None)));
        let both = "nvcc -gencode arch=compute_70,code=sm_70 -gencode arch=compute_80,code=[sm_80,compute_80]";
        assert_eq!(narrowed(both, 86), "nvcc -gencode=arch=compute_80,code=sm_80");
        assert_eq!(narrowed(both, 90), "nvcc -gencode=arch=compute_80,code=sm_90");
        assert_eq!(
            narrowed("nvcc -gencode arch=compute_80,code=sm_80", 90),
            "nvcc -gencode=arch=compute_90,code=sm_90"
        );
        assert_eq!(narrowed("nvcc -arch=sm_90a", 90), "nvcc -gencode=arch=compute_90a,code=sm_90a");
        assert_eq!(CompilerCommand::of_line(both).architecture_list().unwrap(), "700,800");
    }

    #[test]
    fn what_would_be_read_back_is_not_written() {
        let line = "nvcc -MD -MF a.d --keep -Xcompiler -save-temps=obj,-fPIC -dc a.cu b.cu -o a.o";
        let redirected = after(line, |command| command.write_only(Path::new("/x/a.o")));
        assert_eq!(redirected, "nvcc -Xcompiler -fPIC -dc a.cu b.cu -o /x/a.o");
        assert_eq!(after(line, |command| *command = command.of_only("b.cu")), "nvcc -Xcompiler -fPIC b.cu -rdc=true");
    }

    #[test]
    fn a_soname_is_not_taken_for_an_input() {
        let replace =
            |command: &mut CompilerCommand| command.replace_inputs(|word| (word == "l.so").then(|| "/new".into()));
        assert_eq!(
            after("g++ -Wl,-soname,l.so -Xlinker -h -Xlinker l.so l.so", replace),
            "g++ -Wl,-soname,l.so -Xlinker -h -Xlinker l.so /new"
        );
    }

    #[test]
    fn asserts_come_back_however_they_were_switched_off() {
        assert_eq!(
            after("nvcc -DNDEBUG -D A,NDEBUG=1 -Xcompiler=-DNDEBUG,-Wall", CompilerCommand::enable_asserts),
            "nvcc -D A -Xcompiler=-Wall"
        );
    }
}
