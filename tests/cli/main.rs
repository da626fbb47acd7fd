//! The command line, run on real projects with the real nvcc, CMake and debugger.

mod build;
mod builds;
mod cases;
mod check;
mod cmake_cases;
mod debug;
mod doctor;
mod gpu;
mod inspect;
mod other_systems;
mod rules;
mod support;
mod tour;
mod why;
