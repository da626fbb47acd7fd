//! The GPUs that the driver reports, and the one that a program would use.

use std::{collections::BTreeSet, env, fmt, fs, sync::OnceLock, time::Duration};

use super::jetson;
use crate::base::{arch::Arch, process};

/// A driver without persistence mode takes some seconds to wake a large machine's GPUs.
const LIMIT: Duration = Duration::from_secs(10);
/// nvidia-smi's arguments. The name is last, since it alone may hold a comma.
pub const QUERY: [&str; 2] =
    ["--query-gpu=uuid,compute_cap,driver_version,display_active,name", "--format=csv,noheader"];

/// One GPU, as nvidia-smi describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gpu {
    pub name: String,
    pub arch: Arch,
    pub uuid: String,
    /// The driver's version, such as `580.65.06`.
    pub driver: String,
    pub drives_display: bool,
}

/// Why no one GPU can be named.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoGpu {
    /// nvidia-smi is not installed.
    NoDriver,
    /// The driver finds no device.
    NoDevice,
    /// nvidia-smi failed or hung, in these words.
    Broken(String),
    /// This value of `CUDA_VISIBLE_DEVICES` hides every GPU.
    Hidden(String),
    /// There are GPUs of these architectures, and CUDA numbers them by its own guess at their speed.
    Mixed(Vec<Arch>),
}

impl fmt::Display for NoGpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoDriver => f.write_str("nvidia-smi is not on PATH, so this machine seems to have no NVIDIA driver"),
            Self::NoDevice => f.write_str("the NVIDIA driver finds no GPU"),
            Self::Broken(words) => write!(f, "nvidia-smi failed: {words}"),
            Self::Hidden(value) => write!(f, "CUDA_VISIBLE_DEVICES=\"{value}\" hides every GPU"),
            Self::Mixed(archs) => {
                let archs = archs.iter().map(Arch::to_string).collect::<Vec<_>>().join(", ");
                write!(f, "this machine has GPUs of several architectures ({archs}); name one with --arch")
            }
        }
    }
}

impl std::error::Error for NoGpu {}

/// The GPU that a program started from here would see as device 0.
pub fn current() -> Result<Gpu, NoGpu> {
    chosen(&installed()?)
}

/// Every GPU, in the order of the PCI bus. Never empty.
pub fn installed() -> Result<Vec<Gpu>, NoGpu> {
    static GPUS: OnceLock<Result<Vec<Gpu>, NoGpu>> = OnceLock::new();
    let on_jetson = || Some(vec![jetson::gpu(&fs::read_to_string(jetson::DEVICE_TREE).ok()?)?]);
    let find = || nvidia_smi(&QUERY).and_then(|answer| listed(&answer)).or_else(|cause| on_jetson().ok_or(cause));
    GPUS.get_or_init(find).clone()
}

pub(super) fn nvidia_smi(arguments: &[&str]) -> Result<String, NoGpu> {
    let mut command = process::outside_checkout("nvidia-smi").ok_or(NoGpu::NoDriver)?;
    let finished =
        process::capture(command.args(arguments), Some(LIMIT)).map_err(|error| NoGpu::Broken(format!("{error:#}")))?;
    if finished.output.trim().is_empty() && !finished.status.success() {
        return Err(NoGpu::Broken(finished.status.to_string()));
    }
    Ok(finished.output)
}

/// The GPUs in nvidia-smi's answer to [`QUERY`]. Never empty.
pub fn listed(answer: &str) -> Result<Vec<Gpu>, NoGpu> {
    let gpus: Vec<_> = answer.lines().filter_map(parse).collect();
    match answer.trim().lines().next() {
        _ if !gpus.is_empty() => Ok(gpus),
        Some(line) if line.starts_with("No devices") => Err(NoGpu::NoDevice),
        Some(line) => Err(NoGpu::Broken(line.into())),
        None => Err(NoGpu::NoDevice),
    }
}

/// Device 0 among `gpus`, by this process's environment.
pub fn chosen(gpus: &[Gpu]) -> Result<Gpu, NoGpu> {
    let (visible, bus_order) = selection();
    choose(gpus, visible.as_deref(), bus_order)
}

/// The architectures of all the GPUs that a program started from here may see, each once. Empty if it sees none.
pub fn visible_archs() -> Vec<Arch> {
    let (visible, bus_order) = selection();
    archs_of(&visible_among(&installed().unwrap_or_default(), visible.as_deref(), bus_order))
}

/// `CUDA_VISIBLE_DEVICES`, and whether its numbers are in the order of the PCI bus.
fn selection() -> (Option<String>, bool) {
    (env::var("CUDA_VISIBLE_DEVICES").ok(), env::var("CUDA_DEVICE_ORDER").is_ok_and(|order| order == "PCI_BUS_ID"))
}

