//! Projects whose CUDA code is behind a switch are judged with that switch on.

use std::rc::Rc;

use anyhow::Result;

use super::{CmakeProject, eval::is_false_constant, language::files::Files, setup::Setup};

/// How many switches are tried, and how much work the tries may cost in all.
const MAX_TRIED: usize = 6;
const MAX_WORK: usize = 1_500_000;

impl CmakeProject {
    /// Evaluates the project, with the one `-D` that it needs in order to compile any CUDA. Gives that too.
    pub fn with_cuda(setup: Setup, files: Rc<Files>) -> Result<(Self, Option<(String, String)>)> {
        let plain = Self::evaluate(setup, files)?;
        let mut work = 0;
        for (name, value) in plain.cuda_switches().into_iter().take(MAX_TRIED) {
            let Ok(with) = Self::evaluate(plain.setup.with(&name, &value), plain.files.clone()) else { continue };
            if !with.compiles.all.is_empty() {
                return Ok((with, Some((name, value))));
            }
            work += with.model.work;
            if work > MAX_WORK {
                break;
            }
        }
        Ok((plain, None))
    }

    /// The settings that may turn CUDA on, the likeliest first. One that the user gave is left as it is.
    pub(super) fn cuda_switches(&self) -> Vec<(String, String)> {
        if !self.compiles.all.is_empty() {
            return Vec::new();
        }
        let setting = |name: &String| {
            let now = self.model.cache.get(name.as_str()).map_or("", |entry| entry.value.text());
            let (upper, is_off) = (name.to_uppercase(), is_false_constant(now));
            let is_on = ["ON", "TRUE", "YES", "1"].contains(&now.to_uppercase().as_str());
            let is_negative = ["CPU_ONLY", "ONLY_CPU", "NO_", "DISABLE", "WITHOUT"].iter().any(|it| upper.contains(it));
            let hint = ["CUDA", "NVCC", "GPU", "NVIDIA", "CPU_ONLY"].iter().position(|word| upper.contains(word));
            let (rank, value) = match self.model.cuda_values.get(name) {
                Some(value) => (0, value.as_str()),
                None if is_negative => (hint.filter(|_| is_on)? + 1, "OFF"),
                None => (hint.filter(|_| is_off)? + 1, "ON"),
            };
            (value != now)
                .then(|| ((!self.model.switches[name].declared, rank), name.len(), name.clone(), value.to_owned()))
        };
        let names = self.model.switches.keys().filter(|name| self.is_switch(name));
        let mut found: Vec<_> =
            names.filter(|name| !self.setup.cache.contains_key(*name)).filter_map(setting).collect();
        found.sort();
        found.into_iter().map(|(_, _, name, value)| (name, value)).collect()
    }
}
