//! The device half of one source's compile.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{
    Swap,
    modules::{self, Found, Module},
    steps::Steps,
};
use crate::{
    artifact::loader::Environment,
    base::{level::DebugLevel, paths, text},
    build::{Settings, cures::Curable, instrumentation, recipe},
    nvcc::{Code, CompilerCommand, Dialect},
};

/// How the user's build compiles one CUDA source.
pub struct DeviceCompile {
    pub source: PathBuf,
    command: CompilerCommand,
    folder: PathBuf,
    environment: Environment,
    /// What the user's build made with this very command. Without it, the command has to be proved.
    pub object: Option<PathBuf>,
}

pub struct DebugCode {
    pub fatbin: PathBuf,
    /// As a line of shell, if anything was run.
    pub command: Option<String>,
    pub level: DebugLevel,
}

impl DeviceCompile {
    /// One for each CUDA source of a command. `None` if its device half cannot be made alone.
    pub fn all(
        command: &CompilerCommand,
        folder: &Path,
        environment: &Environment,
        object: Option<&Path>,
    ) -> Option<Vec<Self>> {
        let is_separable = command.dialect == Dialect::Nvcc && !command.wraps_nvcc() && !command.makes_lto_input();
        let compile = |source: &str| Self {
            source: paths::real(folder.join(source)),
            command: command.of_only(source),
            folder: folder.into(),
            environment: environment.clone(),
            object: object.filter(|_| command.only_compiles()).map(Into::into),
        };
        let compiles = command.sources().map(compile).filter(|compile| compile.command.compiles_cuda());
        (is_separable && !command.makes_bare_device_code()).then(|| compiles.collect())
    }

    pub fn include_folders(&self) -> Vec<PathBuf> {
        self.command.include_folders(&self.folder)
    }

    pub fn is_relocatable(&self) -> bool {
        self.command.value("-rdc") == Some("true")
    }

    /// Whether it names its architectures, and no code for them is among `targets`.
    pub fn is_for_none_of(&self, targets: &[Code]) -> bool {
        self.command.targets().is_some_and(|own| !own.iter().any(|own| targets.contains(&own.code)))
    }

    /// The same nvcc with no input, and its folder and environment.
    pub fn nvcc(&self) -> (CompilerCommand, &Path, &Environment) {
        (self.command.with_host_compiler_only(), &self.folder, &self.environment)
    }

    fn command_for(&self, swap: &Swap, settings: Settings, debug: bool) -> Result<CompilerCommand> {
        let mut command = self.command.clone();
        let built = self.object.as_ref().or(swap.files_with_code().next()).map_or(Path::new(""), |file| file);
        Settings { debugs_host: false, ..settings }.apply(&mut command, debug, built, swap.workspace)?;
        if let Some(list) = self.object.is_none().then(|| swap.architecture_list()).flatten() {
            // Last, so that it holds.
            command.push(&["-include", &recipe::architecture_header(list, swap.workspace)?]);
        }
        Ok(command)
    }

    fn steps<'s>(&self, swap: &'s Swap, settings: Settings, debug: bool) -> Result<Steps<'s>> {
        Steps::list(&swap.results, self.command_for(swap, settings, debug)?, &self.folder, &self.environment)
    }

    /// What a dry run shows.
    pub fn shown(&self, swap: &Swap, settings: Settings) -> Result<String> {
        let mut command = self.command_for(swap, settings, true)?;
        command.push(&["-fatbin"]);
        Ok(self.in_shell(&command))
    }

    fn in_shell(&self, command: &CompilerCommand) -> String {
        format!("cd {} && {}", text::quoted_path(&self.folder), text::command_line(command.words()))
    }

    /// The modules that this compile made. Without an object, finding them proves the command.
    pub fn find<'m>(&self, swap: &Swap, modules: &[Module<'m>], module_id: Option<&str>) -> Result<Found<'m>> {
        let find = |made: &Path| modules::find(made, self.is_relocatable(), modules);
        if let Some(object) = &self.object {
            return find(object);
        }
        let steps = self.steps(swap, swap.request.settings, false)?;
        let say = || swap.progress.say(&format!("Checking that {} compiles to the code that you have", self.name()));
        let ptx = steps.to_ptx(module_id, say)?;
        // Where the program has PTX, that spares a run of ptxas.
        match find(&ptx.files[0])? {
            Found::Absent => find(&steps.to_fatbin(&ptx, String::new(), |ptx| ptx, || ())?),
            found => Ok(found),
        }
    }

    fn name(&self) -> String {
        paths::shown(&self.source)
    }

    /// Compiles as far as the PTX, so that this can go on beside the proof.
    pub fn start(&self, swap: &Swap, settings: Settings, module_id: Option<&str>) -> Result<()> {
        self.debug_steps(swap, settings)?.to_ptx(module_id, || self.announce(swap, settings)).map(drop)
    }

    fn announce(&self, swap: &Swap, settings: Settings) {
        let flag = if settings.level == DebugLevel::Full { "-G" } else { "-lineinfo" };
        let locations = swap.request.locations.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        swap.progress.say(&format!("Compiling {} with {flag}, device code only, for {locations}", self.name()));
    }

    fn debug_steps<'s>(&self, swap: &'s Swap, settings: Settings) -> Result<Steps<'s>> {
        let mut steps = self.steps(swap, settings, true)?;
        let wanted = &swap.request.instrumentation;
        if wanted.edits_source() && settings.level == DebugLevel::Full || settings.cures.localizes_shared {
            steps.edit_with_cicc(wanted, settings.cures)?;
        }
        // The host half stays as it was compiled, so the source must look the same to the device half.
        if !self.command.has("-G") {
            steps.without_macro("__CUDACC_DEBUG__");
        }
        Ok(steps)
    }

    pub fn debug_code(&self, swap: &Swap, settings: Settings, module_id: Option<&str>) -> Result<DebugCode> {
        let attempt = |settings: Settings| {
            let steps = self.debug_steps(swap, settings)?;
            let ptx = steps.to_ptx(module_id, || self.announce(swap, settings))?;
            let (wanted, mut command) = (&swap.request.instrumentation, None);
            let edit = |ptx| instrumentation::edit_ptx(ptx, wanted, settings.cures);
            let starting = || {
                swap.progress.say(&format!("Running ptxas for {}", self.name()));
                command = Some(self.in_shell(&steps.command));
            };
            let fatbin = steps.to_fatbin(&ptx, format!("{:?}", (wanted, settings.cures)), edit, starting)?;
            Ok((fatbin, command))
        };
        let compile = Curable { command: &self.command, folder: &self.folder, results: &swap.results };
        let ((fatbin, command), settings) = compile.with_cures(settings, |line| swap.progress.say(line), attempt)?;
        Ok(DebugCode { fatbin, command, level: settings.level })
    }
}
