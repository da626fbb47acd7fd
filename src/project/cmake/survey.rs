//! A project's compiles as the facts that rules judge, held against the recorded commands, which win.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::{Context, Result};

use super::{
    Change, Project,
    compile::Compile,
    diagnose::fault_in_command,
    language::{
        files::{Files, Origin},
        value::{Value, shown},
    },
    model::Route,
    prediction::{Outcome, Prediction},
    setup::Setup,
    traced,
};
use crate::{
    base::{arch::Arch, level::DebugLevel, paths, text},
    facts::unit::{Cause, CauseKind, System, Unit, WrongArchitectures},
    nvcc::{Code, CompilerCommand},
    project::{
        blame::{Gap, MacroSwitch, Question, Settings, Survey},
        recorded::{BuildFolder, Graph},
    },
};

/// Every CUDA source of the project at `source`, as `build` or else `settings` configure it.
pub fn survey(source: &Path, build: Option<&BuildFolder>, settings: &Settings) -> Result<Survey> {
    let files = Rc::new(Files::default());
    let setup = Setup::new(source, build, settings, &files)?;
    let is_as_recorded = settings.definitions.is_empty()
        && settings.preset.is_none()
        && (settings.configuration.is_none() || setup.is_multi_config());
    let (project, recorded) = if settings.trace {
        let (project, graph, mirror) = traced::configure(setup, files, build)?;
        let recorded = recorded_compiles(&graph, &project.setup).into_iter();
        let recorded = recorded.map(|(file, command)| (mirror.original_of(&file).unwrap_or(file), command)).collect();
        (project, Some(recorded))
    } else {
        let graph = build.filter(|_| is_as_recorded).map(BuildFolder::graph).transpose()?;
        let recorded = graph.map(|graph| recorded_compiles(&graph, &setup));
        (Project::evaluate(setup, files)?, recorded)
    };
    let options = project.options();
    let with_options = |unit| Unit { options: options.clone(), ..unit };
    Ok(match recorded {
        Some(recorded) => {
            let units = recorded.iter().map(|(file, command)| project.recorded_unit(file, command, settings.gpu));
            Survey { units: units.map(with_options).collect(), gaps: Vec::new() }
        }
        None => {
            let units = project.compiles.all.iter().map(|compile| project.unit(compile, None, settings.gpu));
            Survey { units: units.map(with_options).collect(), gaps: project.gaps() }
        }
    })
}

/// The compiles of one source in a build folder.
pub fn source(question: &Question) -> Result<Vec<Unit>> {
    let project = project_for(question)?;
    let units = match question.command {
        Some(command) => vec![project.recorded_unit(question.source, command, question.gpu)],
        None => project.compiles_of(question.source).map(|compile| project.unit(compile, None, question.gpu)).collect(),
    };
    Ok(units.into_iter().map(|unit| Unit { options: project.options(), ..unit }).collect())
}

