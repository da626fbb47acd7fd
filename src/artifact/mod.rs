//! Built files: the device code inside them, their host lines, and the libraries that they load.

mod container;
mod debug_files;
mod dynamic;
mod format;
mod host_debug;
mod host_lines;
mod inventory;
pub mod loader;
mod mapped;
pub mod name;
mod sections;
pub mod survey;
pub mod symbol;
mod system_loader;
pub mod wrappers;

pub use container::{Artifact, Kind, Part};
pub use dynamic::Dynamic;
pub use host_lines::{HostCode, HostFile};
pub use inventory::{FunctionEntry, Inventory};
