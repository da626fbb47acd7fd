//! One stop of the program.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::mi::Value;
use crate::{
    artifact::symbol,
    base::{paths, place::Place, threads::Index},
    instrument::nan::Found,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stop {
    /// The location that was asked for. `None` for a crash, and for the entry of a kernel.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    #[serde(flatten)]
    pub frame: Frame,
    pub device: bool,
    /// Whether the device is the CPU.
    #[serde(skip)]
    pub is_on_cpu: bool,
    /// Whether the CPU could not run what is here, which is no fault of the program's.
    #[serde(skip)]
    pub is_refusal: bool,
    /// `None` on the host.
    pub block: Option<Index>,
    pub thread: Option<Index>,
    /// The signal or GPU exception, if this is a crash.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exception: Option<String>,
    /// Whether `thread` is only one of the warp that crashed, and the values are from past the faulting instruction.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub inexact: bool,
    /// What `--nan` found here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nan: Option<Found>,
    /// Each expression, and what the debugger printed for it or why it could not.
    pub values: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub locals: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub backtrace: Vec<Frame>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    /// The real path. `None` in code without line info.
    pub file: Option<PathBuf>,
    pub line: Option<u32>,
    pub function: String,
}

fn readable(function: &str) -> String {
    // Numba's names end in a hundred characters of tags.
    let name = function.split("[abi:v").next().unwrap_or(function);
    // cuda-gdb leaves a very long name as it is, and that of a static kernel under -rdc.
    match () {
        () if name.starts_with("__nv_static_") => symbol::plain(&symbol::readable(name)),
        () if symbol::is_mangled(name) => symbol::readable(name),
        () => name.into(),
    }
}

impl Frame {
    pub fn read(frame: &Value) -> Self {
        Self {
            file: frame.text("fullname").or(frame.text("file")).map(paths::real),
            line: frame.text("line").and_then(|line| line.parse().ok()),
            function: frame.text("func").map_or("??".into(), readable),
        }
    }

    pub fn place(&self) -> Option<Place> {
        Some(Place::line(self.file.clone()?, self.line?))
    }
}

impl Stop {
    /// Reads a `*stopped` record as one of host code.
    pub fn read(stopped: &Value) -> Self {
        Self { frame: stopped.get("frame").map(Frame::read).unwrap_or_default(), ..Self::default() }
    }

    pub fn place(&self) -> Option<Place> {
        self.frame.place()
    }
}