fn parse(line: &str) -> Option<Gpu> {
    let fields: Vec<_> = line.splitn(5, ',').map(str::trim).collect();
    let [uuid, arch, driver, display, name] = fields[..] else { return None };
    Some(Gpu {
        name: name.into(),
        arch: arch.parse().ok()?,
        uuid: uuid.into(),
        driver: driver.into(),
        drives_display: display == "Enabled",
    })
}

/// The GPUs that a value of `CUDA_VISIBLE_DEVICES` may mean. CUDA reads the list up to its first invalid entry.
pub fn visible_among<'a>(gpus: &'a [Gpu], visible: Option<&str>, bus_order: bool) -> Vec<&'a Gpu> {
    let Some(list) = visible else { return gpus.iter().collect() };
    let entries = list.split(',').map(|entry| meant_by(entry.trim(), gpus, bus_order));
    entries.take_while(|meant| !meant.is_empty()).flatten().collect()
}

/// The GPUs that one entry of the list may mean, the likeliest first.
fn meant_by<'a>(entry: &str, gpus: &'a [Gpu], bus_order: bool) -> Vec<&'a Gpu> {
    // The older name of a MIG instance is `MIG-GPU-<uuid>/<instance>/<instance>`. The newer does not tell its GPU.
    let uuid = entry.trim_start_matches("MIG-").split('/').next().unwrap_or_default();
    match entry.parse().ok().and_then(|index: usize| gpus.get(index)) {
        Some(gpu) if bus_order => vec![gpu],
        // CUDA numbers the GPUs by its own guess at their speed.
        Some(gpu) => [gpu].into_iter().chain(gpus).collect(),
        None if uuid.starts_with("GPU-") => gpus.iter().filter(|gpu| gpu.uuid.starts_with(uuid)).collect(),
        None if entry.starts_with("MIG-") => gpus.iter().collect(),
        None => Vec::new(),
    }
}

fn archs_of(gpus: &[&Gpu]) -> Vec<Arch> {
    gpus.iter().map(|gpu| gpu.arch).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Device 0, which the list's first entry decides.
pub fn choose(gpus: &[Gpu], visible: Option<&str>, bus_order: bool) -> Result<Gpu, NoGpu> {
    let first = visible.map_or("0", |list| list.split(',').next().unwrap_or_default());
    let meant = visible_among(gpus, Some(first), bus_order);
    match archs_of(&meant) {
        archs if archs.is_empty() => Err(NoGpu::Hidden(visible.unwrap_or_default().into())),
        archs if archs.len() == 1 => Ok(meant[0].clone()),
        archs => Err(NoGpu::Mixed(archs)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const H100: &str = "GPU-aa11, 9.0, 580.65.06, Disabled, NVIDIA H100 80GB HBM3";
    const T4: &str = "GPU-bb22, 7.5, 580.65.06, Enabled, Tesla T4, rev 2";

    fn device_zero(lines: &[&str], visible: Option<&str>, bus_order: bool) -> Result<String, NoGpu> {
        let gpus: Vec<_> = lines.iter().map(|line| parse(line).unwrap()).collect();
        choose(&gpus, visible, bus_order).map(|gpu| gpu.arch.to_string())
    }

    #[test]
    fn an_invalid_first_entry_hides_every_gpu() {
        assert_eq!(device_zero(&[H100, H100], Some("1,7"), false).unwrap(), "sm_90");
        for value in ["", "-1", "2,0", "GPU-cc", "none"] {
            assert_eq!(device_zero(&[H100, H100], Some(value), false), Err(NoGpu::Hidden(value.into())));
        }
    }

    #[test]
    fn among_unlike_gpus_only_a_uuid_or_the_bus_order_decides() {
        let mixed = Err(NoGpu::Mixed(vec![Arch::new(75), Arch::new(90)]));
        assert_eq!(device_zero(&[H100, T4], None, false), mixed);
        assert_eq!(device_zero(&[H100, T4], Some("MIG-1f"), true), mixed);
        assert_eq!(device_zero(&[H100, T4], Some("1"), true).unwrap(), "sm_75");
        assert_eq!(device_zero(&[H100, T4], Some("GPU-bb"), false).unwrap(), "sm_75");
    }

    #[test]
    fn every_gpu_that_may_be_visible_counts() {
        let gpus = [H100, T4].map(|line| parse(line).unwrap());
        let numbers = |visible, bus_order| -> Vec<_> {
            archs_of(&visible_among(&gpus, visible, bus_order)).iter().map(|arch| arch.number).collect()
        };
        for (visible, bus_order) in [(None, true), (Some("1,0"), true), (Some("0"), false), (Some("MIG-1f"), true)] {
            assert_eq!(numbers(visible, bus_order), [75, 90], "{visible:?}");
        }
        assert_eq!(numbers(Some("0,-1,1"), true), [90]);
        assert_eq!(numbers(Some("MIG-GPU-bb22/1/0"), false), [75]);
        assert!(numbers(Some(""), true).is_empty());
    }
}
