//! The architectures that a command builds for.

use super::{CompilerCommand, Dialect};
use crate::base::arch::Arch;

/// What a command emits for one architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Machine(Arch),
    Ptx(Arch),
    /// Becomes machine code at the device link.
    Lto(Arch),
}

impl Code {
    pub fn arch(self) -> Arch {
        let (Self::Machine(arch) | Self::Ptx(arch) | Self::Lto(arch)) = self;
        arch
    }

    /// nvcc's option for this code, made from the source as compiled for `source`.
    pub fn option(self, source: Arch) -> String {
        let prefix = match self {
            Self::Lto(_) => "lto",
            Self::Machine(_) => "sm",
            Self::Ptx(_) => "compute",
        };
        format!("-gencode=arch=compute_{},code={prefix}_{}", source.bare(), self.arch().bare())
    }
}

/// One `arch=…,code=…` pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gencode {
    /// The architecture that the source is compiled for, which sets `__CUDA_ARCH__`.
    pub source: Arch,
    pub code: Code,
    /// The position of the option that asks for it.
    pub index: usize,
}

impl Gencode {
    /// The name of what a GPU is offered in the end, such as `sm_80` or `compute_80`.
    pub fn product(&self) -> String {
        match self.code {
            Code::Machine(arch) | Code::Lto(arch) => arch.to_string(),
            Code::Ptx(arch) => format!("compute_{}", arch.bare()),
        }
    }

    pub fn runs_on(&self, gpu: Arch) -> bool {
        match self.code {
            Code::Machine(arch) | Code::Lto(arch) => arch.code_runs_on(gpu),
            Code::Ptx(arch) => arch.ptx_runs_on(gpu),
        }
    }
}

impl CompilerCommand {
    pub const ARCHITECTURE_OPTIONS: [&str; 4] = ["-gencode", "-arch", "-code", "--offload-arch"];

    /// The targets that the command names, if none of them runs on `gpu`.
    pub fn targets_without(&self, gpu: Arch) -> Option<Vec<Gencode>> {
        self.targets().filter(|targets| !targets.iter().any(|target| target.runs_on(gpu)))
    }

    /// The targets that the command names. `None` when the toolkit or the machine decides:
    /// no option at all, `native`, `all` or `all-major`.
    pub fn targets(&self) -> Option<Vec<Gencode>> {
        let mut targets = Vec::new();
        let mut add = |source: &str, codes: &mut dyn Iterator<Item = &str>, index| -> Option<()> {
            let source = source.parse().ok()?;
            for name in codes {
                let arch = name.parse().ok()?;
                let code = match name.split('_').next() {
                    Some("compute") => Code::Ptx(arch),
                    Some("lto") => Code::Lto(arch),
                    _ => Code::Machine(arch),
                };
                targets.push(Gencode { source, code, index });
            }
            Some(())
        };
        for gencode in self.all("-gencode") {
            let mut names = gencode.value.split(['=', ',', '[', ']', '"', '\\', ' ']).filter(|name| name.contains('_'));
            add(names.next()?, &mut names, gencode.index)?;
        }
        let shorthands: Vec<_> = match self.dialect {
            Dialect::Nvcc => self.all("-arch").next_back().into_iter().collect(),
            Dialect::Gnu => self.all("--offload-arch").collect(),
        };
        for option in shorthands {
            for name in option.items() {
                if self.has("-code") {
                    add(name, &mut self.all("-code").flat_map(|code| code.items()), option.index)?;
                } else {
                    let ptx = name.replace("sm_", "compute_");
                    let codes = if ptx == name { vec![name] } else { vec![name, &ptx] };
                    add(name, &mut codes.into_iter(), option.index)?;
                    // nvcc adds portable PTX to code that is for one GPU or one family.
                    let portable = ptx.trim_end_matches(['a', 'f']);
                    if portable != ptx && self.dialect == Dialect::Nvcc {
                        add(portable, &mut [portable].into_iter(), option.index)?;
                    }
                }
            }
        }
        (!targets.is_empty()).then_some(targets)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn codes(line: &str) -> Option<Vec<Code>> {
        Some(CompilerCommand::of_line(line).targets()?.iter().map(|target| target.code).collect())
    }

    #[test]
    fn every_form_of_architecture_option_is_read() {
        let (machine, ptx) = (Code::Machine(Arch::new(80)), Code::Ptx(Arch::new(80)));
        assert_eq!(codes("nvcc -arch sm_80"), Some(vec![machine, ptx]));
        assert_eq!(codes("nvcc -arch=compute_80"), Some(vec![ptx]));
        assert_eq!(codes("nvcc -arch=compute_75 -code=sm_80"), Some(vec![machine]));
        assert_eq!(codes("nvcc --generate-code=arch=compute_80,code=[compute_80,sm_80]"), Some(vec![ptx, machine]));
        assert_eq!(codes(r#"nvcc -gencode 'arch=compute_80,code="sm_80,compute_80"'"#), Some(vec![machine, ptx]));
        let [exact, family] = ["90a", "100f"].map(|name| name.parse().unwrap());
        let with_portable = vec![Code::Machine(exact), Code::Ptx(exact), Code::Ptx(Arch::new(90))];
        assert_eq!(codes("nvcc -arch=sm_90a"), Some(with_portable));
        assert_eq!(codes("nvcc -arch=compute_100f"), Some(vec![Code::Ptx(family), Code::Ptx(Arch::new(100))]));
        assert_eq!(codes("nvcc -gencode arch=compute_90a,code=sm_90a"), Some(vec![Code::Machine(exact)]));
        assert_eq!(codes("nvcc -arch=native"), None);
        assert_eq!(codes("nvcc -O3"), None);
    }
}
