//! From the settings of one configuration to the nvcc commands that NVIDIA's build rules make of them.

use anyhow::Result;

use super::{
    disk,
    items::{GPU_DEBUG, HOST_DEBUG, Item, LINE_INFO, OPTIONS, Settings},
    properties::{Entry, Properties},
    sheet::Span,
    value::{self, unknown_at},
};
use crate::{
    base::{arch::Arch, level::DebugLevel},
    facts::unit::{Cause, CauseKind, System, Unit},
    nvcc::{CompilerCommand, Dialect},
    project::flow::{self, Compile, Evaluation, Flag, Inquiry, Link, Reader, Switch},
};

const ARCHITECTURES: &str = "codegeneration";
const RDC: &str = "generaterelocatabledevicecode";
const SOURCE_IN_PTX: &str = "interleavesourceinptx";
const TURN_ON: &str = "<GPUDebugInfo>true</GPUDebugInfo>";

/// A project in one configuration.
pub struct Configured {
    properties: Properties,
    /// The files that NVIDIA's rules compile, and those that have a command of their own.
    by_rule: Vec<Item>,
    by_command: Vec<Item>,
}

impl Configured {
    pub fn new(properties: Properties) -> Self {
        let built = |kind| {
            let is_built = |mut item: Item| {
                let is_excluded = item.settings.is_on("excludedfrombuild");
                item.unknown = item.unknown.or(is_excluded.clone().err());
                (is_excluded != Ok(true)).then_some(item)
            };
            properties.items(kind).into_iter().filter_map(is_built)
        };
        let has_command = |item: &Item| item.settings.get("command").origin().is_some();
        let by_command =
            built("CustomBuild").filter(|item| disk::has_extension(&item.file, &["cu"])).filter(has_command);
        Self { by_rule: built("CudaCompile").collect(), by_command: by_command.collect(), properties }
    }

    pub fn has_cuda(&self) -> bool {
        !self.by_rule.is_empty() || !self.by_command.is_empty()
    }

    pub fn units(&self, gpu: Option<Arch>) -> Result<Vec<Unit>> {
        let mut units = flow::units(self, &Inquiry { gpu, ..Inquiry::default() })?;
        for (unit, item) in units.iter_mut().zip(&self.by_rule) {
            let settings = &item.settings;
            let origin = |name| settings.get(name).origin().map(Span::place);
            unit.line_info = origin(LINE_INFO).filter(|_| settings.is_on(LINE_INFO) == Ok(true));
            if unit.host_level == Some(DebugLevel::None) {
                // Whether NVIDIA's rules pass /Zi by themselves depends on their version.
                let is_asked = has_pdb_flag(unit, settings);
                unit.host_level = is_asked.then_some(DebugLevel::Full);
                unit.host_debug_off = origin(HOST_DEBUG).filter(|_| !is_asked);
            }
            // So does the architecture that they build for when none is named.
            let is_listed = settings.get(ARCHITECTURES).known().is_ok() && settings.values.contains_key(ARCHITECTURES);
            unit.wrong_architectures = unit.wrong_architectures.take().filter(|_| is_listed);
            if let (Some(wrong), Some(gpu)) = (&mut unit.wrong_architectures, gpu) {
                wrong.remedy = format!("add compute_{},{gpu} to <CodeGeneration>", gpu.bare());
            }
        }
        for unit in &mut units[self.by_rule.len()..] {
            if has_pdb_flag(unit, &Settings::default()) {
                unit.host_level = Some(DebugLevel::Full);
            }
        }
        Ok(units)
    }

    fn by_rule(&self, item: &Item) -> Compile {
        let settings = &item.settings;
        let switch = |name, flag| {
            let is_on = settings.is_on(name);
            let at = settings.get(name).origin().map(Span::place);
            (is_on != Ok(false)).then(|| Flag { unknown: is_on.err(), ..Flag::new(flag, at) })
        };
        let mut flags = architectures(settings);
        flags.extend(switch(GPU_DEBUG, "-G"));
        flags.extend(switch(LINE_INFO, "-lineinfo"));
        let is_set = |name| settings.values.contains_key(name);
        flags.extend(switch(RDC, "-rdc=true").filter(|_| is_set(RDC)));
        flags.extend(switch(SOURCE_IN_PTX, "-src-in-ptx").filter(|_| is_set(SOURCE_IN_PTX)));
        flags.extend(settings.get(OPTIONS).words());
        flags.extend(switch(HOST_DEBUG, "-g"));
        if !settings.values.contains_key(GPU_DEBUG) {
            flags.push(Flag::anything(unknown_at("NVIDIA's CUDA props, which the project does not import", &item.at)));
        }
        let advice = format!(
            "add {TURN_ON} to the <CudaCompile> settings of this configuration: \
             NVIDIA's props turn it on only in the one named Debug"
        );
        Compile { cause: self.cause(settings), ..self.compile(item, flags, &advice) }
    }

    fn by_command(&self, item: &Item) -> Compile {
        let mut words = item.settings.get("command").words();
        let is_nvcc = |word: &Flag| {
            let name = word.text.rsplit(['/', '\\']).next().unwrap_or_default();
            ["nvcc", "nvcc.exe"].iter().any(|nvcc| name.eq_ignore_ascii_case(nvcc))
        };
        let flags = match words.iter().position(is_nvcc) {
            Some(nvcc) if !words[nvcc + 1..].iter().any(is_nvcc) => words.split_off(nvcc + 1),
            _ => vec![Flag::anything(unknown_at("a command that is not one call of nvcc", &item.at))],
        };
        self.compile(item, flags, "add -g -G to its <Command> in this configuration")
    }

