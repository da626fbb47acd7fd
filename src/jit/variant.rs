//! A program compiled again with debug info, such that it still launches wherever the original did.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use anyhow::Result;
use object::{LittleEndian, elf::FileHeader64, read::elf::FileHeader};
use regex::{Captures, Regex};

use super::{
    channel::{Channel, Compiled, Request},
    hunt::Instrumenter,
};
use crate::{
    base::{level::DebugLevel, progress, text, workspace},
    build::{self, Settings},
    device::Function,
    nvcc::CompilerCommand,
};

static KERNEL_SIGNATURE: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"(?m)^((?:\.\w+ )?\.entry [^{;]*)\{"));

pub struct DebugVariant {
    pub compiled: Compiled,
    pub options: Vec<String>,
    /// The most registers that its PTX may be given.
    cap: Option<u32>,
}

/// The folder of a run in which `load.c` looks for variants, each under its original's checksum.
pub fn folder(run: &Path) -> PathBuf {
    run.join("variants")
}

/// As `load.c` computes it: FNV-1a of a cubin up to its section table, or of PTX less the space at its end.
fn checksum(image: &[u8]) -> u64 {
    let header = FileHeader64::<LittleEndian>::parse(image).ok();
    let size = header.map_or_else(
        || image.iter().rposition(|&byte| byte > b' ').map_or(0, |last| last + 1),
        |header| header.e_shoff(LittleEndian) as usize,
    );
    image
        .iter()
        .take(size)
        .fold(0xcbf2_9ce4_8422_2325, |sum, &byte| (sum ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

impl DebugVariant {
    /// Whether its code goes to a linker or to OptiX, and so never comes to the driver as it is.
    pub fn is_for_linker(&self) -> bool {
        let command = CompilerCommand::of_nvrtc(&self.options);
        let is_relocatable = command.has("-dc") || command.value("-rdc") == Some("true");
        is_relocatable
            || command.has("-dlto")
            || self.compiled.image().is_empty()
            || self.compiled.ptx.contains("_optix_")
    }

    /// Leaves its code where `load.c` finds it. Gives the files that will exist once the driver has been given it.
    pub fn offer(&self, original: &Compiled, run: &Path) -> Result<Vec<PathBuf>> {
        let ptx = self.capped_ptx();
        let for_cubin = if self.compiled.cubin.is_empty() { ptx.as_bytes() } else { &self.compiled.cubin };
        let pairs = [(&original.cubin[..], for_cubin), (original.ptx.as_bytes(), ptx.as_bytes())];
        let write = |(original, variant): (&[u8], &[u8])| {
            let file = folder(run).join(format!("{:016x}", checksum(original)));
            workspace::write_whole(&file, variant).map(|()| file.with_extension("loaded"))
        };
        pairs.into_iter().filter(|(original, variant)| !original.is_empty() && !variant.is_empty()).map(write).collect()
    }

    /// NVRTC applies a register limit only to a cubin, so PTX has to carry its own.
    pub fn capped_ptx(&self) -> String {
        let Some(most) = self.cap else { return self.compiled.ptx.clone() };
        let capped = KERNEL_SIGNATURE.replace_all(&self.compiled.ptx, |found: &Captures| {
            let has_limit = [".maxnreg", ".maxntid", ".reqntid"].iter().any(|limit| found[1].contains(limit));
            if has_limit { found[0].into() } else { format!("{}.maxnreg {most}\n{{", &found[1]) }
        });
        capped.into_owned()
    }
}

pub struct VariantBuilder<'a> {
    pub channel: &'a mut Channel,
    pub request: &'a Request,
    pub texts: Vec<Vec<u8>>,
    pub instrumenter: Option<Instrumenter<'a>>,
    /// A folder of ours.
    pub scratch: &'a Path,
    /// Why the level that was asked for could not be had.
    pub complaint: Option<String>,
}

impl VariantBuilder<'_> {
    /// `None` if NVRTC refuses every level.
    pub fn make(&mut self, settings: Settings) -> Result<Option<DebugVariant>> {
        for settings in [Some(settings), settings.lesser()].into_iter().flatten() {
            let variant = self.attempt(settings, None)?;
            if variant.compiled.succeeded {
                return self.within_limits(variant, settings).map(Some);
            }
            self.complaint.get_or_insert(variant.compiled.log.trim().into());
        }
        Ok(None)
    }

    /// The variant, held to as many registers as let it launch wherever the original did.
    fn within_limits(&mut self, variant: DebugVariant, settings: Settings) -> Result<DebugVariant> {
        let for_any_block = Function::registers_for_block(Function::MAX_THREADS);
        if variant.compiled.cubin.is_empty() {
            // The count is not known until the driver compiles it. Warpgroup instructions need more
            // than the limit, and so may a function in another module.
            let can_be_held = !variant.is_for_linker() && !variant.compiled.ptx.contains("wgmma");
            let cap = (can_be_held && settings.level == DebugLevel::Full).then_some(for_any_block);
            return Ok(DebugVariant { cap: settings.register_cap.or(cap), ..variant });
        }
        let Some(cap) = settings.register_cap.or(self.cap_needed(&variant)?) else { return Ok(variant) };
        let capped = self.attempt(settings, Some(cap))?;
        if capped.compiled.succeeded { Ok(capped) } else { self.attempt(settings, None) }
    }

    fn cap_needed(&self, variant: &DebugVariant) -> Result<Option<u32>> {
        let folder = tempfile::tempdir_in(self.scratch)?;
        let files = (folder.path().join("original"), folder.path().join("variant"));
        fs::write(&files.0, &self.request.original.cubin)?;
        fs::write(&files.1, &variant.compiled.cubin)?;
        Ok(build::cap_needed(&[files], None))
    }

    fn attempt(&mut self, settings: Settings, cap: Option<u32>) -> Result<DebugVariant> {
        let mut command = CompilerCommand::of_nvrtc(&self.request.options);
        if settings.asserts {
            command.enable_asserts();
        }
        let options = command.nvrtc_options(settings.level, cap);
        if let Some(instrumenter) = self.instrumenter.as_ref().filter(|_| settings.level == DebugLevel::Full) {
            let compiled = instrumenter.compile(self.channel, &self.texts, &options)?;
            // A guard only saves time, which is not worth doing without the cubin that the program expects.
            let lacks_cubin = compiled.cubin.is_empty() && !self.request.original.cubin.is_empty();
            if !lacks_cubin || !instrumenter.instrumentation.hunt.is_empty() {
                return Ok(DebugVariant { compiled, options, cap });
            }
            progress::say(
                "cubreak: a guard needs a ptxas as new as the program's NVRTC, so the slow condition is used",
            );
        }
        let compiled = self.channel.compile(&self.texts, &options)?;
        Ok(DebugVariant { compiled, options, cap })
    }
}
