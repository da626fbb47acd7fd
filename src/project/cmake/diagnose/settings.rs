//! Causes that lie in how the project is configured. Each is proved by evaluating it the other way.

use super::{Diagnoser, Diagnosis, Remedy};
use crate::{
    base::text,
    facts::unit::CauseKind,
    project::cmake::{
        Change,
        language::files::Origin,
        prediction::Prediction,
        presets::Preset,
        setup::{BUILD_TYPE, CONFIGURATIONS},
    },
};

impl Diagnoser<'_> {
    /// Where the source's `-G` is written after a change, if the change gives it full debug info.
    fn cured_by(&self, change: &Change) -> Option<Origin> {
        let variant = self.project.variant(change)?;
        let prediction = Prediction::of(variant.counterpart(self.compile)?);
        prediction.is_full().then(|| prediction.alternatives[0].request().unwrap_or(self.compile.declared.at))
    }

    /// The advice to make a change.
    fn making(&self, change: &Change, text: impl Into<Remedy>) -> Remedy {
        Remedy { conflicts: self.conflicts_after(change), ..text.into() }
    }

    /// The line of the project that gives the source's folder its build type.
    fn build_type_line(&self) -> Option<Origin> {
        let origin = self.compile.configuration.origin()?;
        let mut writes =
            self.project.model.writes.iter().rev().filter(|(name, _)| name == BUILD_TYPE).map(|(_, event)| event);
        let holding = writes.clone().find(|event| self.project.is_same_command(event.at, origin)).map(|_| origin);
        holding.or_else(|| writes.find(|event| self.descends_from(event.directory)).map(|event| event.at))
    }

    pub(super) fn forced_build_type(&self) -> Option<Diagnosis> {
        let forced = self.compile.configuration.known().filter(|name| !name.eq_ignore_ascii_case("Debug"))?;
        let at = self.build_type_line()?;
        // A default gives way when Debug is asked for.
        if !self.project.setup.is_debug() {
            let debug = self.project.variant(&Change::configuration("Debug"))?;
            debug.counterpart(self.compile)?.configuration.known().filter(|name| *name == forced)?;
        }
        let waiting = self
            .project
            .clues()
            .in_code
            .iter()
            .copied()
            .find(|&flag| self.is_in_reach(&self.project.files.get(flag).path));
        let start = "make it a default: put it inside `if(NOT CMAKE_BUILD_TYPE)`";
        let remedy =
            if waiting.is_some() { start.into() } else { self.add_to_folder().after(&format!("{start}, and ")) };
        Some(self.found(CauseKind::ForcedBuildType, at, waiting, remedy).named(forced))
    }

    pub(super) fn debug_would_do(&self) -> Option<Diagnosis> {
        let at =
            (self.project.setup.configuration != "Debug").then(|| self.cured_by(&Change::configuration("Debug")))??;
        Some(self.found(CauseKind::WrongConfiguration, at, self.decision(at), self.build_debug().into()).named("Debug"))
    }

    /// The line that keeps this configuration from the `-G` at `flag`.
    fn decision(&self, flag: Origin) -> Option<Origin> {
        let condition = || self.project.conditions_around(flag).pop().map(|condition| condition.start);
        let in_preset = self.compile.configuration.origin().filter(|_| self.project.setup.preset.is_some());
        self.build_type_line().or_else(condition).or(in_preset)
    }

    /// What is at fault in Debug, when another configuration is judged and shows nothing of its own.
    pub(super) fn cause_in_debug(&self) -> Option<Diagnosis> {
        if self.project.setup.is_debug() || !self.project.has_flag_anywhere() {
            return None;
        }
        let debug = self.project.variant(&Change::configuration("Debug"))?;
        let compile = debug.counterpart(self.compile)?;
        let prediction = Some(Prediction::of(compile)).filter(|prediction| prediction.unknown.is_none())?;
        let mut found = Diagnoser::new(&debug, compile, &prediction.alternatives[0]).cause();
        found.remedy.is_for_debug = true;
        Some(found).filter(|found| !matches!(found.cause.kind, CauseKind::NeverRequested | CauseKind::LineinfoOnly))
    }

    pub(super) fn in_other_configuration(&self) -> Option<Diagnosis> {
        let clues = Some(self.project.clues()).filter(|_| self.project.has_flag_anywhere())?;
        let mut names = CONFIGURATIONS.into_iter().chain(clues.configurations.iter().map(String::as_str));
        let (name, at) = names.find_map(|name| Some((name, self.cured_by(&Change::configuration(name))?)))?;
        let remedy = match name.eq_ignore_ascii_case("Debug") {
            true => self.making(
                &Change::configuration(name),
                format!("compare with \"Debug\", as letter case counts here, or configure with -D{BUILD_TYPE}={name}"),
            ),
            false => self.add_to_folder().after(&format!("configure with -D{BUILD_TYPE}={name}, or ")),
        };
        Some(self.found(CauseKind::WrongConfiguration, at, self.decision(at), remedy).named(name))
    }

    pub(super) fn behind_switch(&self) -> Option<Diagnosis> {
        let (change, flag) =
            self.project.clues().changes.iter().find_map(|change| Some((change, self.cured_by(change)?)))?;
        let (name, remedy) = match change {
            Change::Define(entries) => {
                let options = entries.iter().map(|(name, value)| format!("-D{name}={value}"));
                (&entries[0].0, format!("configure with {}", text::command_line(options)))
            }
            Change::Export(name, value) => {
                (name, format!("configure with {name}={} in the environment", text::quoted(value)))
            }
            Change::Preset(_) => return None,
        };
        let switch = self.project.model.switches.get(name).map(|switch| switch.at);
        let at = switch.or_else(|| self.project.conditions_around(flag).pop().map(|condition| condition.start));
        Some(
            self.found(CauseKind::BehindOption, at.unwrap_or(flag), Some(flag), self.making(change, remedy))
                .named(name),
        )
    }

    pub(super) fn behind_preset(&self) -> Option<Diagnosis> {
        const MAX_TRIED: usize = 8;
        let setup = &self.project.setup;
        let mentions_flag = |name: &String| {
            let variables = Preset::load(&setup.source, name).map(|preset| preset.variables).unwrap_or_default();
            variables.contains_key("CMAKE_TOOLCHAIN_FILE")
                || variables.values().any(|(value, _)| value.contains("-G") || value.contains("device-debug"))
        };
        let names = self.project.clues().presets.iter().filter(|name| Some(*name) != setup.preset.as_ref());
        let (name, at) = names
            .filter(|name| mentions_flag(name))
            .take(MAX_TRIED)
            .find_map(|name| Some((name, self.cured_by(&Change::Preset(name.clone()))?)))?;
        let remedy = format!(
            "configure with `cmake --preset {0}`; `cubreak check --preset {0}` judges that build",
            text::quoted(name)
        );
        let remedy = self.making(&Change::Preset(name.clone()), remedy);
        Some(self.found(CauseKind::BehindOption, at, None, remedy).named(format!("the preset `{name}`")))
    }
}
