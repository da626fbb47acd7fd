//! The names by which a program's host code finds its kernels and device variables.

use std::{collections::BTreeSet, sync::LazyLock};

use anyhow::Result;
use object::{LittleEndian as LE, elf, read::elf::ElfFile64};
use regex::{Regex, bytes};

use crate::{
    artifact::{Artifact, Part},
    base::text,
    device::ImageKind,
};

/// In a cubin, the bit of `st_other` that marks a kernel.
const KERNEL: u8 = 0x10;
/// The type of a variable's symbol until the device link.
const RELOCATABLE_VARIABLE: elf::SymbolType = elf::SymbolType(elf::STT_LOPROC);

#[derive(Default)]
pub struct Symbols {
    pub kernels: BTreeSet<String>,
    pub variables: BTreeSet<String>,
}

impl Symbols {
    pub fn of(artifact: &Artifact, part: &Part, image: usize) -> Result<Self> {
        let content = artifact.image_content(part, image)?;
        let mut symbols = if part.module.images[image].kind == ImageKind::Ptx {
            Self::in_ptx(&content)
        } else {
            Self::in_cubin(&content)
        };
        // The compiler's own, for literals and tables, differ with optimisation, and the host never names them.
        let is_compilers = |name: &str| {
            name.contains(['$', '.'])
                || name.starts_with("_ZZ")
                || name.starts_with("__") && !name.starts_with("__nv_static_")
        };
        symbols.variables.retain(|name| !is_compilers(name));
        Ok(symbols)
    }

    fn in_ptx(ptx: &[u8]) -> Self {
        static KERNELS: LazyLock<bytes::Regex> =
            LazyLock::new(|| bytes::Regex::new(r"(?-u)\.entry\s+([\w$]+)").unwrap());
        static VARIABLES: LazyLock<bytes::Regex> = LazyLock::new(|| {
            bytes::Regex::new(r"(?m-u)^(?:\.(?:visible|weak|common) )?\.(?:global|const) [^=;\[\n]*?([\w$]+)\s*[=;\[]")
                .unwrap()
        });
        let names = |pattern: &bytes::Regex| {
            pattern.captures_iter(ptx).map(|found| String::from_utf8_lossy(&found[1]).into_owned()).collect()
        };
        Self { kernels: names(&KERNELS), variables: names(&VARIABLES) }
    }

    fn in_cubin(cubin: &[u8]) -> Self {
        let mut found = Self::default();
        let Ok(cubin) = ElfFile64::<LE>::parse(cubin) else { return found };
        let table = cubin.elf_symbol_table();
        for symbol in table.iter().filter(|symbol| symbol.st_shndx.get(LE) != elf::SHN_UNDEF) {
            let name = String::from_utf8_lossy(table.symbol_name(LE, symbol).unwrap_or_default()).into_owned();
            match symbol.st_type() {
                elf::STT_FUNC if symbol.st_other.0 & KERNEL != 0 => found.kernels.insert(name),
                elf::STT_OBJECT | RELOCATABLE_VARIABLE => found.variables.insert(name),
                _ => false,
            };
        }
        found
    }

    pub fn include(&self, other: &Self) -> bool {
        self.kernels.is_superset(&other.kernels) && self.variables.is_superset(&other.variables)
    }

    /// Thrust's and CUB's names tell which architectures the module was compiled for.
    pub fn architecture_list(&self) -> Option<String> {
        self.kernels.iter().chain(&self.variables).find_map(|name| architecture_list(name))
    }

    /// What nvcc put into the names of internal linkage to make them unique. It may hold a process id.
    pub fn module_ids(&self) -> BTreeSet<&str> {
        self.kernels.iter().chain(&self.variables).filter_map(|name| module_id(name)).collect()
    }
}

/// The `__CUDA_ARCH_LIST__` that Thrust or CUB has put into a name.
fn architecture_list(name: &str) -> Option<String> {
    static NAMESPACE: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"(\d\d)((?:THRUST|CUB)_\d+_SM_.*)"));
    let found = NAMESPACE.captures(name)?;
    let list = found[2].get(..found[1].parse().ok()?)?.split_once("_SM_")?.1.trim_end_matches("_NS");
    list.split('_').all(|number| number.parse::<u32>().is_ok()).then(|| list.replace('_', ","))
}

fn module_id(name: &str) -> Option<&str> {
    static STATIC: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"^__nv_static_(\d+)()_(_.*)"));
    static MANGLED: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"(\d\d)(_GLOBAL__N_|_INTERNAL)(_.*)"));
    let found = [&STATIC, &MANGLED].into_iter().find_map(|pattern| pattern.captures(name))?;
    let length = found[1].parse::<usize>().ok()?.checked_sub(found[2].len())?;
    found.get(3)?.as_str().get(..length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_modules_id_is_cut_out_by_its_length() {
        for name in [
            "_ZN42_GLOBAL__N__ad63c04f_4_k_cu_bd9c8ba3_181424anonEPi",
            "_ZN4dim342_GLOBAL__N__ad63c04f_4_k_cu_bd9c8ba3_181424anonEPi",
            "_ZN40_INTERNAL_ad63c04f_4_k_cu_bd9c8ba3_1814242_GLOBAL__N__ad63c04f_4_k_cu_bd9c8ba3_181426hiddenE",
            "__nv_static_31__ad63c04f_4_k_cu_bd9c8ba3_18142__Z4statPi",
        ] {
            assert_eq!(module_id(name), Some("_ad63c04f_4_k_cu_bd9c8ba3_18142"), "{name}");
        }
        assert_eq!(module_id("_Z4statPi"), None);
    }

    #[test]
    fn a_list_of_architectures_is_cut_out_by_its_length() {
        for name in
            ["_ZN3cub21CUB_300001_SM_800_9006detail11EmptyKernelIvEEvv", "_ZN6thrust27THRUST_300001_SM_800_900_NS3seqE"]
        {
            assert_eq!(architecture_list(name).unwrap(), "800,900");
        }
    }
}
