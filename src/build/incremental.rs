//! Running a build tool no more than it must, on top of what it made the last time.

use std::{collections::BTreeSet, fs, path::PathBuf, time::Duration};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{
    Settings,
    intercept::{self, InterceptConfig},
    proof::Guess,
    supervise,
    tools::{BuildOutputs, BuildSite, Tool},
};
use crate::{
    base::{files, text, workspace},
    project::layout,
    sandbox::{Stamps, Touched, View},
    source::includes,
};

/// Whether a variable differs between two terminals, and means nothing to a build.
fn belongs_to_terminal(name: &str) -> bool {
    const NAMES: &str = "_ PWD OLDPWD SHLVL TERM TMUX DISPLAY WINDOW WINDOWID WINDOWPATH COLUMNS LINES";
    const STARTS: &str = "__ TERM_ TERMINATOR_ TMUX_ SSH_ XDG_ DBUS_ VSCODE_ SLURM_ PBS_ CUBREAK_ CUDA_VISIBLE_";
    NAMES.split(' ').any(|own| name == own) || STARTS.split(' ').any(|start| name.starts_with(start))
}

/// Written after each build that succeeded.
#[derive(Serialize, Deserialize)]
struct Record {
    /// A digest of what every object depends on: the settings and the environment.
    setup: String,
    /// A digest of what was asked for.
    asked: String,
    /// `None` after a trial, whose objects are as the user's own.
    settings: Option<Settings>,
    outputs: BuildOutputs,
}

pub struct Incremental<'a> {
    pub tool: &'a dyn Tool,
    pub site: &'a BuildSite<'a>,
    pub guess: &'a Guess,
    /// The project's sources and headers.
    pub sources: &'a [PathBuf],
    /// What has changed since the user's own build.
    pub edited: &'a [PathBuf],
    pub reuses_objects: bool,
}

/// What a build made and the commands that it ran, or how it failed.
pub type Built = Result<(BuildOutputs, Vec<String>)>;