/// What would make a macro defined for a source or, without `wanted`, undefined.
pub fn macro_switch(question: &Question, name: &str, wanted: bool) -> Result<Option<MacroSwitch>> {
    let project = project_for(question)?;
    let is_part_of_name = |c: char| c.is_alphanumeric() || c == '_';
    let (spots, _) = project.mentions(|text| {
        let is_whole = |at: usize| {
            (!text[..at].ends_with(is_part_of_name) || text[..at].ends_with("-D"))
                && !text[at + name.len()..].starts_with(is_part_of_name)
        };
        text.match_indices(name).map(|(at, _)| at).filter(|&at| is_whole(at)).collect()
    });
    let definition = |project: &Project| -> Option<Option<Origin>> {
        let compile = project.compile_for(question.source, question.command)?;
        let outcome = Prediction::of(compile).outcomes.swap_remove(0);
        let defines =
            |word: &&Value| word.text().strip_prefix("-D").unwrap_or(word.text()).split('=').next() == Some(name);
        outcome.command.defines(name).then(|| outcome.words.iter().find(defines).and_then(Value::origin))
    };
    let now = definition(&project);
    let changes = project.changes_near(&spots, &[&name.to_uppercase()]).into_iter();
    for change in changes
        .chain([Change::Define(vec![("CMAKE_BUILD_TYPE".into(), "Debug".into())])])
        .filter(|_| now.is_some() != wanted)
    {
        let (Change::Define(entries), Some(variant)) = (&change, project.variant(&change)) else { continue };
        let then = definition(&variant);
        if then.is_some() == wanted && variant.compile_for(question.source, question.command).is_some() {
            let options = text::command_line(entries.iter().map(|(name, value)| format!("-D{name}={value}")));
            let option = project.model.switches.get(&entries[0].0).map(|switch| project.place(switch.at));
            let definition = then.or(now).flatten().map(|origin| project.place(origin));
            return Ok(Some(MacroSwitch { definition, option, remedy: format!("configure with {options}") }));
        }
    }
    // An option of the macro's own name reaches the source through a configured header.
    if let Some(switch) = project.model.switches.get(name).filter(|switch| switch.declared) {
        let remedy = format!("configure with -D{name}={}", if wanted { "ON" } else { "OFF" });
        return Ok(Some(MacroSwitch { definition: None, option: Some(project.place(switch.at)), remedy }));
    }
    let remedy = if wanted {
        format!("make this definition of {name} reach the file")
    } else {
        format!("remove this definition of {name}")
    };
    let spot = now.flatten().or(spots.first().copied());
    Ok(spot.map(|spot| MacroSwitch { definition: Some(project.place(spot)), option: None, remedy }))
}

fn project_for(question: &Question) -> Result<Project> {
    let build = question.build.context("there is no build folder")?;
    let source = build.source.as_ref().context("the build folder does not name its sources")?;
    let files = Rc::new(Files::default());
    let mut setup = Setup::new(source, Some(build), &Settings::default(), &files)?;
    if let Some(name) = question.command.and_then(|command| configuration_of(command, &setup)) {
        setup.configuration = name;
    }
    Project::evaluate(setup, files)
}

/// The configuration that a command of a multi-config build belongs to, which is a folder in its object's path.
fn configuration_of(command: &CompilerCommand, setup: &Setup) -> Option<String> {
    let object = Path::new(command.value("-o")?);
    let names = setup.cached("CMAKE_CONFIGURATION_TYPES").split(';').chain(super::setup::CONFIGURATIONS);
    names.filter(|_| setup.is_multi_config()).find(|&name| object.iter().any(|part| part == name)).map(String::from)
}

fn recorded_compiles(graph: &Graph, setup: &Setup) -> Vec<(PathBuf, CompilerCommand)> {
    let is_judged = |command: &CompilerCommand| {
        configuration_of(command, setup).is_none_or(|name| name.eq_ignore_ascii_case(&setup.configuration))
    };
    let steps = graph.steps.iter().filter_map(|step| {
        Some((step, step.command().filter(|command| command.compiles_cuda() && is_judged(command))?))
    });
    steps.flat_map(|(step, command)| step.sources().map(|source| (source, command.clone()))).collect()
}

impl Project {
    fn compiles_of(&self, file: &Path) -> impl Iterator<Item = &Compile> {
        let is_file = move |compile: &&Compile| {
            compile.source == file
                || compile.source.file_name() == file.file_name() && paths::real(&compile.source) == file
        };
        self.compiles.all.iter().filter(is_file)
    }

    /// The compile that a recorded command carries out. Its object lies in a folder named after the target.
    fn compile_for(&self, file: &Path, command: Option<&CompilerCommand>) -> Option<&Compile> {
        let object = Path::new(command.and_then(|command| command.value("-o")).unwrap_or_default());
        let is_own = |compile: &&Compile| {
            compile.target.as_ref().is_some_and(|target| object.iter().any(|part| *part == *format!("{target}.dir")))
        };
        self.compiles_of(file)
            .find(is_own)
            .or_else(|| self.compiles_of(file).min_by_key(|compile| compile.target.is_some()))
    }

