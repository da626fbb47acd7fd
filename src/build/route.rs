//! Choosing how the copy is made: by a swap, a replay, or the project's own tool.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::{
    Request,
    driven::{self, Wanted},
    memory::Memory,
    placement::Role,
    prepared::suffices,
    replayable::{self, ByTool, Lack, Replayed},
    request::DebugBuild,
    subject::Subject,
    swap,
    tools::{Make, Tool},
};
use crate::{
    base::{paths, progress, workspace},
    facts::{breakpoint::Reason, copy::DebugCopy},
    verdict::{Assessment, Program},
};

pub struct Routes<'a> {
    pub subject: &'a Subject,
    /// `None` if it is not built.
    pub original: Option<&'a Program<'a>>,
    /// Each location as it stands there.
    pub before: &'a [Assessment<'a>],
    pub wanted: &'a Wanted,
    pub memory: Option<Memory>,
    pub request: &'a Request,
}

impl<'a> Routes<'a> {
    /// Makes the copy. `None` if none is needed, or none can help.
    pub fn make_copy(&self) -> Result<Option<DebugBuild>> {
        let Self { subject, wanted, request, .. } = self;
        let swappable = match self.original.filter(|_| self.is_curable() && !wanted.every_cuda_file) {
            Some(program) => swap::files_for(program, &self.lacking(), request)?,
            None => Vec::new(),
        };
        let made = match (&subject.tool, &subject.program) {
            (Some(tool), _) => self.by_tool(&**tool, false, &swappable),
            (None, Some(path)) if !subject.compiles_on_import => self.by_record(path, &swappable),
            _ => Ok(None),
        };
        match (made, self.original) {
            (Err(error), Some(program)) if !swappable.is_empty() && self.is_wanted_as_built() => {
                let guessed =
                    swap::guess::make(program.path(), &swappable, &wanted.files, &subject.project.root, request);
                let Ok(Some(made)) = guessed else { return Err(error) };
                let cause = error.to_string();
                progress::say(&format!(
                    "The copy is made without the project's build: {}",
                    cause.lines().next().unwrap_or_default()
                ));
                Ok(Some(made))
            }
            (Ok(None), Some(program)) if !request.dry_run => swap::repair(program, self.before, request),
            (made, _) => made,
        }
    }

    /// Whether the program as it was last built is all that is asked for, so that no build need succeed.
    fn is_wanted_as_built(&self) -> bool {
        let is_given = self.memory.as_ref().is_some_and(|memory| memory.command.is_some() || memory.proved.is_none());
        let request = self.request;
        !(request.dry_run || request.has_build_options() || request.build_command.is_some() || is_given)
    }

    fn lacking(&self) -> Vec<&'a Assessment<'a>> {
        let settings = self.request.settings;
        // A copy that is named as the program is taken with the guards that it has.
        let is_copy = self.subject.program.as_deref().is_some_and(workspace::holds);
        let has_sites = !self.request.instrumentation.sites.is_empty() && !is_copy;
        let needs_runtime = settings.cpu_runtime.is_some() && !is_copy;
        let lacks = |found: &&Assessment| {
            needs_runtime
                || !suffices(found, settings.level)
                || found.facts.linked_by_driver && !is_copy
                || settings.register_cap.is_some()
                || has_sites && found.facts.device
        };
        self.before.iter().filter(lacks).collect()
    }

    fn is_curable(&self) -> bool {
        let gets_asserts =
            |found: &Assessment| self.request.settings.asserts && found.facts.reason == Reason::AssertDisabled;
        self.lacking().iter().all(|found| found.is_ready() || found.facts.curable || gets_asserts(found))
    }

    fn by_tool(&self, tool: &dyn Tool, is_stale: bool, swappable: &[(PathBuf, Role)]) -> Result<Option<DebugBuild>> {
        let request = self.request;
        let is_asked = request.covers_every_file() || request.settings.asserts || !request.definitions.is_empty();
        let may_help = self.is_curable() || request.build_command.is_some() || tool.keeps_program();
        let is_needed = is_stale || self.original.is_none() || is_asked || !self.lacking().is_empty() && may_help;
        let memory = self.memory.clone().filter(|memory| memory.command == tool.command_line());
        let Some((build, memory)) = driven::make(tool, self.wanted, swappable, memory, is_needed, request)? else {
            return Ok(None);
        };
        if let Some(memory) = memory {
            memory.keep_for(&request.folder, request.program.as_deref().or(self.subject.program.as_deref()))?;
        }
        Ok(Some(build))
    }

    fn by_record(&self, path: &Path, swappable: &[(PathBuf, Role)]) -> Result<Option<DebugBuild>> {
        let (project, lacking, is_curable) = (&self.subject.project, self.lacking(), self.is_curable());
        let mut files = match self.original {
            Some(_) => lacking.iter().flat_map(|found| found.files.clone()).collect(),
            None => self.wanted.files.clone(),
        };
        files.extend(self.request.fault.iter().map(|fault| fault.file.clone()));
        let is_on_device = lacking.iter().any(|found| found.facts.device);
        let lack = Lack { files, is_on_device, is_curable, swappable: swappable.into() };
        match replayable::attempt(project, path, self.original, self.before, &lack, self.request)? {
            Replayed::Copy(made) => Ok(Some(*made)),
            Replayed::Nothing => Ok(None),
            Replayed::ByTool(by_tool) => {
                let ByTool { tool, facts: DebugCopy { newer_build_file, stale_generated, .. }, is_current } = *by_tool;
                let noted = |made: DebugBuild| DebugBuild {
                    facts: DebugCopy { newer_build_file, stale_generated, ..made.facts },
                    ..made
                };
                Ok(self.by_tool(&tool, true, if is_current { swappable } else { &[] })?.map(noted))
            }
            Replayed::Unrecorded if lacking.is_empty() || !is_curable => Ok(None),
            Replayed::Unrecorded => {
                match (project.unreadable(), Make::around(&self.request.folder, &self.wanted.files)) {
                    (None, Some(make)) => self.by_tool(&make, false, swappable),
                    (cause, _) => bail!(
                        "cannot make a debug copy of {}: {}",
                        paths::shown(path),
                        cause.unwrap_or("nothing around it says how it was built; give --build-command 'CMD'".into())
                    ),
                }
            }
        }
    }
}