impl Incremental<'_> {
    fn record_file(&self) -> PathBuf {
        self.site.folder.join("record.json")
    }

    fn inputs_file(&self) -> PathBuf {
        self.site.folder.join("inputs")
    }

    fn setup(&self) -> String {
        let variables: BTreeSet<_> =
            self.site.request.variables.iter().filter(|(name, _)| !belongs_to_terminal(name)).collect();
        workspace::digest([format!("{:?}", (variables, self.guess, self.tool.command_line(), self.reuses_objects))])
    }

    fn asked(&self, config: &InterceptConfig) -> String {
        let BuildSite { wanted, request, .. } = self.site;
        let settings = config.settings.map(|_| request.settings);
        workspace::digest([format!(
            "{:?}",
            (&config.files, &wanted.program, config.cover, settings, &config.instrumentation)
        )])
    }

    /// The last build, and all that builds have looked at, if the next can go on from there.
    fn last(&self) -> Option<(Record, Stamps)> {
        let record: Record = serde_json::from_slice(&fs::read(self.record_file()).ok()?).ok()?;
        (record.setup == self.setup() && self.site.layer.is_intact())
            .then_some((record, Stamps::load(&self.inputs_file())?))
    }

    /// The register cap of the last build, if nothing has changed that could make it needless.
    pub fn last_cap(&self, config: &InterceptConfig) -> Option<u32> {
        let (record, inputs) = self.last()?;
        record.settings?.register_cap.filter(|_| record.asked == self.asked(config) && inputs.are_current())
    }

    /// Builds unless the last build will do. The outer error is cubreak's own.
    pub fn run(&self, config: &InterceptConfig) -> Result<Built> {
        // A trial must not take a debug build's objects for the user's.
        let last = self.last().filter(|(record, _)| config.settings.is_some() || record.settings.is_none());
        let changed = last.as_ref().map(|(_, inputs)| Vec::from_iter(inputs.changed().map(PathBuf::from)));
        let (record, inputs) = last.unzip();
        let is_as_asked = record
            .as_ref()
            .is_some_and(|record| record.asked == self.asked(config) && record.settings == config.settings);
        let is_current = is_as_asked && changed.as_ref().is_some_and(Vec::is_empty);
        // A listing starts from the user's objects each time.
        let is_as_asked = is_as_asked && !config.only_lists;
        let last_settings = record.as_ref().and_then(|record| record.settings);
        let always_runs = self.tool.tracks_changes() && !config.only_lists;
        if let Some(record) = record.filter(|_| is_current && !always_runs) {
            return Ok(Ok((record.outputs, Vec::new())));
        }
        fs::remove_file(self.record_file()).ok();
        if changed.is_none() && !always_runs || config.only_lists {
            self.site.layer.clear()?;
            [&self.site.out, &config.log()].into_iter().try_for_each(|folder| workspace::remove_tree(folder))?;
        }

        let mut stamps = Stamps::default();
        stamps.add(self.sources.iter().cloned());
        let mut view = View::open(&self.site.layer)?;
        // Until a debug build has seen the edits, a trial's objects may be older than they are.
        let edited =
            [changed.as_deref().unwrap_or_default(), if last_settings.is_none() { self.edited } else { &[] }].concat();
        self.make_stale(&mut view, config, &edited, is_as_asked, last_settings)?;
        let built = supervise::run(self.tool, self.site, self.guess, config, &mut view);
        stamps.extend(view.close()?);
        let Ok((outputs, commands)) = built else { return Ok(built) };

        // Nothing is noted of a tool that is not traced as it reads.
        stamps
            .add(config.logged().into_iter().flat_map(|(_, compile)| compile.read.into_iter().chain(compile.sources)));
        inputs.into_iter().for_each(|older| stamps.carry_over(older));
        stamps.renew(outputs.files.iter().map(|(_, new)| new.clone()));
        stamps.save(&self.inputs_file())?;
        let record = Record { setup: self.setup(), asked: self.asked(config), settings: config.settings, outputs };
        workspace::write_whole(&self.record_file(), serde_json::to_vec(&record)?)?;
        Ok(Ok((record.outputs, commands)))
    }

    /// Makes the tool see a need for every compile that must change, and for the links above them.
    fn make_stale(
        &self,
        view: &mut View,
        config: &InterceptConfig,
        edited: &[PathBuf],
        is_as_asked: bool,
        last: Option<Settings>,
    ) -> Result<()> {
        let BuildSite { wanted, request, .. } = self.site;
        let (is_debug, is_first) = (config.settings.is_some(), last.is_none());
        let gpus = |settings: Settings| (settings.gpu, settings.architectures, settings.cpu_runtime);
        // Many Makefiles tie their objects neither to headers nor to themselves.
        let build_files = self.tool.build_files();
        let everything = is_debug && edited.iter().any(|file| build_files.contains(file))
            || is_debug && is_first && (!self.reuses_objects || request.settings.asserts)
            || is_debug && !is_as_asked && request.covers_every_file();
        let every_cuda_file = !is_as_asked && (is_debug && wanted.every_cuda_file || wanted.is_vague)
            || !is_debug && wanted.files.is_empty()
            || last.is_some_and(|last| gpus(last) != gpus(request.settings));
        let mut stale: BTreeSet<_> = edited.iter().cloned().chain(includes::includers(edited, self.sources)).collect();
        stale.extend(config.files.iter().filter(|_| !is_as_asked).cloned());

        for (entry, compile) in config.logged() {
            let is_edited = compile.read.iter().chain(&compile.sources).any(|file| edited.contains(file));
            let is_affected = is_edited || !is_as_asked && (compile.is_debugged || config.covers(&compile));
            if is_affected || compile.is_cuda && !is_as_asked {
                self.tool.forget(&compile);
            }
            stale.extend(compile.sources.into_iter().filter(|_| is_affected));
            if is_affected || compile.failure.is_some() {
                fs::remove_file(entry)?;
            }
        }
        // A touched header would have all its includers compiled, which are known here already.
        stale.retain(|file| layout::is_compiled(file) || edited.contains(file));
        stale.extend(every_cuda_file.then(|| likely_cuda(self.sources)).into_iter().flatten());
        let age_of = move |file: &std::path::Path| {
            let is_source = layout::is_compiled(file);
            let is_touched = stale.contains(file) || everything && is_source || every_cuda_file && files::is_cuda(file);
            // An object that is newer than the program counts as edited, and must still be older than its source.
            is_touched.then_some(Duration::from_micros((!is_source).into()))
        };
        view.touched = Some(Touched { age_of: Box::new(age_of), for_variable: intercept::INTERCEPTOR });
        for holder in wanted.holders.iter().filter(|_| !is_as_asked && !self.tool.is_recorded()) {
            view.hide(holder)?;
        }
        Ok(())
    }
}

/// The C++ that may be compiled as CUDA: what has a kernel or a launch, or all of it where there is no `.cu` file.
fn likely_cuda(sources: &[PathBuf]) -> Vec<PathBuf> {
    let has_none = !sources.iter().any(|file| files::is_cuda(file));
    let has_kernel = |text: String| text.contains("__global__") || text.contains("<<<");
    let compiled = sources.iter().filter(|file| layout::is_compiled(file));
    compiled.filter(|file| has_none || text::read(file).is_ok_and(has_kernel)).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_of_the_build_is_not_taken_for_the_terminals() {
        assert!(["_", "LINES", "TERM", "TMUX_PANE", "SSH_TTY"].into_iter().all(belongs_to_terminal));
        assert!(!["WINDOW_SIZE", "LINESEARCH", "TERMS", "_GLIBCXX_USE_CXX11_ABI"].into_iter().any(belongs_to_terminal));
    }
}
