//! The text that goes into a source at each point.
//!
//! A probe is one expression. It calls functions that do not exist, whose calls the PTX pass replaces, and each of its
//! pieces claims to be in a file of its own, so that the compiler's errors tell which piece is at fault.

use std::{collections::BTreeSet, fmt, sync::LazyLock};

use regex::Regex;

use super::{
    Language,
    macros::Macros,
    points::{Point, Role, Splice},
    tokens::Tokens,
};
use crate::{
    base::text,
    instrument::{Hunt, Kind, marker::Marker},
};

/// EDG's numbers for a member that is private or protected, which a debugger may read too.
const ACCESS_ERRORS: &str = "265,269,308,330,410";
/// What the helpers that probes call claim to be in.
pub const PRELUDE_FILE: &str = "<cubreak>";

/// A point of a site in one of the texts.
pub struct Probe {
    pub site: usize,
    pub kind: Kind,
    pub text: usize,
    pub line: u32,
    pub point: Point,
}

/// What a piece of a probe is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Frame,
    Condition,
    Value(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Piece {
    /// A position in the list of probes.
    pub probe: usize,
    pub site: usize,
    pub part: Part,
}

static PIECE: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"<cubreak-(\d+)-(\d+)-(frame|if|\d+)>"));

impl Piece {
    /// The first whose file a text names.
    pub fn named_in(text: &str) -> Option<Self> {
        let found = PIECE.captures(text)?;
        let part = match &found[3] {
            "frame" => Part::Frame,
            "if" => Part::Condition,
            number => Part::Value(number.parse().ok()?),
        };
        Some(Self { site: found[1].parse().ok()?, probe: found[2].parse().ok()?, part })
    }
}

impl fmt::Display for Piece {
    /// The name of its file.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<cubreak-{}-{}-", self.site, self.probe)?;
        match self.part {
            Part::Frame => f.write_str("frame>"),
            Part::Condition => f.write_str("if>"),
            Part::Value(number) => write!(f, "{number}>"),
        }
    }
}

pub const VARIABLE_PREFIX: &str = "cubreak_value_";

fn variable(value: usize) -> String {
    format!("{VARIABLE_PREFIX}{value}")
}

/// The expression with which a debugger reads one of the hunt's values, at a stop on a probe's line.
pub fn value_for_debugger(value: usize) -> String {
    format!("*{}.at", variable(value))
}

/// An expression that is 0 if the debugger sees that value as it was kept.
pub fn misreading_for_debugger(value: usize) -> String {
    format!("{}.mark - 1801810036", variable(value))
}

/// Puts probes into one text.
pub struct Writer<'a> {
    tokens: &'a Tokens<'a>,
    hunt: &'a Hunt,
    language: Language,
    /// Those that the preprocessor has taken away.
    macros: Option<Macros<'a>>,
    /// Each with its offset, and whether it opens something: what closes at an offset comes first.
    insertions: Vec<(usize, bool, Vec<u8>)>,
    /// The values that each block has a variable for.
    declared: BTreeSet<(usize, usize)>,
    closures: BTreeSet<usize>,
    sites: BTreeSet<usize>,
}

impl<'a> Writer<'a> {
    pub fn new(tokens: &'a Tokens<'a>, hunt: &'a Hunt, language: Language) -> Self {
        let (declared, closures, sites) = Default::default();
        let macros = (language == Language::Preprocessed).then(|| Macros::of(tokens));
        Self { tokens, hunt, language, macros, insertions: Vec::new(), declared, closures, sites }
    }

