//! PTX text, which the driver compiles when no machine code fits.

use std::collections::HashMap;

use memchr::memmem;

use super::{Code, Function, Kernel, Row, code, line_table, recorded_path};
use crate::base::{arch::Arch, release::CudaRelease};

/// The first directive of every PTX module.
pub const OPENING: &[u8] = b".version ";
/// `.target` follows within this many bytes.
const HEAD: usize = 512;
/// The number of `DW_AT_frame_base` in `.debug_abbrev`. Only functions with variables have one.
const FRAME_BASE: &str = "64";

fn statements(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines().map(|line| line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}'));
    let bare = lines
        .map(|line| if line.starts_with(".file") { line } else { line.split("//").next().unwrap_or(line).trim_end() });
    bare.filter(|line| !line.is_empty())
}

fn words(statement: &str) -> impl Iterator<Item = &str> {
    statement.split([' ', '\t', ',']).filter(|word| !word.is_empty())
}

/// The architecture of text that starts as PTX does, comments aside.
fn architecture(head: &[u8]) -> Option<Arch> {
    let head = String::from_utf8_lossy(head);
    let mut statements = statements(&head).skip_while(|line| line.starts_with(['*', '/']));
    statements.next()?.strip_prefix(".version")?;
    words(statements.next()?.strip_prefix(".target")?).find_map(|word| word.parse().ok())
}

pub fn architecture_of_file(file: &[u8]) -> Option<Arch> {
    let head = &file[..file.len().min(16 * HEAD)];
    memmem::find(head, b".version").and_then(|_| architecture(head))
}

/// The architecture and length of the PTX string at the start of `data`. Rust's strings have no
/// terminator, so the next module ends one as well as a zero does.
pub fn outline(data: &[u8]) -> Option<(Arch, usize)> {
    let arch = architecture(&data[..data.len().min(HEAD)])?;
    let next = memmem::find(&data[1..], OPENING).map_or(data.len(), |at| at + 1);
    Some((arch, memchr::memchr(0, &data[..next]).unwrap_or(next)))
}

/// Whether a file ends where PTX may: outside every function, and after the names of the files that its lines are in.
pub fn is_complete(text: &str) -> bool {
    let (mut depth, mut has_lines, mut has_files, mut last) = (0, false, false, "");
    for statement in statements(text) {
        match words(statement).next() {
            Some(".file") => has_files = true,
            Some(".loc") => has_lines = true,
            _ => depth += statement.matches('{').count() as isize - statement.matches('}').count() as isize,
        }
        if signature(statement).is_some() || statement.contains([';', '{', '}']) {
            last = statement;
        }
    }
    depth <= 0 && (has_files || !has_lines) && (signature(last).is_none() || last.contains([';', '}']))
}

/// The kernels of PTX that names no source file, found without reading their bodies. `None` if a signature
/// has a comment, has no body, or is anything else that only [`read`] can judge.
pub fn kernels_without_lines(text: &[u8]) -> Option<Vec<Kernel>> {
    if memmem::find(text, b".file").is_some() {
        return None;
    }
    let (mut kernels, mut read) = (Vec::new(), 0);
    for at in memmem::find_iter(text, b".entry") {
        let start = read + memchr::memrchr(b'\n', text.get(read..at)?).map_or(0, |newline| newline + 1);
        let end = at + memchr::memchr2(b'{', b';', &text[at..])?;
        let opening = str::from_utf8(&text[start..=end]).ok().filter(|opening| !opening.contains('/'))?;
        let kernel =
            signature(statements(opening).next()?).filter(|function| function.is_kernel && text[end] == b'{')?;
        kernels.push(Kernel::without_lines(&kernel.symbol));
        read = end;
    }
    Some(kernels)
}

#[derive(Default)]
struct Reader<'a> {
    code: Code,
    /// The rows of each function by its position, with `.file` numbers: the files are named at the end.
    rows: HashMap<usize, Vec<(u64, Row)>>,
    /// How many instructions have been read, which stands in for an address.
    instructions: u64,
    file_positions: HashMap<usize, usize>,
    /// The function whose signature or body is being read.
    open: Option<Function>,
    depth: usize,
    /// The names in each function's body, by its position, and under `None` those in initialisers.
    mentions: HashMap<Option<usize>, Vec<&'a str>>,
    /// A `.loc` counts once an instruction follows it.
    pending: Vec<Row>,
    in_abbreviations: bool,
    targets_debug: bool,
    describes_functions: bool,
}

pub fn read(text: &str) -> Code {
    let mut reader = Reader::default();
    statements(text).for_each(|statement| reader.statement(statement));
    reader.mark_uncalled();
    let Reader { mut code, mut rows, file_positions, targets_debug, describes_functions, .. } = reader;
    for (at, function) in code.functions.iter_mut().enumerate() {
        let mut rows = rows.remove(&at).unwrap_or_default();
        rows.retain_mut(|(_, row)| file_positions.get(&row.file).map(|&at| row.file = at).is_some());
        // The assembler makes one row of those that follow each other for a line.
        rows.dedup_by_key(|(_, row)| *row);
        let is_described = targets_debug && describes_functions;
        // The entries of inlined calls are not read, so the function's next own line stands for the call.
        let call_at = |address| {
            let is_own = |row: &Row| row.file == rows[0].1.file && row.line >= rows[0].1.line;
            rows.iter().find(|(at, row)| is_described && *at >= address && is_own(row)).map(|(_, row)| row.line)
        };
        function.set_rows(&rows, is_described, call_at);
    }
    code
}

