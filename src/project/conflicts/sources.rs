//! What a project's CUDA sources say that bears on a `-G` build. Macros are not expanded.

use std::{
    cell::{OnceCell, RefCell},
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    rc::Rc,
    sync::LazyLock,
};

use regex::Regex;

use crate::{
    base::{
        paths,
        text::{self, pattern},
    },
    device::Function,
    project::layout,
    source::{Outline, Side, includes},
};

/// How many threads one multiprocessor holds, on the GPUs that hold most.
const MAX_RESIDENT_THREADS: u32 = 2048;
const MAX_REGISTERS: u32 = 255;

static DEVICE_FUNCTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?-u)__device__[\w\s:<>,*&]*?\b(\w+)\s*\((?u:[^;{}])*\)\s*(?:const|noexcept|\s)*([;{])")
});
static BOUND: LazyLock<Regex> = LazyLock::new(|| pattern(r"__(launch_bounds|maxnreg)__\s*\(((?:[^()]|\([^()]*\))*)\)"));
static CONSTANT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m-u)(?:#\s*define\s+(\w+)[ \t]+\(?(\d+)\)?\s*(?:$|/[/*])|const[\w ]* (\w+) *= *(\d+)u? *;)")
});

/// The sources of one build. Nothing is read until it is asked about.
pub struct SourceScan {
    root: PathBuf,
    /// Each source, and whether it is relocatable device code.
    sources: Vec<(PathBuf, bool)>,
    files: RefCell<HashMap<PathBuf, Rc<File>>>,
    by_name: OnceCell<HashMap<String, Vec<PathBuf>>>,
    linked: OnceCell<HashSet<PathBuf>>,
    register_limit: OnceCell<Option<u32>>,
}

#[derive(Default)]
struct File {
    path: PathBuf,
    text: String,
    /// The names of the device functions that it declares without a body, and of those that it defines.
    declared: HashSet<String>,
    defined: HashSet<String>,
    headers: OnceCell<Vec<PathBuf>>,
    outline: OnceCell<Outline>,
}

impl File {
    fn read(path: &Path) -> Self {
        let mut file = Self { path: path.into(), text: text::read(path).unwrap_or_default(), ..Self::default() };
        for found in DEVICE_FUNCTION.captures_iter(&file.text) {
            if &found[2] == ";" { &mut file.declared } else { &mut file.defined }.insert(found[1].into());
        }
        file
    }

    fn outline_if_it_has(&self, name: &str) -> Option<&Outline> {
        self.text.contains(name).then(|| self.outline.get_or_init(|| Outline::of(&self.text)))
    }

    fn defines(&self, name: &str) -> bool {
        self.outline_if_it_has(name).is_some_and(|outline| outline.definitions.iter().any(|found| found.name == name))
    }

    fn calls_on_device(&self, name: &str) -> bool {
        let Some(outline) = self.outline_if_it_has(name) else { return false };
        let mut on_device = outline.definitions.iter().filter(|found| found.own_side() != Side::Host);
        let names_it = |line| outline.code(line).split(|c: char| !c.is_alphanumeric() && c != '_').any(|it| it == name);
        on_device.any(|found| found.lines().any(names_it))
    }
}

impl SourceScan {
    pub fn new(root: &Path, sources: impl IntoIterator<Item = (PathBuf, bool)>) -> Self {
        let (files, by_name, linked, register_limit) = Default::default();
        Self { root: root.into(), sources: sources.into_iter().collect(), files, by_name, linked, register_limit }
    }

    /// Whether the source is at either end of a call between device code of two files, which is built without
    /// `-rdc`. Such a build links only because the optimiser removes the call.
    pub(super) fn is_linked_across_files(&self, source: &Path) -> bool {
        self.linked.get_or_init(|| self.find_linked()).contains(source)
    }

    /// The registers that the tightest launch bounds in relocatable code leave a thread. nvlink refuses a kernel
    /// that calls a function with more, and under `-G` nothing is inlined.
    pub(super) fn register_limit(&self) -> Option<u32> {
        *self.register_limit.get_or_init(|| {
            let linked = self.sources.iter().filter(|(file, is_rdc)| *is_rdc || self.is_linked_across_files(file));
            let files = self.with_headers(linked.map(|(file, _)| file));
            let constants = OnceCell::new();
            let number = |text: &str| value_of(text, constants.get_or_init(|| constants_in(&files)));
            let bounds = files.iter().flat_map(|file| BOUND.captures_iter(&file.text));
            let limits = bounds.map(|bound| match (&bound[1], Vec::from_iter(bound[2].split(',').map(number))) {
                ("maxnreg", count) => count[0].unwrap_or(Function::registers_for_block(MAX_RESIDENT_THREADS)),
                (_, arguments) => {
                    let threads = arguments[0].unwrap_or(Function::MAX_THREADS).min(Function::MAX_THREADS);
                    let blocks = arguments.get(1).map_or(1, |blocks| blocks.unwrap_or(u32::MAX));
                    let resident = threads.next_multiple_of(32).saturating_mul(blocks);
                    Function::registers_for_block(resident.min(MAX_RESIDENT_THREADS))
                }
            });
            limits.min().filter(|&limit| limit < MAX_REGISTERS)
        })
    }

