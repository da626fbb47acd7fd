//! The device link of relocatable code, made again from the inputs that the linked file still holds.

use std::{fs, path::Path, path::PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Swap, compile::DeviceCompile, elf::LinkedFile, modules::Module};
use crate::{
    artifact::Artifact,
    base::{arch::Arch, paths},
    build::jobs::{HERE, Job},
    device::{ImageKind, PtxPolicy},
    nvcc::Code,
};

const FATBIN: &str = "linked.fatbin";

pub struct DeviceLink<'a> {
    pub output: Module<'a>,
    arch: Arch,
    /// Each with its image for that architecture.
    inputs: Vec<(Module<'a>, usize)>,
}

impl<'a> DeviceLink<'a> {
    /// The file's device link, if it has just one, and machine code for the GPU of all that went into it.
    pub fn of(file: &'a Artifact, gpu: Arch) -> Option<Self> {
        let (linked, modules) = (LinkedFile::read(file)?, Module::all([file]));
        let cubin = |module: &Module| {
            let at = module.part.module.image_for(gpu, PtxPolicy::Fallback)?;
            (module.part.module.images[at].kind == ImageKind::Cubin).then_some(at)
        };
        // nvcc adds a device link to every program, which is mostly empty.
        let has_kernels = |module: &Module| module.symbols().is_ok_and(|symbols| !symbols.kernels.is_empty());
        let mut links = Vec::from_iter(modules.iter().filter(|module| module.part.is_device_link));
        if links.len() > 1 {
            links.retain(|link| has_kernels(link));
        }
        let &[&output] = &links[..] else { return None };
        let inputs = modules.iter().filter(|module| module.part.module.relocatable);
        let inputs: Vec<_> = inputs.map(|module| Some((*module, cubin(module)?))).collect::<Option<_>>()?;
        // A link for another GPU is left to the driver, which takes the inputs as they are.
        let of_inputs = || inputs.iter().map(|(module, at)| module.part.module.images[*at].arch).max();
        let arch = cubin(&output).map(|at| output.part.module.images[at].arch).or_else(of_inputs)?;
        linked.can_replace(output.part).then_some(Self { output, arch, inputs })
    }

    /// Links with these inputs replaced by the code in a fatbin, by the nvcc of `compile`.
    pub fn with(&self, replacements: &[(Module, &Path)], compile: &DeviceCompile, swap: &Swap) -> Result<PathBuf> {
        let (mut command, folder, environment) = compile.nvcc();
        let names: Vec<_> = (0..self.inputs.len()).map(|at| format!("{at}.cubin")).collect();
        command.push(&["-dlink", "-fatbin", "-G", "--no-compress", "-cudadevrt", "none"]);
        command.push(&[&Code::Machine(self.arch).option(self.arch), "-o", &format!("{HERE}/{FATBIN}")]);
        names.iter().for_each(|name| command.push(&[&format!("{HERE}/{name}")]));
        let inputs = replacements.iter().map(|(_, fatbin)| fatbin.into()).chain([self.output.file.path.clone()]);
        let inputs: Vec<PathBuf> = inputs.collect();
        let job = Job {
            folder: folder.into(),
            calls: vec![command.words()],
            environment: environment.clone(),
            product: FATBIN.into(),
            identity: format!("{inputs:?}"),
            inputs,
            ..Job::default()
        };
        let seed = |folder: &Path| {
            for ((module, image), name) in self.inputs.iter().zip(&names) {
                let cubin = match replacements.iter().find(|(replaced, _)| replaced.is(module)) {
                    Some((_, fatbin)) => cubin_in(fatbin)?,
                    None => module.file.image_content(module.part, *image)?,
                };
                fs::write(folder.join(name), cubin)?;
            }
            Ok(())
        };
        let say = || swap.progress.say(&format!("Linking the device code of {}", paths::name(&self.output.file.path)));
        swap.results.obtain(&job, say, seed)
    }
}

fn cubin_in(fatbin: &Path) -> Result<Vec<u8>> {
    let fatbin = Artifact::open(fatbin)?;
    let part = fatbin.parts.first().context("nvcc made an empty fatbin")?;
    ensure!(part.module.images.iter().map(|image| image.kind).eq([ImageKind::Cubin]), "nvcc made no machine code");
    fatbin.image_content(part, 0)
}