    fn recorded_unit(&self, file: &Path, command: &CompilerCommand, gpu: Option<Arch>) -> Unit {
        if let Some(compile) = self.compile_for(file, Some(command)) {
            return Unit { file: file.into(), ..self.unit(compile, Some(command), gpu) };
        }
        let mut unit = Unit { file: file.into(), ..Unit::default() };
        self.take_from(command, &mut unit, gpu, None);
        if unit.level != Some(DebugLevel::Full) {
            unit.cause = fault_in_command(command);
        }
        unit
    }

    fn take_from(&self, command: &CompilerCommand, unit: &mut Unit, gpu: Option<Arch>, outcome: Option<&Outcome>) {
        let effect = command.effect();
        unit.flags = command.words().iter().skip(1).map(|word| shown(word)).collect();
        (unit.level, unit.host_level) = (Some(effect.device), Some(effect.host));
        unit.wrong_architectures = gpu.and_then(|gpu| self.wrong_architectures(command, outcome, gpu));
    }

    fn unit(&self, compile: &Compile, recorded: Option<&CompilerCommand>, gpu: Option<Arch>) -> Unit {
        let prediction = Prediction::of(compile);
        let level = recorded
            .map(|command| command.effect().device)
            .filter(|_| prediction.outcomes[0].malformed.is_none())
            .or(prediction.level());
        let outcome = prediction
            .outcomes
            .iter()
            .min_by_key(|outcome| (Some(outcome.effect.device) != level, outcome.effect.device));
        let outcome = outcome.unwrap_or(&prediction.outcomes[0]);
        let native =
            self.compiles.all.iter().find(|other| compile.route == Route::Findcuda && other.route == Route::Native);
        let mut unit = Unit {
            file: compile.source.clone(),
            system: if compile.route == Route::Findcuda { System::Findcuda } else { System::Cmake },
            target: compile.target.as_deref().map(shown),
            configuration: compile.configuration.known().filter(|name| !name.is_empty()).map(String::from),
            declared: Some(self.place(compile.declared.at)),
            line_info: outcome
                .effect
                .asks_lines
                .and_then(|index| outcome.origin(index))
                .map(|origin| self.place(origin)),
            stripped: self.stripping(compile).map(|origin| self.place(origin)),
            native_target: native.map(|native| self.place(native.declared.at)),
            ..Unit::default()
        };
        let names_architectures =
            |text: &str| text.contains("sm_") || text.contains("compute_") || text.contains("arch");
        let has_sure_architectures = compile
            .flags
            .iter()
            .flat_map(|flags| flags.value().guards_where(names_architectures))
            .all(|guard| guard.given(compile.exists).doubt().is_none());
        self.take_from(
            recorded.unwrap_or(&outcome.command),
            &mut unit,
            gpu.filter(|_| recorded.is_some() || has_sure_architectures && !outcome.has_wild_words()),
            Some(outcome),
        );
        unit.level = level;
        if recorded.is_none() {
            unit.host_level =
                prediction.host_level().filter(|&level| level == DebugLevel::Full || !outcome.has_wild_words());
        }
        let request = outcome.request().map(|origin| self.place(origin));
        unit.cause = match (level, recorded) {
            (Some(DebugLevel::Full), _) => Cause { with: request.or(unit.declared.clone()), ..Cause::default() },
            (None, _) => Cause {
                kind: CauseKind::Unknown,
                at: prediction.doubt.map(|origin| self.place(origin)),
                remedy: Some(
                    "run `cubreak check --trace`, which lets CMake configure a copy, or check a build folder".into(),
                ),
                ..Cause::default()
            },
            (_, Some(command))
                if command.effect().asks_full.is_some()
                    && outcome.effect.obstacles.is_empty()
                    && outcome.malformed.is_none() =>
            {
                Cause { at: unit.declared.clone(), with: request, ..fault_in_command(command) }
            }
            _ if outcome.effect.device == DebugLevel::Full => Cause {
                kind: CauseKind::NotRecorded,
                at: request,
                remedy: Some(format!(
                    "run `cmake --build {}`, which configures it again",
                    text::quoted(&paths::shown(&self.setup.binary))
                )),
                ..Cause::default()
            },
            _ => self.diagnose(compile, outcome),
        };
        unit
    }

