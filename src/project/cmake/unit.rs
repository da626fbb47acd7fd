//! A compile as the facts that rules judge. Where a command was recorded for it, that wins.

use std::path::Path;

use super::{
    CmakeProject,
    compile::Compile,
    diagnose::fault_in_command,
    language::{
        files::Origin,
        value::{Value, shown},
    },
    model::Route,
    prediction::{Alternative, Prediction},
};
use crate::{
    base::{arch::Arch, level::DebugLevel, paths, text},
    facts::unit::{Cause, CauseKind, System, Unit, WrongArchitectures},
    nvcc::CompilerCommand,
};

impl CmakeProject {
    pub(super) fn recorded_unit(&self, file: &Path, command: &CompilerCommand, gpu: Option<Arch>) -> Unit {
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

    fn take_from(
        &self,
        command: &CompilerCommand,
        unit: &mut Unit,
        gpu: Option<Arch>,
        alternative: Option<&Alternative>,
    ) {
        let effect = command.effect();
        unit.flags = command.words().iter().skip(1).map(|word| shown(word)).collect();
        (unit.level, unit.host_level) = (Some(effect.device), Some(effect.host));
        unit.wrong_architectures = gpu.and_then(|gpu| self.wrong_architectures(command, alternative, gpu));
    }

    pub(super) fn unit(&self, compile: &Compile, recorded: Option<&CompilerCommand>, gpu: Option<Arch>) -> Unit {
        let prediction = Prediction::of(compile);
        let level = recorded
            .map(|command| command.effect().device)
            .filter(|_| prediction.alternatives[0].malformed.is_none())
            .or(prediction.level());
        let alternative = prediction
            .alternatives
            .iter()
            .min_by_key(|alternative| (Some(alternative.effect.device) != level, alternative.effect.device));
        let alternative = alternative.unwrap_or(&prediction.alternatives[0]);
        let native = self.compiles.first_of(Route::Native).filter(|_| compile.route == Route::Findcuda);
        let mut unit = Unit {
            file: compile.source.clone(),
            system: if compile.route == Route::Findcuda { System::Findcuda } else { System::Cmake },
            target: compile.target.as_deref().map(shown),
            configuration: compile.configuration.known().filter(|name| !name.is_empty()).map(String::from),
            declared: Some(self.place(compile.declared.at)),
            line_info: alternative
                .effect
                .asks_lines
                .and_then(|index| alternative.origin(index))
                .map(|origin| self.place(origin)),
            stripped: self.stripping(compile).map(|origin| self.place(origin)),
            native_target: native.map(|native| self.place(native.declared.at)),
            ..Unit::default()
        };
        let names_architectures =
            |text: &str| text.contains("sm_") || text.contains("compute_") || text.contains("arch");
        let has_unknown_architectures =
            alternative.words.iter().any(|word| word.known().is_none() && names_architectures(word.text()));
        let has_sure_architectures = compile
            .flags
            .iter()
            .flat_map(|flags| flags.value().guards_where(names_architectures))
            .all(|guard| guard.given(compile.exists).unknown_origin().is_none());
        self.take_from(
            recorded.unwrap_or(&alternative.command),
            &mut unit,
            gpu.filter(|_| {
                recorded.is_some()
                    || has_sure_architectures && !alternative.has_wild_words() && !has_unknown_architectures
            }),
            Some(alternative),
        );
        unit.level = level;
        if recorded.is_none() {
            unit.host_level =
                prediction.host_level().filter(|&level| level == DebugLevel::Full || !alternative.has_wild_words());
        }
        let request = alternative.request().map(|origin| self.place(origin));
        unit.cause = match (level, recorded) {
            (Some(DebugLevel::Full), _) => Cause { with: request.or(unit.declared.clone()), ..Cause::default() },
            (None, _) => Cause {
                kind: CauseKind::Unknown,
                at: prediction.unknown.map(|origin| self.place(origin)),
                remedy: Some(
                    "run `cubreak check --trace`, which lets CMake configure a copy, or check a build folder".into(),
                ),
                ..Cause::default()
            },
            (_, Some(command))
                if command.effect().asks_full.is_some()
                    && alternative.effect.obstacles.is_empty()
                    && alternative.malformed.is_none() =>
            {
                Cause { at: unit.declared.clone(), with: request, ..fault_in_command(command) }
            }
            _ if alternative.effect.device == DebugLevel::Full => Cause {
                kind: CauseKind::NotRecorded,
                at: request,
                remedy: Some(format!(
                    "run `cmake --build {}`, which configures it again",
                    text::quoted(&paths::shown(&self.setup.binary))
                )),
                ..Cause::default()
            },
            _ => self.diagnose(compile, alternative),
        };
        unit
    }

    fn stripping(&self, compile: &Compile) -> Option<Origin> {
        let strips = |word: &&Value| {
            let mut options = word.text().trim_start_matches("LINKER:").split(',');
            word.given(compile.exists).is_settled()
                && options.any(|option| CompilerCommand::STRIP_OPTIONS.contains(&option))
        };
        let after_link = self.model.strips.iter().find(|(target, _)| Some(target) == compile.target.as_ref());
        compile.link.iter().find(strips).and_then(Value::origin).or(after_link.map(|(_, at)| *at))
    }

    fn wrong_architectures(
        &self,
        command: &CompilerCommand,
        alternative: Option<&Alternative>,
        gpu: Arch,
    ) -> Option<WrongArchitectures> {
        let targets = command.targets_without(gpu)?;
        let options = alternative
            .iter()
            .flat_map(|alternative| alternative.command.arguments.iter().map(move |argument| (alternative, argument)));
        let mut options =
            options.filter(|(_, argument)| CompilerCommand::ARCHITECTURE_OPTIONS.contains(&argument.name.as_str()));
        // The number is what is to be changed, and it may be written elsewhere than the option.
        let option =
            options.next().map(|(alternative, argument)| &alternative.words[argument.index + argument.words.len() - 1]);
        let origin = option.and_then(|word| {
            word.slice(word.text().find(|c: char| c.is_ascii_digit()).unwrap_or(0)..word.text().len()).origin()
        });
        let number = gpu.bare();
        let remedy = match (origin.filter(|&origin| self.files.get(origin).command_at(origin).is_some()), option) {
            (None, _) => format!("configure with -DCMAKE_CUDA_ARCHITECTURES={number}"),
            (_, Some(word)) if word.text().starts_with("--generate-code=") => format!("add {number} to this list"),
            _ => format!("add `-gencode=arch=compute_{number},code=sm_{number}` here"),
        };
        let built = targets.iter().map(|target| target.product()).collect();
        Some(WrongArchitectures { gpu: gpu.to_string(), built, at: origin.map(|origin| self.place(origin)), remedy })
    }
}
