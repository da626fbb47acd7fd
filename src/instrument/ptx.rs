//! Finding the sites in the PTX that `-G` makes, and putting their code there.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use super::{
    Instrumentation, Kind, Problem, Report, filter, guard,
    marker::Marker,
    module::{self, Function, Item, Module, Spot},
    nan::{Checks, Search},
    rows, serialize_lanes,
    source::Piece,
    tag::Tag,
};

/// Starts the comment in which the source step's reports travel with its PTX.
const REPORTS: &str = "\n// cubreak reports: ";

/// The functions that the driver supplies.
const PROVIDED: [&str; 4] = ["vprintf", "malloc", "free", "__assertfail"];

pub fn attach_reports(ptx: &str, reports: &BTreeMap<usize, Report>) -> String {
    format!("{ptx}{REPORTS}{}\n", serde_json::json!(reports))
}

/// The module with the instrumentation, or `None` if it has no site. `is_same` says whether a file that the
/// module names is a site's file.
pub fn instrument(ptx: &str, wanted: &Instrumentation, is_same: impl Fn(&Path, &Path) -> bool) -> Option<String> {
    let (ptx, reports) = ptx.rsplit_once(REPORTS).unwrap_or((ptx, ""));
    let header = ptx.find(".address_size").and_then(|at| Some(at + ptx[at..].find('\n')? + 1))?;
    // Optimised code may be moved across the instrumentation.
    let is_debug = ptx[..header].lines().any(|line| line.starts_with(".target") && line.contains("debug"));
    let module = Module::read(ptx);
    let placed = if is_debug { place(&module, wanted, &is_same) } else { Vec::new() };
    let has_probes = module.functions.iter().any(|function| function.name == filter::IS_CHOSEN);
    let mut editor = Editor::new(&module, wanted, placed, serde_json::from_str(reports).unwrap_or_default());
    if editor.placed.is_empty() && !has_probes && (editor.counting.is_empty() || !is_debug) {
        return None;
    }

    let (mut body, mut copied) = (String::new(), header);
    for function in &module.functions {
        body += &editor.rename_probe_files(&ptx[copied..function.span.start]);
        let is_ours =
            [filter::IS_CHOSEN, rows::NEW_ROW].contains(&function.name) || Marker::of(function.name).is_some();
        if !is_ours {
            body += &editor.edit(function);
        }
        copied = function.span.end;
    }
    body += &editor.rename_probe_files(&ptx[copied..]);
    Some([&ptx[..header], &editor.definitions(has_probes), &body].concat())
}

/// A site, where it is in this module.
#[derive(Clone, Copy)]
struct Placed {
    site: usize,
    kind: Kind,
    spot: Spot,
}

/// A site moves to the next line with code, as a breakpoint does.
fn place(module: &Module, wanted: &Instrumentation, is_same: impl Fn(&Path, &Path) -> bool) -> Vec<Placed> {
    let rows = module.functions.iter().flat_map(Function::rows);
    // A probe cannot be on a signature, whose breakpoint the debugger moves into the body.
    let with_code: BTreeSet<_> =
        rows.filter(|&(_, column)| column > 0 || wanted.hunt.is_empty()).map(|(spot, _)| spot).collect();
    let mut placed = Vec::new();
    for (site, own) in wanted.sites.iter().enumerate() {
        let kind = own.kind;
        if kind == Kind::NanAnywhere {
            placed.extend(with_code.first().map(|_| Placed { site, kind, spot: (0, 0) }));
            continue;
        }
        let last = if kind == Kind::SerializeLanes { own.line } else { u32::MAX };
        for (&file, _) in module.files.iter().filter(|(_, path)| is_same(path, &own.file)) {
            let spot = with_code.range((file, own.line)..=(file, last)).next();
            placed.extend(spot.map(|&spot| Placed { site, kind, spot }));
        }
    }
    // A line's own site comes before one that has moved there.
    placed.sort_by_key(|own| own.spot.1 != wanted.sites[own.site].line);
    placed
}

struct Editor<'a> {
    module: &'a Module<'a>,
    wanted: &'a Instrumentation,
    placed: Vec<Placed>,
    reports: BTreeMap<usize, Report>,
    /// The files that probes claim to be in, each with its site.
    probe_files: BTreeMap<u32, usize>,
    /// The kernels that count their launches.
    counting: Vec<&'a str>,
    nan: Option<(Search<'a>, Checks<'a>)>,
    /// The sites that have been given code.
    used: BTreeSet<usize>,
    labels: usize,
}

