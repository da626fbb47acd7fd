//! The command line, run on real projects with the real nvcc, CMake and debugger.

mod check;
mod cmake_cases;
mod doctor;
mod other_systems;
mod rules;
mod support;
