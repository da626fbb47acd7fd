//! Built files: the device code inside them, their host lines, and the libraries that they load.

mod container;
mod dynamic;
mod host_lines;
mod inventory;
pub mod loader;
pub mod symbol;

pub use container::{Artifact, Kind, Part};
pub use dynamic::Dynamic;
pub use host_lines::{HostCode, HostFile};
pub use inventory::Inventory;
