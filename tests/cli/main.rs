//! The command line, run on real projects with the real nvcc, CMake and debugger.

mod doctor;
mod support;
