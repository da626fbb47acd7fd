//! The CMake language as data: parsed files, and values that know where they came from and
//! when they hold.

pub mod files;
pub mod guard;
pub mod syntax;
pub mod value;
