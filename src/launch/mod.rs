//! Running a program under cuda-gdb until it stops.
//!
//! A [`Session`] says what to run and where to stop. [`interactive`] hands the user an ordinary
//! cuda-gdb; [`batch`] drives one through GDB/MI and reads values.

pub mod batch;
mod debugger;
mod ending;
pub mod interactive;
mod mi;
mod session;
mod stop;
pub mod trial;
mod wire;

pub use debugger::Debugger;
pub use ending::Outcome;
pub use session::{Breakpoint, Session};
pub use stop::Stop;