impl<'a> Reader<'a> {
    fn statement(&mut self, statement: &'a str) {
        let mut operands = words(statement);
        match operands.next().unwrap_or_default() {
            ".version" => self.code.min_driver = operands.next().and_then(CudaRelease::for_ptx),
            ".target" => self.targets_debug = operands.any(|word| word == "debug"),
            ".section" => self.in_abbreviations = operands.next() == Some(".debug_abbrev"),
            ".b8" if self.in_abbreviations => self.describes_functions |= operands.any(|byte| byte == FRAME_BASE),
            ".file" => {
                if let (Some(Ok(number)), Some(file)) = (operands.next().map(str::parse), file_of_ptx(statement)) {
                    self.file_positions.insert(number, self.code.files.len());
                    self.code.files.push(file);
                }
            }
            ".loc" => {
                if let (Some(Ok(file)), Some(Ok(line @ 1..))) =
                    (operands.next().map(str::parse), operands.next().map(str::parse))
                {
                    self.pending.push(Row { file, line });
                }
            }
            _ => self.function_text(statement),
        }
    }

    /// PTX with no kernel is meant to be linked to other code, which may call any of it.
    fn mark_uncalled(&mut self) {
        let functions = &self.code.functions;
        let positions: HashMap<_, _> =
            functions.iter().enumerate().map(|(at, function)| (&*function.symbol, Some(at))).collect();
        let callees = |names: &Vec<&str>| names.iter().filter_map(|name| positions.get(name).copied()).collect();
        let calls = self.mentions.iter().map(|(caller, names)| (*caller, callees(names))).collect();
        let kernels: Vec<_> = (0..functions.len()).filter(|&at| functions[at].is_kernel).map(Some).collect();
        if !kernels.is_empty() {
            let reached = code::reachable([kernels, vec![None]].concat(), &calls);
            self.code
                .functions
                .iter_mut()
                .enumerate()
                .for_each(|(at, function)| function.is_uncalled = !reached.contains(&Some(at)));
        }
    }

    fn function_text(&mut self, statement: &'a str) {
        if self.depth == 0
            && let Some(function) = signature(statement)
        {
            self.open = Some(function);
        }
        if self.depth > 0 || self.open.is_none() && statement.contains('=') {
            let names = statement.split(|c: char| !c.is_alphanumeric() && !"_$%.".contains(c));
            let names =
                names.filter(|name| name.starts_with(|c: char| c.is_alphabetic() || c == '_') && !name.contains('.'));
            self.mentions.entry(self.open.as_ref().map(|_| self.code.functions.len())).or_default().extend(names);
        }
        if self.open.is_none() {
            return;
        }
        let is_instruction = statement.ends_with(';') && !statement.starts_with('.');
        if self.depth > 0 && is_instruction {
            let rows = self.rows.entry(self.code.functions.len()).or_default();
            self.instructions += 1;
            for row in self.pending.drain(..) {
                // The assembler gives the opening line instructions of its own, even where PTX has none.
                let address = if rows.is_empty() { 0 } else { self.instructions };
                line_table::add(rows, address, row);
            }
        }
        self.depth = (self.depth + statement.matches('{').count()).saturating_sub(statement.matches('}').count());
        if self.depth == 0 && statement.contains('}') {
            self.code.functions.extend(self.open.take());
            self.pending.clear();
        } else if self.depth == 0 && statement.ends_with(';') && !statement.starts_with(".pragma") {
            // Only a declaration.
            self.open = None;
        }
    }
}

/// The function that a line such as `.visible .func (.param .b32 out) name(` starts.
fn signature(statement: &str) -> Option<Function> {
    let keyword = words(statement).take(3).find(|word| *word == ".entry" || word.starts_with(".func"))?;
    let is_kernel = keyword == ".entry";
    let mut rest = statement.split_once(if is_kernel { ".entry" } else { ".func" })?.1.trim_start();
    if rest.starts_with('(') {
        rest = rest.split_once(')')?.1.trim_start();
    }
    let symbol = rest.split(['(', ' ', '\t', ';', '{']).next().filter(|name| !name.is_empty())?;
    Some(Function { symbol: symbol.into(), is_kernel, ..Function::default() })
}

/// The file that a `.file` names, which clang may give as a folder and a name.
pub fn file_of_ptx(statement: &str) -> Option<super::SourceFile> {
    let parts: Vec<_> = statement.split('"').skip(1).step_by(2).collect();
    let path = match parts[..] {
        [folder, name] if !name.starts_with('/') => format!("{folder}/{name}"),
        _ => (*parts.last()?).into(),
    };
    Some(recorded_path::read_whole(&path))
}
