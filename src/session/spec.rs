//! From a debug copy to what is launched.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{DebugRequest, Reruns, Resolved, retry::Attempt};
use crate::{
    backend::Backend,
    base::{place::Place, workspace::Workspace},
    build::Prepared,
    debugger::{Breakpoint, Debugger, Entry, LaunchSpec, Mode, children},
    instrument::Kind,
    interpose, jit,
    project::model::Project,
    project::python,
    verdict::Program,
};

/// Runs a wrapper, since gdb cannot start a script.
const ENV: &str = "/usr/bin/env";

pub struct Launch<'a> {
    pub request: &'a DebugRequest,
    pub attempt: &'a Attempt,
    pub resolved: &'a Resolved,
    pub prepared: &'a Prepared,
}

impl Launch<'_> {
    /// Also gives the capture of run-time kernels, if there is one.
    pub fn spec(
        &self,
        mode: Mode,
        debugger: Debugger,
        backend: &dyn Backend,
    ) -> Result<(LaunchSpec, Option<jit::Run>)> {
        let Self { request, attempt, resolved, prepared } = *self;
        let build = &prepared.build;
        let breakpoints = prepared.breakpoints.iter().map(|(facts, targets)| Breakpoint {
            location: facts.location.clone(),
            function: facts.function.clone().unwrap_or_else(|| "its function".into()),
            targets: targets.clone(),
            ..Breakpoint::default()
        });
        let serialized = prepared.sites.iter().map(|(site, _)| site).find(|site| site.kind == Kind::SerializeLanes);
        let mut spec = LaunchSpec {
            processor: request.processor,
            mode,
            entry: request.entry.clone(),
            debugger,
            program: build.program.clone(),
            arguments: [&build.arguments[..], &request.arguments].concat(),
            environment: build.environment.clone(),
            unset: build.unset.clone(),
            folder: build.folder.clone(),
            started_in: request.build.folder.clone(),
            gpu: resolved.build.settings.gpu,
            breakpoints: breakpoints.collect(),
            restored: attempt.restored.clone(),
            readings: request.readings.clone(),
            timeout: request.timeout,
            generated_sources: build.written_sources.clone(),
            blocking: request.blocking && request.entry == Entry::Run,
            on_launch: request.on_launch,
            sanitizes: request.sanitize.is_some(),
            own_files: prepared.debuggable.clone(),
            serialized: serialized.map(|site| Place::line(&site.file, site.line)),
            ends_on_warp_fault: request.reruns == Reruns::Always && attempt.may_isolate_fault(request),
            ..LaunchSpec::default()
        };
        let capture = resolved.capture.as_ref().map(|plan| jit::Run::arrange(plan, &resolved.build, &mut spec));
        let capture = capture.transpose()?;
        for breakpoint in &mut spec.breakpoints {
            let typed = attempt.added.iter().find(|typed| typed.copy_for.as_ref() == Some(&breakpoint.location));
            breakpoint.is_hunted = typed.is_none() && !resolved.build.instrumentation.hunt.is_empty();
            breakpoint.threads = resolved.build.threads;
            breakpoint.condition =
                typed.map_or(&request.build.instrumentation.hunt.condition, |typed| &typed.condition).clone();
            breakpoint.commands = typed.map(|typed| typed.commands.clone()).unwrap_or_default();
        }
        if let Some(wrapper) = &resolved.wrapper {
            spec.wrapped = Some(std::mem::replace(&mut spec.program, ENV.into()));
            spec.arguments = wrapper.words.clone();
        }
        if spec.environment.0.contains_key(jit::inline::EXTENSIONS) {
            interpose::hook_python("CUBREAK_OWN_EXTENSIONS", "1", &mut spec.environment, request.build.dry_run)?;
        }
        self.follow_children(&mut spec)?;
        backend.arrange(&mut spec, &resolved.build)?;
        Ok((spec, capture))
    }

    /// A program that starts no process is left without the preloaded library.
    fn follow_children(&self, spec: &mut LaunchSpec) -> Result<()> {
        let Self { request, prepared, .. } = *self;
        let project = Project::at(&request.build.folder, Vec::new());
        let may_have_children = spec.wrapped.is_some()
            || python::is_interpreter(&spec.program)
            || Program::load(&spec.program, &spec.environment, &project).is_ok_and(|program| {
                program.files.iter().any(|file| file.is_own && file.artifact.dynamic.starts_processes)
            });
        let rank = request.rank.filter(|_| !request.destination.is_job());
        ensure!(may_have_children || rank.is_none(), "--rank needs --launcher or --slurm: the program starts no ranks");
        if !may_have_children
            || request.entry != Entry::Run
            || request.is_for_editor
            || request.destination.host.is_some()
        {
            return Ok(());
        }
        let on_host = prepared.breakpoints.iter().filter(|(_, targets)| targets.iter().any(|target| !target.device));
        let mut host_files: Vec<PathBuf> = on_host.filter_map(|(facts, _)| facts.artifact.clone()).collect();
        host_files.extend((!spec.hooks.is_empty()).then(|| spec.subject().into()));
        let original = prepared.build.replaced.iter().find(|(_, copy)| Some(copy) == spec.wrapped.as_ref());
        let plan = children::ChildSettings {
            rank,
            is_python: jit::runs_python(spec.subject()),
            host_files: &host_files,
            replaced: original.map(|(original, _)| &**original),
        };
        let workspace = Workspace::open(&request.build.folder)?;
        plan.arrange(spec, &workspace.folder, request.build.dry_run)
            .context("cannot follow the program's child processes")
    }
}
