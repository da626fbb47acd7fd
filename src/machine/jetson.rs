//! The GPU of a Jetson, which may have no nvidia-smi.

use super::gpu::Gpu;
use crate::base::arch::Arch;

/// The list of names by which the kernel knows the board and its chip.
pub const DEVICE_TREE: &str = "/proc/device-tree/compatible";
const CHIPS: [(&str, &str, u32); 5] = [
    ("nvidia,tegra210", "Tegra X1", 53),
    ("nvidia,tegra186", "Tegra X2", 62),
    ("nvidia,tegra194", "Xavier", 72),
    ("nvidia,tegra234", "Orin", 87),
    ("nvidia,tegra264", "Thor", 110),
];

/// The GPU of the chip that the content of [`DEVICE_TREE`] names.
pub fn gpu(compatible: &str) -> Option<Gpu> {
    let &(_, name, number) = CHIPS.iter().find(|(chip, ..)| compatible.split('\0').any(|entry| entry == *chip))?;
    Some(Gpu {
        name: name.into(),
        arch: Arch::new(number),
        uuid: String::new(),
        driver: String::new(),
        drives_display: false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chip_gives_the_architecture() {
        let orin = gpu("nvidia,p3737-0000+p3701-0005\0nvidia,p3701-0005\0nvidia,tegra234\0").unwrap();
        assert_eq!((orin.name.as_str(), orin.arch), ("Orin", Arch::new(87)));
        assert_eq!(gpu("raspberrypi,5-model-b\0brcm,bcm2712\0"), None);
    }
}
