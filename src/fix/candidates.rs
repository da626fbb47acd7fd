//! The edits that might bring one compile nearer to full debug info, smallest first.

use std::{ops::Range, rc::Rc};

use super::edit::Edit;
use crate::{
    base::{level::DebugLevel, paths},
    project::cmake::{
        CmakeProject,
        compile::Compile,
        debug_lines::{self, IS_DEBUG},
        language::{
            files::{File, Origin},
            syntax::Command,
            value::Value,
        },
        model::Route,
        prediction::{Alternative, Malformed},
        setup::BUILD_TYPE,
    },
    project::conflicts::{Conflicts, Removal},
};

/// A command in its file, next to which lines are added.
struct Anchor {
    file: Rc<File>,
    command: Command,
}

impl Anchor {
    fn at(project: &CmakeProject, origin: Origin) -> Option<Self> {
        let file = project.files.get(origin);
        Some(Self { command: file.command_at(origin)?.clone(), file })
    }

    /// The lines that it stands on, with a comment after it, and without the last line's end.
    fn lines(&self) -> Range<usize> {
        let (text, end) = (&self.file.text, self.command.end);
        let start = text[..self.command.start.offset].rfind('\n').map_or(0, |newline| newline + 1);
        start..text[end..].find(['\r', '\n']).map_or(text.len(), |length| end + length)
    }

    fn newline(&self) -> &'static str {
        let text = &self.file.text;
        let nearest = text[self.lines().end..].find('\n').map(|at| self.lines().end + at).or(text.rfind('\n'));
        if nearest.is_some_and(|at| text[..at].ends_with('\r')) { "\r\n" } else { "\n" }
    }

    /// New lines with the indent of this command, and in its letter case.
    fn formatted(&self, lines: &[&str]) -> String {
        let written = &self.file.text[self.lines()];
        let indent = &written[..written.len() - written.trim_start().len()];
        let is_upper = self.file.text[self.command.start.offset..].starts_with(&self.command.name.to_uppercase());
        let one = |line: &&str| match line.split_once('(') {
            Some((name, rest)) if is_upper => format!("{indent}{}({rest}", name.to_uppercase()),
            _ => format!("{indent}{line}"),
        };
        lines.iter().map(one).collect::<Vec<_>>().join(self.newline())
    }

    fn edit(&self, changes: Vec<(Range<usize>, String)>) -> Edit {
        Edit { file: self.file.clone(), changes, folder: None }
    }

    fn before(&self, lines: &[&str]) -> Edit {
        let start = self.lines().start;
        self.edit(vec![(start..start, self.formatted(lines) + self.newline())])
    }

    fn after(&self, lines: &[&str]) -> Edit {
        let end = self.lines().end;
        self.edit(vec![(end..end, format!("{}{}", self.newline(), self.formatted(lines)))])
    }

    fn unless_debug(&self) -> Edit {
        let (mut opening, closing) = (self.before(&[&format!("if(NOT {IS_DEBUG})")]), self.after(&["endif()"]));
        opening.changes[0].1 += "  ";
        self.edit([opening.changes, closing.changes].concat())
    }

    /// The name of the target that the command makes, as it is written.
    fn target(&self) -> Option<&str> {
        Some(&self.command.arguments.first()?.raw)
    }
}

pub fn for_compile(
    project: &CmakeProject,
    compile: &Compile,
    alternative: &Alternative,
    conflicts: &Conflicts,
) -> Vec<Edit> {
    let finder = Finder { project, compile, alternative, conflicts };
    if let Some(malformed) = &alternative.malformed {
        return finder.reformatted(malformed);
    }
    let mut edits = Vec::new();
    if compile.configuration.known().is_some_and(|name| name != "Debug") {
        edits.extend(finder.writes_of(BUILD_TYPE).map(|site| site.unless_debug()));
    }
    edits.extend(conflicts.remove.iter().flat_map(|removal| finder.without(removal).unwrap_or_default()));
    edits.extend(conflicts.needs_rdc.then(|| finder.with_rdc()).flatten());
    edits.extend(finder.with_flags());
    edits
}

struct Finder<'a> {
    project: &'a CmakeProject,
    compile: &'a Compile,
    alternative: &'a Alternative,
    conflicts: &'a Conflicts,
}

