//! A program compiled again with debug info, such that it still launches wherever the original did.

use std::{fs, path::Path, sync::LazyLock};

use anyhow::Result;
use regex::{Captures, Regex};

use super::conversation::{Compiled, Conversation, Request};
use crate::{
    base::level::DebugLevel,
    device::Function,
    nvcc::CompilerCommand,
    rebuild::{self, Settings},
};

static KERNEL_HEADING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^((?:\.\w+ )?\.entry [^{;]*)\{").expect("the pattern is fixed"));

pub struct Twin {
    pub compiled: Compiled,
    pub options: Vec<String>,
    /// The most registers that its PTX may be given.
    cap: Option<u32>,
}

impl Twin {
    /// NVRTC applies a register limit only to a cubin, so PTX has to carry its own.
    pub fn capped_ptx(&self) -> Option<String> {
        let most = self.cap?;
        let capped = KERNEL_HEADING.replace_all(&self.compiled.ptx, |found: &Captures| {
            let has_limit = [".maxnreg", ".maxntid", ".reqntid"].iter().any(|limit| found[1].contains(limit));
            if has_limit { found[0].into() } else { format!("{}.maxnreg {most}\n{{", &found[1]) }
        });
        Some(capped.into_owned()).filter(|capped| *capped != self.compiled.ptx)
    }
}

pub struct TwinMaker<'a> {
    pub conversation: &'a mut Conversation,
    pub request: &'a Request,
    pub texts: Vec<Vec<u8>>,
    /// A folder of ours.
    pub scratch: &'a Path,
    /// Why the level that was asked for could not be had.
    pub complaint: Option<String>,
}

impl TwinMaker<'_> {
    /// `None` if NVRTC refuses every level.
    pub fn make(&mut self, settings: Settings) -> Result<Option<Twin>> {
        for settings in [Some(settings), settings.lesser()].into_iter().flatten() {
            let twin = self.attempt(settings, None)?;
            if twin.compiled.succeeded {
                return self.within_limits(twin, settings).map(Some);
            }
            self.complaint.get_or_insert(twin.compiled.log.trim().into());
        }
        Ok(None)
    }

    /// The twin, held to as many registers as let it launch wherever the original did.
    fn within_limits(&mut self, twin: Twin, settings: Settings) -> Result<Twin> {
        let for_any_block = Function::registers_for_block(Function::MAX_THREADS);
        if twin.compiled.cubin.is_empty() {
            // The count is not known until the driver compiles it. Warpgroup instructions need more
            // than the limit, and so may a function in another module.
            let command = CompilerCommand::of_nvrtc(&twin.options);
            let is_linked = command.has("-dc") || command.value("-rdc") == Some("true");
            let can_be_held = !is_linked && !twin.compiled.ptx.contains("wgmma");
            let cap = (can_be_held && settings.level == DebugLevel::Full).then_some(for_any_block);
            return Ok(Twin { cap: settings.register_cap.or(cap), ..twin });
        }
        let Some(cap) = settings.register_cap.or(self.cap_needed(&twin)?) else { return Ok(twin) };
        let capped = self.attempt(settings, Some(cap))?;
        if capped.compiled.succeeded { Ok(capped) } else { self.attempt(settings, None) }
    }

    fn cap_needed(&self, twin: &Twin) -> Result<Option<u32>> {
        let folder = tempfile::tempdir_in(self.scratch)?;
        let files = (folder.path().join("original"), folder.path().join("twin"));
        fs::write(&files.0, &self.request.original.cubin)?;
        fs::write(&files.1, &twin.compiled.cubin)?;
        Ok(rebuild::cap_needed(&[files], None))
    }

    fn attempt(&mut self, settings: Settings, cap: Option<u32>) -> Result<Twin> {
        let mut command = CompilerCommand::of_nvrtc(&self.request.options);
        if settings.asserts {
            command.enable_asserts();
        }
        let options = command.nvrtc_options(settings.level, cap);
        Ok(Twin { compiled: self.conversation.compile(&self.texts, &options)?, options, cap })
    }
}
