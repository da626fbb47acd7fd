//! The command line, run on real projects with the real nvcc, CMake and debugger.

mod check;
mod build;
mod cases;
mod cmake_cases;
mod debug;
mod doctor;
mod other_systems;
mod rules;
mod gpu;
mod inspect;
mod support;
mod tour;
mod why;
