//! `why`: the verdict on a breakpoint in the program as it is.

use std::{path::Path, slice};

use anyhow::{Context, Result};

use super::Resolved;
use crate::{
    artifact::loader::Environment,
    backend,
    base::{arch::Arch, location::Location},
    build::Request,
    facts::breakpoint::Breakpoint,
    jit,
    project::{python, systems},
    rules::RuleSet,
    verdict::{self, Explanation, Program},
};

const NOTHING_BUILT: &str = "no built program with device code was found around this folder; name one, or run \
    `cubreak check` on the build files or `cubreak debug` to build and stop there";

/// Judges for each of `gpus`, or without any, for every GPU that the program is built for.
pub fn why(location: &Location, request: Request, gpus: &[Arch], rules: &RuleSet) -> Result<(Breakpoint, Explanation)> {
    let Resolved { build, project, .. } = &Resolved::of(request, &[]);
    let (named, gpu) = (build.program.as_deref(), gpus.first().copied());
    let exists = |program: &Path| program.is_file() || python::is_interpreter(program);
    let script = named.filter(|program| python::runs_python(program) && exists(program));
    let found = match (named, script) {
        (Some(program), None) => Some(program.into()),
        (_, Some(script)) => verdict::python_library(location, Some(script), project, gpu),
        (None, _) => verdict::the_program(slice::from_ref(location), project, gpu)?
            .or_else(|| verdict::python_library(location, None, project, gpu)),
    };
    if found.is_none()
        && let Some(answer) = verdict::from_build_files(location, script, project, gpu, rules)?
    {
        return Ok(answer);
    }
    let nothing = || match systems::unread_in(&project.root) {
        Some(system) => format!("cubreak does not read {system} files: build the program, and name it"),
        None => NOTHING_BUILT.into(),
    };
    let program = found.with_context(nothing).and_then(|path| Program::load(&path, &Environment::default(), project));
    let judged = program.and_then(|program| Ok((program.assess_all(location, gpus)?, program)));
    let seen = judged.as_ref().ok().map(|(assessment, program)| (program, assessment));
    if let Some(facts) = jit::static_verdict(location, named, seen, project) {
        let symptoms = rules.judge(&facts)?;
        return Ok((facts, Explanation { causes: Default::default(), symptoms }));
    }
    let (mut assessment, program) = judged?;
    let on_device = assessment.targets.first().filter(|target| target.device);
    assessment.facts.gdb_commands = on_device.map(backend::gpu::plain_commands);
    if let Some(script) = script {
        assessment.facts.run_by(script);
    }
    let explanation = verdict::explain(&mut assessment, &program, gpu, rules)?;
    Ok((assessment.facts, explanation))
}
