//! A compiler command line, split into its options.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{
    quoting,
    spellings::{self, Reading},
};
use crate::base::{paths, text};

/// Programs that stand before a compiler and are no part of the compilation.
const LAUNCHERS: [&str; 5] = ["ccache", "sccache", "distcc", "icecc", "buildcache"];
const SOURCE_EXTENSIONS: [&str; 8] = ["cu", "c", "cc", "cpp", "cxx", "c++", "C", "cp"];
const NVCC_WRAPPER: &str = "nvcc_wrapper";
const MAX_RESPONSE_FILES: usize = 64;

/// Whose option syntax a command follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Nvcc,
    /// gcc, clang, and whatever imitates them.
    Gnu,
}

/// One option with its value, or one input file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    /// The short spelling, such as `-G` for `--device-debug`. Empty for an input file.
    pub name: String,
    /// The option's value, or the input file. Empty for a switch.
    pub value: String,
    /// The words as they were written.
    pub words: Vec<String>,
    /// The position of its first word among the words that were parsed.
    pub index: usize,
}

impl Argument {
    /// The items of a list value such as `-Xptxas -O3,-v`.
    pub fn items(&self) -> impl Iterator<Item = &str> {
        let items = quoting::split_unquoted(&self.value, ',').flat_map(|item| item.split(' '));
        items.map(|item| item.trim_matches(['"', '\''])).filter(|item| !item.is_empty())
    }
}

/// A call of a compiler.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompilerCommand {
    pub program: String,
    pub dialect: Dialect,
    pub arguments: Vec<Argument>,
}

impl CompilerCommand {
    /// Reads a whole command, less any compiler cache before it. `None` if it calls no known compiler.
    pub fn parse(words: &[String]) -> Option<Self> {
        let start = words.iter().position(|word| !Self::is_cache(word))?;
        // Kokkos's launcher is given the wrapper, a compiler to replace, and the command that uses that.
        if let [launcher, wrapper, replaced, compiler, flags @ ..] = &words[start..]
            && launcher.ends_with("kokkos_launch_compiler")
        {
            let uses_kokkos = compiler == replaced && flags.iter().any(|flag| flag == "-DKOKKOS_DEPENDENCE");
            return Self::parse(&[std::slice::from_ref(if uses_kokkos { wrapper } else { compiler }), flags].concat());
        }
        let dialect = dialect_of(&words[start])?;
        Some(Self::new(&words[start], dialect, &words[start + 1..]))
    }

    /// Whether a program is one that stands before a compiler and leaves its result as it is.
    pub fn is_cache(program: &str) -> bool {
        LAUNCHERS.contains(&paths::name(Path::new(program)).as_str())
    }

    pub fn new(program: &str, dialect: Dialect, flags: &[String]) -> Self {
        Self { program: program.into(), ..Self::of_flags(dialect, flags) }
    }

    /// Reads flags that have no program before them.
    pub fn of_flags<S: AsRef<str>>(dialect: Dialect, flags: &[S]) -> Self {
        let mut arguments = Vec::new();
        let mut rest = flags.iter().map(AsRef::as_ref).enumerate();
        while let Some((index, word)) = rest.next() {
            let mut words = vec![word.to_owned()];
            let (name, value) = match word.starts_with('-').then(|| spellings::read(dialect, word)) {
                None => ("", word),
                Some(Reading::Switch(name)) => (name, ""),
                Some(Reading::Joined(name, value)) => (name, value),
                Some(Reading::Separate(name)) => {
                    let value = rest.next().map(|(_, value)| value);
                    words.extend(value.map(String::from));
                    (name, value.unwrap_or_default())
                }
            };
            arguments.push(Argument { name: name.into(), value: value.into(), words, index });
        }
        Self { program: String::new(), dialect, arguments }
    }

    /// The same command with `@file` and `--options-file` replaced by what the files hold.
    pub fn expand_response_files(mut self, folder: &Path) -> Result<Self> {
        let file_of = |argument: &Argument| match argument.name.as_str() {
            "-optf" => Some(argument.value.clone()),
            "" => argument.value.strip_prefix('@').map(String::from),
            _ => None,
        };
        for round in 0.. {
            let found = self.arguments.iter().enumerate().find_map(|(at, argument)| Some((at, file_of(argument)?)));
            let Some((at, files)) = found else { break };
            ensure!(
                round < MAX_RESPONSE_FILES,
                "{files}: more than {MAX_RESPONSE_FILES} response files in one command"
            );
            let is_nvccs = self.arguments[at].name == "-optf";
            let mut words = Vec::new();
            for file in files.split(|c| is_nvccs && c == ',') {
                let content = text::read(&folder.join(file))?;
                let split = if is_nvccs { quoting::options_file(&content) } else { quoting::response_file(&content) };
                words.extend(split.with_context(|| format!("{file}: a quote is not closed"))?);
            }
            self.arguments.splice(at..=at, Self::of_flags(self.dialect, &words).arguments);
        }
        Ok(self)
    }