    fn compile(&self, item: &Item, mut flags: Vec<Flag>, advice: &str) -> Compile {
        // A file that may not be built at all cannot be blamed.
        flags.extend(item.unknown.clone().map(Flag::anything));
        let target = self.properties.values.get("projectname").and_then(|name| name.known().ok());
        Compile { target, ..Compile::by_nvcc(vec![item.file.clone()], flags, item.at.place(), advice) }
    }

    fn is_default(&self, span: &Span) -> bool {
        self.properties.entries.iter().any(|entry| matches!(entry, Entry::NvidiaDefaults(it) if it.span == *span))
    }

    /// The line of the project that keeps `-G` away, if there is one.
    fn cause(&self, settings: &Settings) -> Option<Cause> {
        let cause = |kind, at: &Span, with, remedy: String| Cause {
            kind,
            at: Some(at.place()),
            with,
            name: None,
            remedy: Some(remedy),
        };
        let value = settings.get(GPU_DEBUG);
        let off = value.origin().filter(|off| !self.is_default(off));
        let turn_on = || "make it true, or choose Yes for CUDA C/C++ > Device > Generate GPU Debug Information".into();
        Some(match (settings.lost.clone(), off) {
            (Some((by, asked)), _) if by.is(OPTIONS) => {
                cause(CauseKind::Overwritten, &by.span, Some(asked), "add %(AdditionalOptions) to it".into())
            }
            (Some((by, asked)), None) if by.is("Import") => {
                let remedy = "NVIDIA's props reset the setting: make it after they are imported".into();
                cause(CauseKind::Overwritten, &by.span, Some(asked), remedy)
            }
            (Some((by, asked)), off) => cause(CauseKind::SwitchedOff, off.unwrap_or(&by.span), Some(asked), turn_on()),
            (None, off) => cause(CauseKind::SwitchedOff, off?, None, turn_on()),
        })
    }

    /// The device link, if it is given `-G`.
    fn link(&self) -> Option<Link> {
        let settings = self.properties.shared_settings("CudaLink");
        let at = settings.get(GPU_DEBUG).origin().filter(|_| settings.is_on(GPU_DEBUG) == Ok(true))?.place();
        let flags = vec![Flag::new("-G", Some(at.clone()))];
        Some(Link { output: None, folder: self.properties.folder.clone(), flags, at })
    }

    /// The setting, written as a property, where NVIDIA's rules do not look.
    fn stray(&self) -> Option<Cause> {
        let property = self.properties.values.get(GPU_DEBUG).filter(|it| value::boolean(&it.text()) == Some(true))?;
        Some(Cause {
            kind: CauseKind::UnreadVariable,
            at: property.origin().map(Span::place),
            name: Some("GPUDebugInfo".into()),
            remedy: Some("move it into the <CudaCompile> of an <ItemDefinitionGroup>".into()),
            with: None,
        })
    }
}

impl Reader for Configured {
    fn system(&self) -> System {
        System::Msbuild
    }

    fn evaluate(&self, _: &[Switch]) -> Result<Evaluation> {
        let by_rule = self.by_rule.iter().map(|item| self.by_rule(item));
        Ok(Evaluation {
            compiles: by_rule.chain(self.by_command.iter().map(|item| self.by_command(item))).collect(),
            links: Vec::from_iter(self.link()),
            strays: Vec::from_iter(self.stray()),
            ..Evaluation::default()
        })
    }

    fn rebuild_advice(&self) -> &'static str {
        "rebuild the project"
    }
}

/// Each `compute_52,sm_52` gives machine code and, unless that is turned off, PTX.
fn architectures(settings: &Settings) -> Vec<Flag> {
    const WITH_PTX: &str = "enablevirtualarchinfatbin";
    let has_ptx = !settings.values.contains_key(WITH_PTX) || settings.is_on(WITH_PTX) != Ok(false);
    let list = settings.get(ARCHITECTURES);
    let flag = |pair: &str| {
        let (source, code) = pair.split_once(',').map(|(source, code)| (source.trim(), code.trim()))?;
        let ptx = if has_ptx { format!(",{source}") } else { String::new() };
        Some(Flag::new(&format!("-gencode=arch={source},code=\"{code}{ptx}\""), list.origin().map(Span::place)))
    };
    list.text().split(';').filter_map(flag).collect()
}

/// Whether the project itself has Microsoft's compiler write debug info.
fn has_pdb_flag(unit: &Unit, settings: &Settings) -> bool {
    let command = CompilerCommand::of_flags(Dialect::Nvcc, &unit.flags);
    let more = settings.get("additionalcompileroptions").text();
    let mut options = command.all("-Xcompiler").flat_map(|list| list.items()).chain(more.split([' ', ',', ';']));
    let format = settings.get("debuginformationformat").text().trim().to_lowercase();
    options.any(|option| matches!(option.strip_prefix(['/', '-']), Some("Zi" | "ZI" | "Z7")))
        || ["programdatabase", "editandcontinue", "oldstyle"].contains(&format.as_str())
}
