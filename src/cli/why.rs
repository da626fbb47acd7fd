//! `cubreak why`.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use super::{Context, Status};
use crate::{
    artifact::loader::Environment,
    backend,
    base::{arch::Arch, location::Location},
    facts::breakpoint::{Breakpoint, Verdict},
    jit,
    machine::gpu,
    project::{model::Project, python},
    report::{self, why::Answer},
    verdict::{self, Explanation, Program},
};

const NOTHING_BUILT: &str = "no built program with device code was found around this folder; name one, or run \
    `cubreak check` on the build files or `cubreak debug` to build and stop there";

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cubreak why src/kernels.cu:42\n  cubreak why --arch sm_90 my_kernel build/app")]
pub struct Args {
    /// file:line, the name of a kernel or function, or file:function
    location: Location,
    /// The executable, library or Python script to judge [default: the one in this project that holds the location]
    program: Option<PathBuf>,
    /// The GPU to judge for [default: each visible one, else every one that the program is built for]
    #[arg(long, value_name = "sm_90")]
    arch: Option<Arch>,
}

pub fn run(args: &Args, context: &Context) -> Result<Status> {
    let gpus = args.arch.map_or_else(gpu::visible_archs, |gpu| vec![gpu]);
    let gpu = gpus.first().copied();
    let project = Project::of(args.program.as_deref());
    let exists = |program: &Path| program.is_file() || python::is_interpreter(program);
    let script = args.program.as_deref().filter(|program| python::runs_python(program) && exists(program));
    let found = match (&args.program, script) {
        (Some(program), None) => Some(program.clone()),
        (_, Some(script)) => verdict::python_library(&args.location, Some(script), &project, gpu),
        (None, _) => verdict::the_program(std::slice::from_ref(&args.location), &project, gpu)?
            .or_else(|| verdict::python_library(&args.location, None, &project, gpu)),
    };
    if found.is_none()
        && let Some((facts, explanation)) =
            verdict::from_build_files(&args.location, script, &project, gpu, &context.rules)?
    {
        return answer(&facts, explanation, context);
    }
    let program = found.context(NOTHING_BUILT).and_then(|path| Program::load(&path, &Environment::default(), &project));
    let judged = program.and_then(|program| Ok((program.assess_all(&args.location, &gpus)?, program)));
    let seen = judged.as_ref().ok().map(|(assessment, program)| (program, assessment));
    let (facts, explanation) = match jit::static_verdict(&args.location, args.program.as_deref(), seen, &project) {
        Some(facts) => {
            let symptoms = context.rules.judge(&facts)?;
            (facts, Explanation { causes: Default::default(), symptoms })
        }
        None => {
            let (mut assessment, program) = judged?;
            let on_device = assessment.targets.first().filter(|target| target.device);
            assessment.facts.gdb_commands = on_device.map(backend::gpu::plain_commands);
            if let Some(script) = script {
                assessment.facts.run_by(script);
            }
            let explanation = verdict::explain(&mut assessment, &program, gpu, &context.rules)?;
            (assessment.facts, explanation)
        }
    };
    answer(&facts, explanation, context)
}

fn answer(facts: &Breakpoint, explanation: Explanation, context: &Context) -> Result<Status> {
    report::print(&Answer::new(facts, explanation), context.format)?;
    Ok(if facts.verdict == Verdict::Stops { Status::Fine } else { Status::Faulty })
}