impl<'a> Editor<'a> {
    fn new(
        module: &'a Module,
        wanted: &'a Instrumentation,
        placed: Vec<Placed>,
        reports: BTreeMap<usize, Report>,
    ) -> Self {
        let searched: Vec<_> = placed.iter().filter(|own| own.kind.is_nan()).map(|own| (own.kind, own.spot)).collect();
        let stops_at_use = searched.iter().all(|(kind, _)| *kind != Kind::NanOnLine);
        let nan =
            (!searched.is_empty()).then(|| (Search::new(module, &searched), Checks::new(&wanted.hunt, stops_at_use)));
        let site_of = |path: &Path| Some(Piece::named_in(&path.to_string_lossy())?.site);
        let probe_files = module.files.iter().filter_map(|(&file, path)| Some((file, site_of(path)?))).collect();
        let (counting, used) = Default::default();
        let mut editor = Self { module, wanted, placed, reports, probe_files, counting, nan, used, labels: 0 };
        if wanted.hunt.counts_launches() {
            editor.counting = editor.kernels_with_sites();
        }
        editor.review_reports();
        editor
    }

    /// Those that may reach one, here or, with `-rdc`, in another file.
    fn kernels_with_sites(&self) -> Vec<&'a str> {
        let has_site = |function: &&Function| {
            function
                .rows()
                .any(|(spot, _)| self.placed.iter().any(|own| own.spot == spot || own.kind == Kind::NanAnywhere))
        };
        let is_elsewhere = |function: &&Function| {
            let is_provided = PROVIDED.contains(&function.name) || function.name.starts_with("cubreak_");
            function.signature.starts_with(".extern") && !is_provided
        };
        let holders = self.module.functions.iter().filter(|function| has_site(function) || is_elsewhere(function));
        let holders: BTreeSet<_> = holders.map(|function| function.name).collect();
        let kernels = self.module.defined().filter(|function| function.is_kernel).map(|function| function.name);
        kernels
            .filter(|&name| holders.contains(name) || !self.module.reached_from([name]).is_disjoint(&holders))
            .collect()
    }

    /// Notes where a probe would not serve the line that the breakpoint binds to.
    fn review_reports(&mut self) {
        let called: BTreeSet<_> =
            self.module.defined().flat_map(Function::callees).filter_map(Marker::of).map(|own| own.1).collect();
        for own in self.placed.iter().filter(|own| own.kind.takes_probe()) {
            let is_signature = self.module.functions.iter().any(|function| spot_of_start(function) == Some(own.spot));
            let is_cramped = own.kind == Kind::Stop && is_signature && self.free_line_before(own.spot).is_none();
            let report = self.reports.entry(own.site).or_default();
            let fault =
                |message: &str, gdb_may_cope| Problem { expression: None, message: message.into(), gdb_may_cope };
            report.probed_line = report.probed_line.filter(|&line| line <= own.spot.1 && called.contains(&own.site));
            if self.wanted.edits_source() && report.probed_line.is_none() {
                report
                    .failure
                    .get_or_insert_with(|| fault("the line is not part of a statement in a function's body", true));
            }
            if is_cramped {
                report.failure = Some(fault("the line also starts its function, so put a blank line above it", true));
            }
            report.lacks_kernel = self.wanted.hunt.counts_launches() && self.counting.is_empty();
            if report.lacks_kernel && self.wanted.is_deferred && self.wanted.hunt.nth_launch.is_some() {
                report.failure =
                    Some(fault("launches cannot be counted, because the kernel is in another file", false));
            }
        }
    }

    /// The nearest earlier line that has no code and no site.
    fn free_line_before(&self, (file, line): Spot) -> Option<u32> {
        let rows = self.module.functions.iter().flat_map(Function::rows).map(|(spot, _)| spot);
        let with_code = rows.filter(|spot| spot.0 == file).map(|spot| spot.1);
        let taken: BTreeSet<_> = with_code.chain(self.wanted.sites.iter().map(|site| site.line)).collect();
        (1..line).rfind(|line| !taken.contains(line))
    }

    fn has_probe(&self, site: usize) -> bool {
        self.reports.get(&site).is_some_and(|report| report.probed_line.is_some())
    }

    /// Whether a site's guard asks its probe.
    fn is_conditional(&self, site: usize) -> bool {
        self.wanted.sites[site].kind == Kind::Stop
            && self.wanted.hunt.condition.is_some()
            && (self.has_probe(site) || self.wanted.is_deferred)
    }

    fn guard_at(&self, spot: Spot) -> Option<usize> {
        self.placed.iter().find(|own| own.spot == spot && own.kind.is_guard()).map(|own| own.site)
    }

    /// A new label's number.
    fn unique(&mut self) -> usize {
        self.labels += 1;
        self.labels
    }

    fn edit(&mut self, function: &Function<'a>) -> String {
        let mut output = format!("{}\n", function.signature);
        if function.body.is_empty() {
            return output;
        }
        let marked: BTreeSet<_> = function.callees().filter_map(Marker::of).map(|(_, site)| site).collect();
        let guarded = function.rows().filter_map(|(spot, _)| self.guard_at(spot));
        let mut prologue = String::new();
        for site in guarded.filter(|&site| self.is_conditional(site)).chain(marked.clone()).collect::<BTreeSet<_>>() {
            output += &format!(".reg .b32 {};\n", Marker::register(site));
            prologue += &Marker::set(site, false);
        }
        prologue.extend(self.counting.iter().position(|&name| name == function.name).map(filter::count_launch));
        let operations =
            self.nan.as_ref().map(|(search, _)| search.operations(function, self.wanted.hunt.nan)).unwrap_or_default();
        let searched = self.placed.iter().filter(|own| own.kind.is_nan() && !operations.is_empty()).map(|own| own.site);
        // A tag that nothing refers to would not survive the linker.
        prologue.extend(searched.chain(marked.clone()).filter(|&site| self.used.insert(site)).map(Tag::reference));

        // A guard that gets a row of its own before the next statement: that of a lambda's opening line, or a header's.
        let has_statement_at = |spot| function.rows().any(|(own, column)| own == spot && column > 0);
        let opening = spot_of_start(function).filter(|&spot| !has_statement_at(spot));
        let mut owed = opening.and_then(|spot| Some((self.guard_at(spot)?, spot)));
        // `guarded` is the line of the last row, if that row has a guard.
        let (mut spot, mut guarded, mut held_back, mut depth) = (None, None, None, 0);
        let (mut unprobed, mut is_in_probe) = (marked, false);
        for (at, &(item, text)) in function.body.iter().enumerate() {
            if matches!(item, Item::Open | Item::Instruction(_)) {
                output += &std::mem::take(&mut prologue);
                if let Some((site, own, column, row)) = held_back.take() {
                    output += &self.guard(site, own, column, row);
                    guarded = Some(own);
                }
            }
            match item {
                // A probe's code has no rows, so that a step passes over it.
                Item::Location { spot: (file, _), .. } if is_in_probe || self.probe_files.contains_key(&file) => {
                    continue;
                }
                Item::Location { spot: new, column } => {
                    (spot, held_back) = (Some(new), None);
                    let is_in_body = column > 0 && depth == 0;
                    if let Some((site, own)) = owed.take_if(|(site, _)| is_in_body && !unprobed.contains(site)) {
                        output += &(std::mem::take(&mut prologue) + &self.guard(site, own, 0, ""));
                        // The line's later rows, such as a loop's increment, are no second stop.
                        output.extend(self.is_conditional(site).then(|| Marker::set(site, false)));
                        guarded = Some(own);
                    }
                    // ptxas joins such rows, and a breakpoint that bound to one would have no guard.
                    if guarded.is_some_and(|guarded| guarded == new || new.1 == 0) {
                        continue;
                    }
                    match self.guard_at(new).filter(|_| depth == 0) {
                        // The breakpoint would bind to the signature's row, before any test and before the arguments
                        // can be read.
                        Some(_) if column == 0 && spot_of_start(function) == spot => {
                            output += &format!(".loc {} {} 0\n", new.0, self.free_line_before(new).unwrap_or(new.1));
                            continue;
                        }
                        // The breakpoint must bind after the probe, as in a loop's header whose own variable is tested.
                        Some(site) if unprobed.contains(&site) && self.has_probe(site) => continue,
                        // The row waits for its first instruction, as the labels before that begin the line's scopes.
                        Some(site) => {
                            held_back = Some((site, new, column, text));
                            continue;
                        }
                        None => guarded = None,
                    }
                }
                Item::Open => depth += 1,
                Item::Close => depth -= 1,
                Item::Instruction(instruction) => {
                    if let Some((marker, site)) = instruction.callee().and_then(Marker::of) {
                        is_in_probe = matches!(marker, Marker::Begin | Marker::Met);
                        unprobed.retain(|&own| own != site || marker != Marker::Begin);
                        match marker {
                            Marker::End => {}
                            Marker::EndForHeader => {
                                let own = self.placed.iter().find(|own| own.site == site && own.kind.is_guard());
                                owed = own.map(|own| (site, own.spot)).or(owed);
                            }
                            _ => output += &Marker::set(site, marker == Marker::Met),
                        }
                        continue;
                    }
                    if let Some(site) = self.serializing_site(spot).filter(|_| serialize_lanes::is_access(text)) {
                        self.used.insert(site);
                        output += &serialize_lanes::code(site, text, self.unique());
                        continue;
                    }
                }
                Item::Label | Item::Directive => {}
            }
            match operations.get(&at).filter(|own| !is_in_probe && !own.is_empty()).zip(self.nan.as_mut()) {
                Some((operations, (_, checks))) => output += &checks.around(text, operations),
                None => output.extend([text, "\n"]),
            }
        }
        output + "}\n"
    }

    /// Atomics and the like are made in functions without lines, for whichever line calls them.
    fn serializing_site(&self, spot: Option<Spot>) -> Option<usize> {
        let is_meant = |own: &&Placed| own.kind == Kind::SerializeLanes && spot.is_none_or(|spot| spot == own.spot);
        self.placed.iter().find(is_meant).map(|own| own.site)
    }

    /// A guard, and the row that it was put before.
    fn guard(&mut self, site: usize, (file, line): Spot, column: u32, row: &str) -> String {
        self.used.insert(site);
        let skip = format!("$cubreak_skip_{}", self.unique());
        let mut tests = String::new();
        if self.wanted.sites[site].kind == Kind::Stop {
            tests += &filter::skip_other_launches(&self.wanted.hunt, &skip);
        }
        if self.is_conditional(site) {
            tests += &filter::skip_unless(&format!("mov.u32 %cubreak_number, {}", Marker::register(site)), 1, &skip);
        }
        // Its column differs from the original's, which so begins a row of its own for other warps to step to.
        guard::code(site, &tests, &format!(".loc {file} {line} {}", column + 1), &skip) + row + "\n"
    }

    /// The debug info names a probe's file as the place of the calls that were inlined there.
    fn rename_probe_files(&self, text: &str) -> String {
        let renamed = |line: &str| {
            let (file, _) = module::file(line)?;
            let site = self.placed.iter().find(|own| Some(&own.site) == self.probe_files.get(&file))?;
            let name = self.module.files[&site.spot.0]
                .to_str()
                .filter(|name| name.is_ascii() && !name.contains(['"', '\\', '\n']))?;
            Some(format!(".file {file} \"{name}\"\n"))
        };
        if self.probe_files.is_empty() {
            return text.into();
        }
        text.split_inclusive('\n').fold(String::new(), |output, line| output + renamed(line).as_deref().unwrap_or(line))
    }

    /// What the added code refers to.
    fn definitions(&self, has_probes: bool) -> String {
        let hunt = &self.wanted.hunt;
        let mut lines: BTreeMap<_, _> = self.used.iter().map(|&site| (site, self.wanted.sites[site].line)).collect();
        let is_tagged = |own: &&Placed| own.kind != Kind::SerializeLanes || self.used.contains(&own.site);
        lines.extend(self.placed.iter().filter(is_tagged).map(|own| (own.site, own.spot.1)));
        let tag = |(site, line)| {
            let mut report = self.reports.get(&site).cloned().unwrap_or_default();
            if self.wanted.sites[site].kind.is_hunt() {
                report.hunt = hunt.clone();
            }
            Tag { site, line, aim: self.wanted.aim }.definition(&report) + "\n"
        };
        let mut text: String = lines.into_iter().map(tag).collect();
        if hunt.counts_launches() {
            text += &filter::definitions(self.counting.len());
        }
        if has_probes {
            text += &filter::is_chosen(hunt);
            text.extend(hunt.max_rows.map(|_| rows::definitions(hunt)));
        }
        text + &self.nan.as_ref().map(|(_, checks)| checks.definition()).unwrap_or_default()
    }
}

fn spot_of_start(function: &Function) -> Option<Spot> {
    function.rows().next().map(|(spot, _)| spot)
}