    /// The whole command, ready to run.
    pub fn words(&self) -> Vec<String> {
        let arguments = self.arguments.iter().flat_map(|argument| &argument.words);
        std::iter::once(&self.program).chain(arguments).cloned().collect()
    }

    /// The options that decide what code comes out, without those that only name files.
    pub fn telling_flags(&self) -> Vec<String> {
        const PLUMBING: [&str; 14] = [
            "",
            "-o",
            "-c",
            "-x",
            "-I",
            "-isystem",
            "-MD",
            "-MMD",
            "-MP",
            "-MF",
            "-MT",
            "-MQ",
            "-ccbin",
            "-forward-unknown-to-host-compiler",
        ];
        let telling = self.arguments.iter().filter(|argument| !PLUMBING.contains(&argument.name.as_str()));
        telling.flat_map(|argument| argument.words.clone()).collect()
    }

    /// Every use of the option with this short spelling.
    pub fn all<'a>(&'a self, name: &'a str) -> impl DoubleEndedIterator<Item = &'a Argument> {
        self.arguments.iter().filter(move |argument| argument.name == name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.all(name).next().is_some()
    }

    /// The value that counts for an option that may be given once.
    pub fn value<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.all(name).next_back().map(|argument| argument.value.as_str())
    }

    /// The files that the command compiles, as opposed to those it links.
    pub fn sources(&self) -> impl Iterator<Item = &str> {
        let any_extension = self.has("-x") && (self.only_compiles() || self.all("").count() == 1);
        self.all("").map(|input| input.value.as_str()).filter(move |input| {
            let extension = Path::new(input).extension().and_then(|extension| extension.to_str());
            extension.is_some_and(|extension| any_extension || SOURCE_EXTENSIONS.contains(&extension))
        })
    }

    /// Whether the command produces device code from a source file.
    pub fn compiles_cuda(&self) -> bool {
        match self.value("-x") {
            Some(language) => matches!(language, "cu" | "cuda"),
            None => {
                self.sources().any(|source| source.ends_with(".cu") || self.wraps_nvcc() && !source.ends_with(".c"))
            }
        }
    }

    /// Whether the compiler is Kokkos's script, which has nvcc compile C++ as CUDA.
    pub fn wraps_nvcc(&self) -> bool {
        self.program.ends_with(NVCC_WRAPPER) && !self.has("--host-only")
    }

    /// Whether its device code is compiled only when it is linked.
    pub fn makes_lto_input(&self) -> bool {
        let is_lto =
            |option: &Argument| Self::ARCHITECTURE_OPTIONS.contains(&&*option.name) && option.value.contains("lto_");
        self.has("-dlto") || self.arguments.iter().any(is_lto)
    }

    /// Whether it makes a file of device code, which something other than a linker must take further.
    pub fn makes_bare_device_code(&self) -> bool {
        ["-ptx", "-cubin", "-fatbin", "-optix-ir", "--cuda-device-only"].iter().any(|option| self.has(option))
    }

    /// Whether it makes an object or a file of device code, and links nothing.
    pub fn only_compiles(&self) -> bool {
        ["-c", "-dc", "-dw"].iter().any(|option| self.has(option)) || self.makes_bare_device_code()
    }

    /// The files that it names, and each that a `-l` could be under a `-L`, as relative as they were written.
    pub fn linker_inputs(&self) -> Vec<PathBuf> {
        let (mut files, mut folders, mut libraries) = (Vec::new(), Vec::new(), Vec::new());
        for argument in &self.arguments {
            match argument.name.as_str() {
                "" => files.push(PathBuf::from(&argument.value)),
                "-L" => folders.extend(argument.value.split(',')),
                "-l" => libraries.extend(argument.value.split(',')),
                "-Wl" | "-Xlinker" => {
                    folders.extend(argument.items().filter_map(|item| item.strip_prefix("-L")));
                    libraries.extend(argument.items().filter_map(|item| item.strip_prefix("-l")));
                    files.extend(
                        argument.items().filter(|item| item.ends_with(".a") || item.ends_with(".o")).map(PathBuf::from),
                    );
                }
                _ => {}
            }
        }
        let names = libraries.into_iter().flat_map(|library| match library.strip_prefix(':') {
            Some(name) => vec![name.to_owned()],
            None => vec![format!("lib{library}.so"), format!("lib{library}.a")],
        });
        files.extend(names.flat_map(|name| Vec::from_iter(folders.iter().map(|folder| Path::new(folder).join(&name)))));
        files
    }

