//! GPU architectures, and which code runs on which GPU.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Jetson and DRIVE chips. NVIDIA promises binary compatibility only among desktop and server GPUs.
const TEGRA: [u32; 7] = [32, 53, 62, 72, 87, 88, 110];

/// How widely code for an architecture may be used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reach {
    /// No suffix: later GPUs too.
    #[default]
    Portable,
    /// Suffix `f`: later GPUs of the same major version.
    Family,
    /// Suffix `a`: that GPU alone.
    Exact,
}

/// A compute capability such as `sm_90a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arch {
    /// Ten times the major version plus the minor.
    pub number: u32,
    pub reach: Reach,
}

impl Arch {
    pub const fn new(number: u32) -> Self {
        Self { number, reach: Reach::Portable }
    }

    /// Whether machine code for this architecture runs on `gpu`.
    pub fn code_runs_on(self, gpu: Arch) -> bool {
        // CUDA 13 renamed Thor from sm_101 to sm_110.
        let [code, gpu] = [self, gpu].map(|arch| if arch.number == 101 { 110 } else { arch.number });
        if self.reach == Reach::Exact || TEGRA.contains(&code) || TEGRA.contains(&gpu) {
            return code == gpu;
        }
        code / 10 == gpu / 10 && code <= gpu
    }

    /// Whether the driver can compile PTX of this architecture for `gpu`.
    pub fn ptx_runs_on(self, gpu: Arch) -> bool {
        match self.reach {
            Reach::Portable => self.number <= gpu.number,
            _ => self.code_runs_on(gpu),
        }
    }

    /// The name without `sm_` or `compute_`, such as `90a`.
    pub fn bare(self) -> String {
        let suffix = match self.reach {
            Reach::Portable => "",
            Reach::Family => "f",
            Reach::Exact => "a",
        };
        format!("{}{suffix}", self.number)
    }
}

impl FromStr for Arch {
    type Err = String;

    /// Accepts `sm_90`, `compute_90`, `lto_90`, `90a` and `9.0`.
    fn from_str(name: &str) -> Result<Self, String> {
        let lower = name.trim().to_ascii_lowercase();
        let bare = ["sm_", "compute_", "lto_", "sm"].iter().find_map(|prefix| lower.strip_prefix(prefix));
        let bare = bare.unwrap_or(&lower);
        let (digits, reach) = match (bare.strip_suffix('a'), bare.strip_suffix('f')) {
            (Some(digits), _) => (digits, Reach::Exact),
            (_, Some(digits)) => (digits, Reach::Family),
            _ => (bare, Reach::Portable),
        };
        match digits.replacen('.', "", 1).parse() {
            Ok(number @ 10..=999) => Ok(Self { number, reach }),
            _ => Err(format!("`{name}` is not a GPU architecture; write it like sm_90")),
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("sm_{}", self.bare()))
    }
}

impl Serialize for Arch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Arch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arch(name: &str) -> Arch {
        name.parse().unwrap()
    }

    #[test]
    fn every_spelling_names_the_same_gpu() {
        for name in ["sm_90", "SM_90", "compute_90", "90", "9.0", "sm90"] {
            assert_eq!(arch(name), Arch::new(90));
        }
        assert_eq!(arch("120f").to_string(), "sm_120f");
        assert!("hopper".parse::<Arch>().is_err());
    }

    #[test]
    fn code_stays_in_its_generation_and_ptx_does_not() {
        assert!(arch("80").code_runs_on(arch("86")));
        assert!(!arch("86").code_runs_on(arch("80")));
        assert!(!arch("80").code_runs_on(arch("90")));
        assert!(arch("80").ptx_runs_on(arch("90")));
        assert!(!arch("90a").ptx_runs_on(arch("100")));
        assert!(arch("100f").ptx_runs_on(arch("103")));
        assert!(!arch("100a").code_runs_on(arch("103")));
    }

    #[test]
    fn a_jetson_shares_no_machine_code_but_compiles_older_ptx() {
        for (code, gpu) in [("80", "87"), ("86", "87"), ("87", "89"), ("70", "72"), ("72", "75"), ("100", "101")] {
            assert!(!arch(code).code_runs_on(arch(gpu)), "{code} on {gpu}");
            assert!(arch(code).ptx_runs_on(arch(gpu)), "{code} on {gpu}");
        }
        for (code, gpu) in [("87", "87"), ("101a", "110"), ("110f", "110"), ("120f", "121"), ("80", "89")] {
            assert!(arch(code).code_runs_on(arch(gpu)), "{code} on {gpu}");
        }
        assert!(!arch("100f").ptx_runs_on(arch("101")));
    }
}