    fn find_linked(&self) -> HashSet<PathBuf> {
        let mut definers = HashMap::<String, Vec<&PathBuf>>::new();
        let mut linked = HashSet::new();
        for (source, _) in self.sources.iter().filter(|_| self.sources.len() > 1) {
            self.file(source).defined.iter().for_each(|name| definers.entry(name.clone()).or_default().push(source));
        }
        for (source, _) in self.sources.iter().filter(|(_, is_rdc)| !is_rdc && !definers.is_empty()) {
            let files = self.with_headers([source]);
            for (name, others) in files.iter().flat_map(|it| &it.declared).filter_map(|it| definers.get_key_value(it)) {
                let is_own = || files.iter().any(|file| file.defined.contains(name) || file.defines(name));
                if !is_own() && files.iter().any(|file| file.calls_on_device(name)) {
                    linked.extend(others.iter().copied().chain([source]).cloned());
                }
            }
        }
        linked
    }

    fn file(&self, path: &Path) -> Rc<File> {
        let known = self.files.borrow().get(path).cloned();
        known.unwrap_or_else(|| self.files.borrow_mut().entry(path.into()).or_insert(File::read(path).into()).clone())
    }

    /// These files and the project's headers that they may include.
    fn with_headers<'a>(&self, sources: impl IntoIterator<Item = &'a PathBuf>) -> Vec<Rc<File>> {
        let mut files: Vec<_> = sources.into_iter().map(|source| self.file(source)).collect();
        let (mut seen, mut next) = (HashSet::<_>::from_iter(files.iter().map(Rc::as_ptr)), 0);
        while let Some(file) = files.get(next).cloned() {
            let headers = file.headers.get_or_init(|| self.headers_of(&file)).iter().map(|header| self.file(header));
            files.extend(headers.filter(|header| seen.insert(Rc::as_ptr(header))));
            next += 1;
        }
        files
    }

    /// The search path is not known, so a header that is not beside the file is any whose path ends so.
    fn headers_of(&self, file: &File) -> Vec<PathBuf> {
        let index = || {
            let mut by_name = HashMap::<_, Vec<_>>::new();
            layout::source_files(&self.root)
                .into_iter()
                .for_each(|it| by_name.entry(paths::name(&it)).or_default().push(it));
            by_name
        };
        let find = |name: &str| match paths::resolve(file.path.parent().unwrap_or(&self.root), name) {
            beside if beside.is_file() => vec![beside],
            _ => {
                let namesakes = self.by_name.get_or_init(index).get(&paths::name(Path::new(name)));
                namesakes.into_iter().flatten().filter(|header| header.ends_with(name)).cloned().collect()
            }
        };
        file.text.lines().filter_map(includes::included_name).flat_map(find).collect()
    }
}

/// The macros and constants that are plain numbers. Of several with one name, the largest counts.
fn constants_in(files: &[Rc<File>]) -> HashMap<String, u32> {
    let mut constants = HashMap::new();
    for found in files.iter().flat_map(|file| CONSTANT.captures_iter(&file.text)) {
        let (_, [name, value]) = found.extract();
        let known: &mut u32 = constants.entry(name.into()).or_default();
        *known = value.parse().unwrap_or(u32::MAX).max(*known);
    }
    constants
}

/// A product of numbers and constants.
fn value_of(expression: &str, constants: &HashMap<String, u32>) -> Option<u32> {
    let mut factors =
        expression.split('*').map(|factor| factor.trim_matches(|c: char| c.is_whitespace() || "()".contains(c)));
    factors.try_fold(1u32, |product, it| product.checked_mul(it.parse().ok().or_else(|| constants.get(it).copied())?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::testing::project;

    fn scan<T>(files: &[(&str, &str)], is_rdc: bool, ask: impl Fn(&SourceScan, &Path) -> T) -> T {
        let folder = project(files);
        let sources = ["a.cu", "b.cu"].map(|name| (folder.path().join(name), is_rdc));
        ask(&SourceScan::new(folder.path(), sources.clone()), &sources[0].0)
    }

    #[test]
    fn launch_bounds_give_the_registers_of_a_thread() {
        for (bound, limit) in [
            ("__launch_bounds__(256)", None),
            ("__launch_bounds__(1024, 1)", Some(64)),
            ("__launch_bounds__ (256, 2)", Some(128)),
            ("__launch_bounds__(SIDE * SIDE, kBlocks)", Some(80)),
            ("__launch_bounds__(Traits::threads())", Some(64)),
            ("__launch_bounds__(128, Traits::blocks)", Some(32)),
            ("__maxnreg__(40)", Some(40)),
        ] {
            let source = format!("#include <gpu/sizes.h>\n__global__ void {bound} k() {{}}");
            let files = [("a.cu", &*source), ("include/gpu/sizes.h", "#define SIDE 16\r\nconstexpr int kBlocks = 3;")];
            assert_eq!(scan(&files, true, |scan, _| scan.register_limit()), limit, "{bound}");
            assert_eq!(scan(&files, false, |scan, _| scan.register_limit()), None, "{bound}");
        }
    }

    #[test]
    fn only_a_call_from_device_code_to_another_file_needs_linking() {
        for (caller, is_linked) in [
            ("__global__ void k() { if (false) report(1); }", true),
            ("void on_host() { report(1); }", false),
            ("__global__ void k() { report(1); }\nHD void report(int at) {}", false),
        ] {
            let caller = format!("#include \"b.h\"\n{caller}");
            let files = [
                ("a.cu", &*caller),
                ("b.h", "__host__ __device__ void report(int at);"),
                ("b.cu", "__host__ __device__ void report(int at)\n{\n}"),
            ];
            assert_eq!(scan(&files, false, |scan, source| scan.is_linked_across_files(source)), is_linked, "{caller}");
        }
    }
}