    fn stripping(&self, compile: &Compile) -> Option<Origin> {
        let strips = |word: &&Value| {
            let mut options = word.text().trim_start_matches("LINKER:").split(',');
            word.given(compile.exists).is_settled()
                && options.any(|option| ["-s", "--strip-all", "--strip-debug"].contains(&option))
        };
        let after_link = self.model.strips.iter().find(|(target, _)| Some(target) == compile.target.as_ref());
        compile.link.iter().find(strips).and_then(Value::origin).or(after_link.map(|(_, at)| *at))
    }

    fn wrong_architectures(
        &self,
        command: &CompilerCommand,
        outcome: Option<&Outcome>,
        gpu: Arch,
    ) -> Option<WrongArchitectures> {
        let targets = command.targets().filter(|targets| !targets.iter().any(|target| target.runs_on(gpu)))?;
        let name = |code| match code {
            Code::Machine(arch) | Code::Lto(arch) => arch.to_string(),
            Code::Ptx(arch) => format!("compute_{}", arch.bare()),
        };
        let options = outcome
            .iter()
            .flat_map(|outcome| outcome.command.arguments.iter().map(move |argument| (outcome, argument)));
        let mut options = options
            .filter(|(_, argument)| ["-gencode", "-arch", "-code", "--offload-arch"].contains(&argument.name.as_str()));
        // The number is what is to be changed, and it may be written elsewhere than the option.
        let option =
            options.next().map(|(outcome, argument)| &outcome.words[argument.index + argument.words.len() - 1]);
        let origin = option.and_then(|word| {
            word.slice(word.text().find(|c: char| c.is_ascii_digit()).unwrap_or(0)..word.text().len()).origin()
        });
        let number = gpu.bare();
        let remedy = match (origin.filter(|&origin| self.files.get(origin).command_at(origin).is_some()), option) {
            (None, _) => format!("configure with -DCMAKE_CUDA_ARCHITECTURES={number}"),
            (_, Some(word)) if word.text().starts_with("--generate-code=") => format!("add {number} to this list"),
            _ => format!("add `-gencode=arch=compute_{number},code=sm_{number}` here"),
        };
        let built = targets.iter().map(|target| name(target.code)).collect();
        Some(WrongArchitectures { gpu: gpu.to_string(), built, at: origin.map(|origin| self.place(origin)), remedy })
    }

    fn options(&self) -> BTreeMap<String, String> {
        let names =
            self.model.switches.iter().filter(|(name, switch)| switch.declared || self.setup.cache.contains_key(*name));
        names.filter_map(|(name, _)| Some((name.clone(), self.model.variable(0, name).known()?.into()))).collect()
    }

    /// What keeps the list of sources from being whole.
    fn gaps(&self) -> Vec<Gap> {
        let gap = |at: Origin, what: String| Gap { at: Some(self.place(at)), what };
        let mut gaps: Vec<_> = self.compiles.gaps.iter().map(|(at, what)| gap(*at, what.clone())).collect();
        if let Some((at, message)) = self.model.refusal() {
            gaps.push(gap(
                at,
                format!("CMake would stop here: {}", shown(&message.split_whitespace().collect::<Vec<_>>().join(" "))),
            ));
        } else if self.compiles.all.is_empty() {
            let builds_cuda =
                |change: &Change| self.variant(change).is_some_and(|variant| !variant.compiles.all.is_empty());
            if let Some(Change::Define(entries)) =
                self.changes_near(&[], &["CUDA", "GPU"]).into_iter().find(builds_cuda)
            {
                let (name, value) = &entries[0];
                gaps.extend(self.model.switches.get(name).map(|switch| {
                    gap(switch.at, format!("CUDA is built only with -D{name}={value}; pass that to `check`"))
                }));
            }
        }
        gaps.dedup();
        gaps
    }
}
