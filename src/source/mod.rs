//! What C++ and CUDA source text says by itself, with no compiler.

pub mod includes;