impl Finder<'_> {
    /// The last few commands on the way to the source that assign a variable.
    fn writes_of(&self, variable: &str) -> impl Iterator<Item = Anchor> {
        let (model, own) = (&self.project.model, self.compile.declared.directory);
        let is_near = move |folder| folder == own || model.descent(own).any(|entered| entered.directory == folder);
        let writes =
            model.writes.iter().rev().filter(move |(name, event)| name == variable && is_near(event.directory));
        writes.take(3).filter_map(|(_, event)| Anchor::at(self.project, event.at))
    }

    fn with_flags(&self) -> Vec<Edit> {
        let (effect, model) = (&self.alternative.effect, &self.project.model);
        let missing = [("-g", effect.host != DebugLevel::Full), ("-G", effect.asks_full.is_none())];
        let missing = missing.into_iter().filter(|(_, is_missing)| *is_missing).map(|(flag, _)| flag.to_owned());
        let flags: Vec<_> = missing.chain(self.conflicts.add.iter().cloned()).collect();
        let for_link = self.conflicts.add_to_link.as_ref();
        // The device link reads the folder's variable too.
        let all: Vec<_> = flags.iter().chain(for_link).cloned().collect();
        if all.is_empty() {
            return Vec::new();
        }
        let (variable, line) = debug_lines::for_folder(self.compile, &all);
        let is_native = self.compile.route == Route::Native;
        let enabled = if is_native { model.language.map(|(event, _)| event) } else { model.findcuda };
        let site = |origin| Anchor::at(self.project, origin);
        let declared = self.compile.declared;
        let earlier = enabled.and_then(|event| site(event.at)).into_iter().chain(self.writes_of(variable));
        let later = model.descent(declared.directory).take(1).chain([declared]).filter_map(|event| site(event.at));
        let edits = earlier.map(|site| site.after(&[&line])).chain(later.map(|site| site.before(&[&line])));
        let mut edits: Vec<_> = edits.map(|edit| Edit { folder: Some(declared.directory), ..edit }).collect();
        edits.extend(site(declared.at).filter(|_| is_native).and_then(|site| {
            let lines = debug_lines::for_target(site.target()?, &flags, for_link);
            Some(site.after(&Vec::from_iter(lines.iter().map(String::as_str))))
        }));
        let source = paths::relative(&self.compile.source, &model.directories[declared.directory].source);
        let line = debug_lines::for_source(&source.to_string_lossy(), &flags);
        edits.extend(site(declared.at).filter(|_| is_native && !flags.is_empty()).map(|site| site.after(&[&line])));
        edits
    }

    fn with_rdc(&self) -> Option<Edit> {
        let (site, route) = (Anchor::at(self.project, self.compile.declared.at)?, self.compile.route);
        let (opening, line) =
            (format!("if({IS_DEBUG})"), format!("  {}", debug_lines::separable(route, site.target()?)));
        let lines = [&*opening, &line, "endif()"];
        Some(if route == Route::Native { site.after(&lines) } else { site.before(&lines) })
    }

    fn reformatted(&self, malformed: &Malformed) -> Vec<Edit> {
        match malformed {
            Malformed::List(name, _) => {
                let line = format!("string(REPLACE \";\" \" \" {name} \"${{{name}}}\")");
                self.writes_of(name).map(|site| site.after(&[&line])).collect()
            }
            Malformed::Joined(word) => {
                let site = word.origin().and_then(|origin| Anchor::at(self.project, origin));
                let list = word.text().split_whitespace().collect::<Vec<_>>().join(";");
                Vec::from_iter(site.and_then(|site| Some(site.edit(vec![(span(&site.file, word)?, list)]))))
            }
        }
    }

    fn without(&self, removal: &Removal) -> Option<Vec<Edit>> {
        let argument = self.alternative.command.arguments.iter().find(|argument| argument.index == removal.index)?;
        let site = Anchor::at(self.project, self.alternative.origin(removal.index)?)?;
        let words = &self.alternative.words[argument.index..argument.index + argument.words.len()];
        let is_lto = removal.is_lto;
        let mut edits = match argument.name.as_str() {
            "-gencode" | "-code" | "-arch" => self.with_machine_code(&site, words),
            _ => self.without_words(&site, words),
        };
        // The device link must not go on asking for what the objects no longer hold.
        let on_link: Vec<_> =
            self.compile.link.iter().filter(|word| is_lto && word.text().ends_with("-dlto")).collect();
        edits.retain_mut(|edit| {
            let changes: Option<Vec<_>> =
                on_link.iter().map(|word| Some(outside_debug(&edit.file, span(&edit.file, word)?))).collect();
            let Some(changes) = changes else { return false };
            edit.changes.extend(changes);
            edit.changes.sort_by_key(|(range, _)| range.start);
            edit.changes.dedup_by_key(|(range, _)| range.end);
            true
        });
        if is_lto {
            const OFF: &str = "INTERPROCEDURAL_OPTIMIZATION_DEBUG OFF";
            let target = Anchor::at(self.project, self.compile.declared.at)?;
            edits.push(site.after(&[&format!("set(CMAKE_{OFF})")]));
            edits.push(target.after(&[&format!("set_property(TARGET {} PROPERTY {OFF})", target.target()?)]));
        }
        edits.extend(skip_block(&site));
        Some(edits)
    }

    fn without_words(&self, site: &Anchor, words: &[Value]) -> Vec<Edit> {
        let spans: Option<Vec<_>> = words.iter().map(|word| span(&site.file, word)).collect();
        let mut edits = Vec::new();
        if let Some(spans) = spans.filter(|spans| spans.is_sorted_by(|a, b| a.end < b.start)) {
            let with_gap = |span: &Range<usize>| {
                span.start - usize::from(site.file.text[..span.start].ends_with([' ', ';']))..span.end
            };
            edits.push(site.edit(spans.iter().map(|span| (with_gap(span), String::new())).collect()));
            edits.push(site.edit(spans.into_iter().map(|span| outside_debug(&site.file, span)).collect()));
        }
        let words: Vec<_> = words.iter().map(Value::text).collect();
        edits.extend(self.replaced_in_debug(&words, ""));
        edits
    }

    /// Turns `code=lto_90` into `code=sm_90` in Debug.
    fn with_machine_code(&self, site: &Anchor, words: &[Value]) -> Vec<Edit> {
        let written = words.iter().find_map(|word| {
            let at = word.text().find("lto_")?;
            span(&site.file, &word.slice(at..at + "lto".len()))
        });
        let in_place = written.map(|span| site.edit(vec![(span, "$<IF:$<CONFIG:Debug>,sm,lto>".into())]));
        in_place.into_iter().chain(self.replaced_in_debug(&["lto_"], "sm_")).collect()
    }

    /// Edits that replace some words in the flag variables, when the build type is Debug.
    fn replaced_in_debug(&self, old: &[&str], new: &str) -> Vec<Edit> {
        let one = |(variable, separator): (&str, &str)| {
            let line =
                format!("  string(REPLACE \"{}\" \"{new}\" {variable} \"${{{variable}}}\")", old.join(separator));
            Some(self.writes_of(variable).next()?.after(&[&format!("if({IS_DEBUG})"), &line, "endif()"]))
        };
        let variables = [("CMAKE_CUDA_FLAGS", " "), ("CMAKE_CUDA_FLAGS_DEBUG", " "), ("CUDA_NVCC_FLAGS", ";")];
        variables.into_iter().filter_map(one).collect()
    }
}