    /// The folders searched for headers, those of the system aside.
    pub fn include_folders(&self, folder: &Path) -> Vec<PathBuf> {
        let named = self.arguments.iter().filter(|argument| ["-I", "-iquote"].contains(&argument.name.as_str()));
        named.flat_map(|argument| argument.value.split(',')).map(|path| paths::resolve(folder, path)).collect()
    }

    /// Whether the command line leaves the macro defined.
    pub fn defines(&self, name: &str) -> bool {
        let mut words = self.host_options();
        words.retain(|word| word.get(2..).and_then(|rest| rest.split('=').next()) == Some(name));
        words.iter().any(|word| word.starts_with("-D")) && !words.iter().any(|word| word.starts_with("-U"))
    }

    /// The options that reach the host compiler, each as one word, `-Xcompiler` lists opened.
    pub(super) fn host_options(&self) -> Vec<String> {
        let open = |argument: &Argument| match argument.name.as_str() {
            "-Xcompiler" | "-Xarch_host" => argument.items().map(String::from).collect(),
            "-D" | "-U" if self.dialect == Dialect::Nvcc => {
                argument.value.split(',').map(|item| format!("{}{item}", argument.name)).collect()
            }
            "" => Vec::new(),
            name => vec![format!("{name}{}", argument.value)],
        };
        self.arguments.iter().flat_map(open).collect()
    }
}

/// Knows a compiler by its name, with any target prefix or version suffix.
fn dialect_of(program: &str) -> Option<Dialect> {
    const GNU: [&str; 17] = [
        "cc", "c++", "gcc", "g++", "clang", "clang++", "CC", "icc", "icpc", "icx", "icpx", "nvc", "nvc++", "mpicc",
        "mpicxx", "mpic++", "mpiCC",
    ];
    let name = paths::name(Path::new(program));
    if name.split(['-', '.']).any(|part| part == "nvcc" || part == NVCC_WRAPPER) {
        Some(Dialect::Nvcc)
    } else {
        // Neither `clang-format` nor `main.cc` is one.
        let last = name.split('-').rfind(|part| !part.starts_with(|c: char| c.is_ascii_digit()))?;
        GNU.contains(&last.split('.').next()?).then_some(Dialect::Gnu)
    }
}

#[cfg(test)]
impl CompilerCommand {
    pub fn of_line(line: &str) -> Self {
        Self::parse(&shlex::split(line).unwrap()).unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_never_taken_for_an_option() {
        let command = CompilerCommand::of_line("ccache /x/nvcc -Xcompiler -O3 --device-debug -lineinfo -lm -o -G a.cu");
        let names: Vec<_> = command.arguments.iter().map(|argument| argument.name.as_str()).collect();
        assert_eq!(names, ["-Xcompiler", "-G", "-lineinfo", "-l", "-o", ""]);
        assert_eq!(command.words()[0], "/x/nvcc");
        assert!(command.compiles_cuda());
    }

    #[test]
    fn macros_are_found_in_lists() {
        assert!(CompilerCommand::of_line("nvcc -Xcompiler ,-O3,-DNDEBUG").defines("NDEBUG"));
        assert!(CompilerCommand::of_line("nvcc -D A,NDEBUG=1").defines("NDEBUG"));
        assert!(!CompilerCommand::of_line("g++ -DNDEBUG -UNDEBUG").defines("NDEBUG"));
        assert!(!CompilerCommand::of_line("g++ -DNDEBUG_X").defines("NDEBUG"));
    }

    #[test]
    fn a_response_file_that_names_itself_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a.rsp"), "-I\"my dir\"\r\n").unwrap();
        std::fs::write(folder.path().join("loop.rsp"), "@loop.rsp").unwrap();
        let expand = |line| CompilerCommand::of_line(line).expand_response_files(folder.path());
        assert_eq!(expand("nvcc --options-file a.rsp").unwrap().words(), ["nvcc", "-Imy dir"]);
        assert!(expand("g++ @loop.rsp").unwrap_err().to_string().contains("response files"));
    }

    #[test]
    fn a_tool_or_file_with_a_compiler_in_its_name_is_none() {
        for name in ["/usr/bin/clang++-19", "x86_64-conda-linux-gnu-c++", "gcc-13.2", "mpicxx.openmpi"] {
            assert_eq!(dialect_of(name), Some(Dialect::Gnu), "{name}");
        }
        for name in ["clang-format", "clang-tidy-19", "gcc-ar", "main.cc"] {
            assert_eq!(dialect_of(name), None, "{name}");
        }
    }
}