    /// Probes must come in the order of their statements. `values` are the numbers of those to compile in.
    pub fn add(&mut self, number: usize, probe: &Probe, values: &[usize]) {
        let (Probe { site, point, .. }, statement) = (probe, &probe.point.statement);
        self.sites.insert(*site);
        if let Some(body) = point.function.shared_closure.filter(|&body| self.closures.insert(body)) {
            self.fix_captures(body);
        }
        let offset = self.tokens.list[statement.tokens.start].span.start;
        let file = |part| self.line_marker(probe.line, &Piece { probe: number, site: *site, part }.to_string());
        // The brackets are the piece's too, since some errors are laid at the call around it.
        let piece = |part, before: &str, expression: &str, after: &str| {
            let text = self.macros.as_ref().map(|macros| macros.around(expression, offset, &file(part)));
            let text = text.unwrap_or_else(|| file(part) + expression);
            format!("{}{before}({text}{}){after}{}", file(part), file(part), file(Part::Frame))
        };
        let value = |at: usize, before: &str, after: &str| piece(Part::Value(at), before, &self.hunt.values[at], after);

        let (mut declarations, mut actions) = (String::new(), String::new());
        if let Kind::Record(location) = probe.kind {
            let cells = values.iter().map(|&at| value(at, ", cubreak_cell_of(", ", cubreak_rank<4>())"));
            actions = format!("cubreak_record({location}{}),", cells.collect::<String>());
        } else {
            for &at in values {
                if statement.block.is_none_or(|block| !self.declared.contains(&(block, at))) {
                    // A `case` may jump past a variable only if it has no initialiser, which a constexpr function needs.
                    let initialiser = if point.function.is_constexpr { " = {}" } else { "" };
                    declarations +=
                        &value(at, "cubreak_value<decltype(", &format!(")> {}{initialiser};", variable(at)));
                }
                actions += &value(at, &format!("{}.keep(", variable(at)), "),");
            }
        }
        let condition = self.hunt.condition.as_ref().map(|text| piece(Part::Condition, " && bool(", text, ")"));
        let call = |marker: Marker| format!("{}()", marker.function(*site));
        let at_run_time = |code: String| match point.function.is_constexpr {
            true => format!("(__builtin_is_constant_evaluated() ? (void)0 : ({code}))"),
            false => format!("({code})"),
        };
        let (begin, met, end) = (
            call(Marker::Begin),
            call(Marker::Met),
            call(if point.role == Role::Header { Marker::EndForHeader } else { Marker::End }),
        );
        let test = format!("cubreak_is_chosen(){}", condition.unwrap_or_default());
        let code = at_run_time(format!("{begin}, {test} ? ({actions} {met}) : (void)0, {end}"));

        let (brace, frame) = (if statement.block.is_none() { "{" } else { "" }, file(Part::Frame));
        self.declared.extend(statement.block.iter().flat_map(|&block| values.iter().map(move |&at| (block, at))));
        match point.splice {
            None => self.open(statement.tokens.start, format!("{brace}{frame}{declarations}{code};")),
            Some(Splice { at, before, after, closes }) => {
                let reset = at_run_time(call(Marker::Reset));
                self.open(statement.tokens.start, format!("{brace}{frame}{declarations}{reset};"));
                self.open(at, format!("{before}{frame}{code}"));
                self.insertions.push((self.tokens.list[at].span.start, true, after.into()));
                closes.into_iter().for_each(|at| self.close(at, ")"));
            }
        }
        if statement.block.is_none() {
            self.close(statement.tokens.end, "}");
        }
    }

    /// A lambda's captures lie in the order of their first uses, and the host has laid them out without the probe.
    /// So the body starts with a copy of itself that never runs.
    fn fix_captures(&mut self, body: usize) {
        let inside = self.tokens.list[body + 1..self.tokens.after(body) - 1].iter();
        let (mut copy, mut end) = (format!("{}if (false) {{", self.line_marker(1, PRELUDE_FILE)).into_bytes(), 0);
        for token in inside.filter(|token| self.tokens.text[token.span.start] != b'#') {
            copy.extend((token.span.start != end).then_some(b' '));
            copy.extend(&self.tokens.text[token.span.clone()]);
            end = token.span.end;
        }
        copy.extend([b"}", &self.resumption(body)[..]].concat());
        self.insertions.push((self.tokens.list[body].span.end, false, copy));
    }

    /// In preprocessed text it is a system header's, so that no warning can become an error.
    fn line_marker(&self, line: u32, file: &str) -> String {
        match self.language {
            Language::Preprocessed => format!("\n# {line} \"{file}\" 3\n"),
            Language::Source => format!("\n#line {line} \"{file}\"\n"),
        }
    }

    /// The directive that goes back to a token's own file and line.
    fn resumption(&self, at: usize) -> Vec<u8> {
        let token = &self.tokens.list[at];
        [format!("\n#line {} ", token.line).as_bytes(), self.tokens.files[token.file], b"\n"].concat()
    }

    fn open(&mut self, at: usize, code: String) {
        let allow = format!("\n#pragma nv_diagnostic push\n#pragma nv_diag_suppress {ACCESS_ERRORS}\n");
        let text = [allow.as_bytes(), code.as_bytes(), b"\n#pragma nv_diagnostic pop", &self.resumption(at)].concat();
        self.insertions.push((self.tokens.list[at].span.start, true, text));
    }

    fn close(&mut self, before: usize, bracket: &str) {
        self.insertions.push((self.tokens.list[before - 1].span.end, false, bracket.into()));
    }

    pub fn finish(mut self) -> Vec<u8> {
        let mut text = self.tokens.text.to_vec();
        if self.language == Language::Preprocessed {
            // The compiler would expand them a second time.
            self.tokens.definitions.iter().for_each(|span| text[span.clone()].fill(b' '));
        }
        if !self.sites.is_empty() {
            self.add_prelude();
        }
        self.insertions.sort_by_key(|&(offset, opens, _)| (offset, opens));
        let (mut output, mut copied) = (Vec::new(), 0);
        for (offset, _, inserted) in &self.insertions {
            output.extend_from_slice(&text[copied..*offset]);
            output.extend_from_slice(inserted);
            copied = *offset;
        }
        output.extend_from_slice(&text[copied..]);
        output
    }

    /// It follows the first line, a directive that names the file, which is then given again.
    fn add_prelude(&mut self) {
        let first = self.tokens.text.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
        let mut prelude = self.line_marker(1, PRELUDE_FILE);
        prelude +=
            &format!("#ifndef CUBREAK_PRELUDE\n#define CUBREAK_PRELUDE\n{}#endif\n", include_str!("prelude.cuh"));
        for name in self.sites.iter().flat_map(|&site| Marker::ALL.map(|marker| marker.function(site))) {
            prelude += &format!("extern \"C\" __attribute__((device)) void {name}();\n");
        }
        self.insertions.push((first.len(), false, [prelude.as_bytes(), first].concat()));
    }
}
