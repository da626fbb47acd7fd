//! What a request means in this project: which program, and which of its breakpoints no build can serve.

use anyhow::Result;

use super::wrapper::Wrapper;
use crate::{backend::support::Feature, build::Request, jit, project::model::Project};

pub struct Resolved {
    pub project: Project,
    /// The program that holds the breakpoints, and those of them that are compiled ahead of time.
    pub build: Request,
    /// The others, if any kernel is to be captured as the program runs.
    pub capture: Option<jit::Plan>,
    /// What the user starts, if that only leads to the program.
    pub wrapper: Option<Wrapper>,
}

impl Resolved {
    pub fn of(mut build: Request, arguments: &[String]) -> Self {
        // With one of cargo's targets or a test, the first word is an argument.
        let named = build.program.as_deref().filter(|_| build.selection.is_empty());
        let wrapper = named.and_then(|named| Wrapper::of(named, arguments, &build.folder));
        if let Some(wrapper) = &wrapper {
            build.program = wrapper.program();
        }
        Self { wrapper, ..Self::as_asked(build) }
    }

    pub fn as_asked(build: Request) -> Self {
        Self { project: build.project(), build, capture: None, wrapper: None }
    }

    /// Sets apart the breakpoints that only a run can serve.
    pub fn with_run_time_kernels(mut self, options: jit::Options) -> Result<Self> {
        self.capture = jit::Plan::take_from(&mut self.build, &self.project, options)?;
        Ok(self)
    }

    pub fn features(&self) -> Vec<Feature> {
        let capture = self.capture.iter().map(|_| Feature::RunTimeKernels);
        let python = self.capture.iter().filter(|plan| plan.has_python_kernels()).map(|_| Feature::PythonKernels);
        capture.chain(python).chain(self.wrapper.iter().map(|_| Feature::Wrapper)).collect()
    }
}
