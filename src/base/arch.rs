//! GPU architectures, and which code runs on which GPU.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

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
        match self.reach {
            Reach::Exact => self.number == gpu.number,
            _ => self.number / 10 == gpu.number / 10 && self.number <= gpu.number,
        }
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
}
