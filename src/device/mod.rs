//! Device code: fatbin, cubin, PTX and their DWARF. Bytes go in, functions and lines come out.
//!
//! Start at [`Module`], which is what the driver loads, and [`image::Image::decode`].

mod attributes;
mod code;
mod cubin;
mod dwarf;
mod embedded;
mod fatbin;
mod image;
mod ptx;
mod recorded_path;

pub use code::{Code, Function, Row, SourceFile};
pub use embedded::{modules_in_data, modules_in_file};
pub use fatbin::modules_in_section;
pub use image::{ImageKind, Module, PtxPolicy};
