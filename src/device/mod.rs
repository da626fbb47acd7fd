//! Device code: fatbin, cubin, PTX and their DWARF. Bytes go in, functions and lines come out.
//!
//! Start at [`Module`], which is what the driver loads, and [`Image::decode`].

mod attributes;
pub mod call_frames;
mod code;
mod cubin;
mod dwarf;
mod embedded;
mod fatbin;
mod image;
pub mod line_table;
mod ptx;
mod recorded_path;
#[cfg(any(test, fuzzing))]
pub mod samples;
mod skim;
mod unpack;

pub use code::{Code, Function, Kernel, Row, SourceFile};
pub use embedded::{modules_in_data, modules_in_file, starts_file};
pub use fatbin::{modules_in_section, unpack_fatbin};
pub use image::{Image, ImageKind, Module, PtxPolicy, Reading, loaded_image};
pub use ptx::file_of_ptx;
pub use recorded_path::as_recorded;
pub use unpack::ensure_modest;
