//! Compiling the user's expressions into a line, on the device side only.
//!
//! A line may offer several points, and an expression may be valid at only some. All are tried at once; what the
//! compiler rejects is left out, and it runs again. So a good expression costs one compile.

mod errors;
pub mod expression;
mod macros;
mod points;
mod probe;
mod tokens;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::Result;
use errors::Error;
use points::Role;
pub use probe::{PRELUDE_FILE, Piece, VARIABLE_PREFIX, misreading_for_debugger, value_for_debugger};
use probe::{Part, Probe, Writer};
use tokens::Tokens;

use super::{Instrumentation, Problem, Report};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// The output of the preprocessor with `-dD`.
    Preprocessed,
    /// Text that starts with a `#line` directive, and has its macros still.
    Source,
}

/// What a compiler made of the texts.
pub struct Attempt {
    pub succeeded: bool,
    pub log: String,
    /// The C that `cicc` writes on its way to PTX. Empty where there is no host side to agree with.
    pub generated: String,
}

/// Has `compiler` compile the texts with the probes in them. Its last attempt is the one to keep. Gives the report
/// of each site that the texts hold.
pub fn compile(
    texts: &[Vec<u8>],
    language: Language,
    instrumentation: &Instrumentation,
    is_same: impl Fn(&Path, &Path) -> bool,
    mut compiler: impl FnMut(&[Vec<u8>]) -> Result<Attempt>,
) -> Result<BTreeMap<usize, Report>> {
    let texts: Vec<_> = texts.iter().map(|text| Tokens::of(text)).collect();
    let mut plan = Plan { probes: Vec::new(), rejected: BTreeMap::new(), instrumentation };
    for (text, tokens) in texts.iter().enumerate() {
        for (site, wanted) in instrumentation.sites.iter().enumerate().filter(|(_, site)| site.kind.takes_probe()) {
            let files: Vec<_> = (1..tokens.files.len()).filter(|&at| is_same(&tokens.path(at), &wanted.file)).collect();
            let (line, points) = points::find(tokens, &files, wanted.line).unwrap_or_default();
            plan.probes.extend(points.into_iter().map(|point| Probe { site, kind: wanted.kind, text, line, point }));
        }
    }
    plan.probes.sort_by_key(|probe| probe.point.statement.tokens.start);
    loop {
        let chosen = plan.chosen();
        let written = texts.iter().enumerate().map(|(text, tokens)| {
            let mut writer = Writer::new(tokens, &instrumentation.hunt, language);
            for &at in chosen.iter().filter(|&&at| plan.probes[at].text == text) {
                writer.add(at, &plan.probes[at], &plan.values(at));
            }
            writer.finish()
        });
        let attempt = compiler(&written.collect::<Vec<_>>())?;
        let errors = if attempt.succeeded { plan.new_captures(&attempt.generated) } else { errors::read(&attempt.log) };
        if chosen.is_empty() || attempt.succeeded && errors.is_empty() {
            return Ok(plan.reports(&texts));
        }
        plan.reject(errors, &chosen);
    }
}

/// The file and line of the opening brace of the first function of this name that the texts define.
pub fn definition_of(name: &str, texts: &[Vec<u8>]) -> Option<(PathBuf, u32)> {
    let name = name.split(['<', '(']).next()?.rsplit("::").next()?;
    texts.iter().map(|text| Tokens::of(text)).find_map(|tokens| {
        let calls = (0..tokens.list.len()).filter(|&at| tokens.word(at) == name && tokens.word(at + 1) == "(");
        let after = |at| (tokens.after(at + 1)..).find(|&at| !["const", "noexcept"].contains(&tokens.word(at)));
        let brace = &tokens.list[calls.filter_map(after).find(|&at| tokens.word(at) == "{")?];
        Some((tokens.path(brace.file), brace.line))
    })
}

struct Plan<'a> {
    instrumentation: &'a Instrumentation,
    probes: Vec<Probe>,
    rejected: BTreeMap<(usize, Part), Error>,
}