/// The bytes of a word, if it stands in this file just as it is.
fn span(file: &File, word: &Value) -> Option<Range<usize>> {
    let start = word.origin().filter(|origin| origin.file == file.start.file)?.offset;
    file.text.get(start..)?.starts_with(word.text()).then(|| start..start + word.text().len())
}

fn outside_debug(file: &File, span: Range<usize>) -> (Range<usize>, String) {
    (span.clone(), format!("$<$<NOT:$<CONFIG:Debug>>:{}>", &file.text[span]))
}

/// Keeps Debug out of the `if` around a command, when all that the block does is set flags.
fn skip_block(site: &Anchor) -> Option<Edit> {
    let around = site.file.syntax.around(site.command.start.offset);
    let (_, clause) = around.iter().rev().nth(1).filter(|(_, clause)| clause.head.name.ends_with("if"))?;
    let sets_flags = |command: &Command| {
        let is_about_flags = command
            .arguments
            .iter()
            .any(|argument| ["CUDA", "NVCC", "INTERPROCEDURAL"].iter().any(|part| argument.raw.contains(part)));
        command.name.ends_with("_options")
            || command.name == "message"
            || is_about_flags && ["set", "string", "list"].iter().any(|start| command.name.starts_with(start))
    };
    let end = clause.head.end - 1;
    let is_safe = clause.body.iter().all(|statement| sets_flags(&statement.clauses[0].head));
    is_safe.then(|| site.edit(vec![(end..end, format!(" AND NOT {IS_DEBUG}"))]))
}
