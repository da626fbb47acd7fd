//! The commands that are about a breakpoint. Each starts from one [`Resolved`] request, and goes a step further:
//! `why` judges it, `build` makes a copy in which it stops, and `debug` launches that.

mod build;
mod debug;
mod hunt;
mod outcome;
mod request;
mod resolve;
mod retry;
mod spec;
mod why;
mod wrapper;

pub use build::build;
pub use debug::{Conclusion, Ending, Frontend, debug};
pub use outcome::Outcome;
pub use request::{DebugRequest, Reruns};
use resolve::Resolved;
pub use retry::{Reason, Retry};
pub use why::why;