impl Plan<'_> {
    fn is_recording(&self) -> bool {
        self.instrumentation.hunt.max_rows.is_some()
    }

    /// The error that rules a probe out. A value that does not compile is left to the debugger, if there is one.
    fn fatal_error(&self, probe: usize) -> Option<(Part, &Error)> {
        let own = self.rejected.range((probe, Part::Frame)..(probe + 1, Part::Frame));
        own.map(|((_, part), error)| (*part, error))
            .filter(|(part, _)| self.is_recording() || !matches!(part, Part::Value(_)))
            .min_by_key(|(part, _)| *part == Part::Frame)
    }

    /// The probes to compile in. A record gets one row for each pass, so only the first in each function.
    fn chosen(&self) -> Vec<usize> {
        let mut by_function: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (at, probe) in self.probes.iter().enumerate().filter(|(at, _)| self.fatal_error(*at).is_none()) {
            by_function.entry((probe.site, probe.text, probe.point.function.body)).or_default().push(at);
        }
        let mut chosen = Vec::new();
        for mut own in by_function.into_values() {
            let role = |at: &usize| self.probes[*at].point.role;
            if own.iter().any(|at| role(at) == Role::Statement) {
                own.retain(|at| role(at) != Role::Header);
            }
            if self.is_recording() {
                own.retain(|at| role(at) != Role::OnTheWay);
                own.truncate(1);
            }
            chosen.extend(own);
        }
        chosen.sort_unstable();
        chosen
    }

    fn values(&self, probe: usize) -> Vec<usize> {
        let all = 0..self.instrumentation.hunt.values.len();
        all.filter(|&at| !self.rejected.contains_key(&(probe, Part::Value(at)))).collect()
    }

    fn new_captures(&self, generated: &str) -> Vec<Error> {
        let is_shared = |piece: Piece| self.probes[piece.probe].point.function.shared_closure.is_some();
        errors::new_captures(generated).into_iter().filter(|error| error.piece.is_some_and(is_shared)).collect()
    }

    /// Always rejects something. Where no new piece is to blame, that is every probe.
    fn reject(&mut self, errors: Vec<Error>, chosen: &[usize]) {
        let before = self.rejected.len();
        // An error in an expression may bring others in the frame around it.
        let in_expression = |probe| {
            errors.iter().filter_map(|error| error.piece).any(|piece| piece.probe == probe && piece.part != Part::Frame)
        };
        for error in &errors {
            if let Some(piece) = error.piece.filter(|piece| piece.part != Part::Frame || !in_expression(piece.probe)) {
                self.rejected.entry((piece.probe, piece.part)).or_insert_with(|| error.clone());
            }
        }
        if self.rejected.len() == before {
            let message = errors.first().map_or("the compiler failed".into(), |error| error.message.clone());
            let error = Error { piece: None, message };
            self.rejected.extend(chosen.iter().map(|&probe| ((probe, Part::Frame), error.clone())));
        }
    }

    fn reports(&self, texts: &[Tokens]) -> BTreeMap<usize, Report> {
        let (hunt, chosen) = (&self.instrumentation.hunt, self.chosen());
        let problem = |at: usize, part: Part, error: &Error| Problem {
            expression: match part {
                Part::Frame => None,
                Part::Condition => hunt.condition.clone(),
                Part::Value(value) => Some(hunt.values[value].clone()),
            },
            message: error.with_advice(&texts[self.probes[at].text], &self.probes[at]),
            gdb_may_cope: part == Part::Frame || error.is_lenient_in_gdb(),
        };
        let report = |site: usize| {
            let own = || (0..self.probes.len()).filter(move |&at| self.probes[at].site == site);
            let live: Vec<_> = own().filter(|at| chosen.contains(at)).collect();
            // The innermost point knows the most names, so its error is the one that remains.
            let fatal = own().filter(|_| live.is_empty()).filter_map(|at| Some((at, self.fatal_error(at)?)));
            let fatal = fatal.max_by_key(|(_, (part, _))| *part != Part::Frame);
            let of_value = |value| {
                let part = Part::Value(value);
                Some(problem(*live.first()?, part, self.rejected.get(&(live[0], part))?))
            };
            Report {
                probed_line: live.first().map(|&at| self.probes[at].line),
                failure: fatal.map(|(at, (part, error))| problem(at, part, error)),
                rejected_values: (0..hunt.values.len()).filter_map(of_value).collect(),
                ..Report::default()
            }
        };
        self.probes.iter().map(|probe| (probe.site, report(probe.site))).collect()
    }
}
