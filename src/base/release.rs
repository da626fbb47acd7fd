//! Releases of CUDA.

use std::fmt;

/// A CUDA release, such as 12.4.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CudaRelease(pub u32, pub u32);

impl CudaRelease {
    /// From text that starts like `12.4`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.trim_start().split(|c: char| !c.is_ascii_digit()).map(str::parse);
        Some(Self(numbers.next()?.ok()?, numbers.next()?.ok()?))
    }

    /// The first release whose driver reads this version of PTX.
    pub fn for_ptx(version: &str) -> Option<Self> {
        let Self(major, minor) = Self::parse(version)?;
        // CUDA 12.6 brought no new version.
        Some(Self(major.checked_add(4)?, if major == 8 && minor > 5 { minor.checked_add(1)? } else { minor }))
    }
}

impl fmt::Display for CudaRelease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_version_of_ptx_has_its_release() {
        let releases = ["7.8", "8.5", "8.7", "9.0"].map(|version| CudaRelease::for_ptx(version).unwrap().to_string());
        assert_eq!(releases, ["11.8", "12.5", "12.8", "13.0"]);
    }
}
