//! One answer for a location, over all the lines that it means and all the GPUs in question.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::Result;

use super::{
    blind,
    evidence::SourceEvidence,
    hazards::{self, Freshness},
    line, loading,
    program::{Loaded, Program},
    resolve::{self, Resolved, Spot},
    target::Target,
};
use crate::{
    artifact::{Kind, loader},
    base::{arch::Arch, location::Location, paths, place::Place},
    facts::breakpoint::{Breakpoint, OtherCopy, Reason, Verdict, debug_command},
    project::model::Origin,
};

/// A verdict, with what it takes to act on it.
#[derive(Clone, Default)]
pub struct Assessment<'p> {
    pub facts: Breakpoint,
    /// What to tell the debugger. Empty if it would not stop.
    pub targets: Vec<Target>,
    /// The source files that the location means.
    pub files: Vec<PathBuf>,
    /// The recorded compiles that read them.
    pub steps: Vec<Origin<'p>>,
    /// Without recorded compiles, the sources that seem to read them.
    pub includers: Vec<PathBuf>,
    /// The libraries that hold them, which the program would have to open itself.
    pub plugins: Vec<PathBuf>,
    /// The only instances or overloads that are meant. Empty means all.
    symbols: Vec<String>,
    /// Whether a debug copy would change nothing.
    is_incurable: bool,
    /// The macro of the conditional that leaves the line out, and whether it must be set.
    pub switch: Option<(String, bool)>,
}

impl Assessment<'_> {
    /// Whether the location is nowhere in the program.
    pub fn is_absent(&self) -> bool {
        use Reason::{NotInProgram, NotLinked, UnknownFile, UnknownFunction};
        matches!(self.facts.reason, NotInProgram | NotLinked | UnknownFile | UnknownFunction)
    }

    /// Whether a launch would stop where the user meant, with variables.
    pub fn is_ready(&self) -> bool {
        self.facts.verdict == Verdict::Stops || self.facts.reason == Reason::Signature
    }

    pub fn is_held_by(&self, file: &Path) -> bool {
        self.facts.artifact.as_deref() == Some(file)
    }

    /// What to tell the debugger once the line has been given debug info.
    pub fn expected_targets(&self) -> Vec<Target> {
        let target = |at: &Place| {
            Some(Target { symbols: self.symbols.clone(), ..Target::at(&at.file, at.line?, self.facts.device) })
        };
        let expected = self.facts.at.iter().filter_map(target);
        if self.is_ready() { self.targets.clone() } else { expected.collect() }
    }

    fn without_lines(reason: Reason, details: Vec<String>) -> Self {
        Self { facts: Breakpoint { reason, details, ..Breakpoint::default() }, ..Self::default() }
    }
}

impl<'p> Program<'p> {
    /// Judges a location for `gpu`, or for every GPU that the program is built for.
    pub fn assess(&self, location: &Location, gpu: Option<Arch>) -> Result<Assessment<'p>> {
        let mut assessment = self.assess_loaded(location, gpu)?;
        if assessment.is_absent() {
            assessment = self.look_elsewhere(location, gpu, assessment)?;
        } else if !assessment.is_ready() {
            assessment.facts.other_copy = self.better_library(location, gpu, &assessment);
        }
        if assessment.facts.reason == Reason::NotInProgram && !self.missing_libraries.is_empty() {
            assessment.facts.verdict = Verdict::Uncertain;
        }
        let facts = &mut assessment.facts;
        let needs_machine_code = facts.driver.as_ref().is_some_and(|driver| driver.ptx);
        facts.curable = (is_curable(facts.reason) || needs_machine_code) && !assessment.is_incurable;
        facts.location = location.to_string();
        facts.program = self.path().into();
        facts.debug_command = match self.files[0].artifact.kind {
            Kind::Executable => debug_command(&facts.location, Some(self.path())),
            _ => debug_command(&facts.location, None) + " -- YOUR_PROGRAM",
        };
        facts.gpu = gpu.map(|gpu| gpu.to_string());
        facts.missing_libraries = self.missing_libraries.clone();
        facts.unreadable_build = self.project.unreadable();
        Ok(assessment)
    }

    /// Judges a location for each of `gpus`, any of which may run it. With none, as [`Self::assess`] does.
    pub fn assess_all(&self, location: &Location, gpus: &[Arch]) -> Result<Assessment<'p>> {
        if gpus.is_empty() {
            return self.assess(location, None);
        }
        let answers = gpus.iter().map(|&gpu| Ok((gpu.to_string(), self.assess(location, Some(gpu))?)));
        let mut assessment = combine(answers.collect::<Result<_>>()?, Reason::ArchitecturesDiffer);
        assessment.facts.gpu = Some(gpus.iter().map(Arch::to_string).collect::<Vec<_>>().join(", "));
        Ok(assessment)
    }

    /// `gpu`, or else every one that the program is built for. There is at least one.
    pub(super) fn gpus_in_question(&self, gpu: Option<Arch>) -> Vec<Arch> {
        let gpus: Vec<_> = gpu.map_or_else(|| self.architectures().into_iter().collect(), |gpu| vec![gpu]);
        // A program with no device code looks the same to any GPU.
        if gpus.is_empty() { vec![Arch::new(0)] } else { gpus }
    }

    pub(super) fn assess_loaded(&self, location: &Location, gpu: Option<Arch>) -> Result<Assessment<'p>> {
        let mut answers = Vec::new();
        for gpu in self.gpus_in_question(gpu) {
            answers.push((gpu.to_string(), self.assess_on(location, gpu)?));
        }
        Ok(across_gpus(answers))
    }

    fn assess_on(&self, location: &Location, gpu: Arch) -> Result<Assessment<'p>> {
        let images = self.images(gpu)?;
        let spots = match resolve::resolve(location, self, &images)? {
            Resolved::Spots(spots) => spots,
            Resolved::UnknownFile(near) => return Ok(Assessment::without_lines(Reason::UnknownFile, near)),
            Resolved::UnknownFunction(near) => return Ok(Assessment::without_lines(Reason::UnknownFunction, near)),
            Resolved::Symbol { artifact, device } => {
                let mut assessment = Assessment::without_lines(Reason::NoDebugInfo, Vec::new());
                (assessment.facts.artifact, assessment.facts.device) = (Some(artifact), device);
                assessment.facts.function = Some(format!("`{location}`"));
                return Ok(assessment);
            }
        };
        let mut answers = Vec::new();
        for spot in &spots {
            let source = SourceEvidence::gather(self, spot)?;
            let mut assessment = assess_spot(spot, &source, &images);
            assessment.steps = self.steps_reading(&spot.file);
            answers.push((Place::line(&spot.file, spot.line).to_string(), assessment));
        }
        keep_if_any(&mut answers, |answer| !answer.is_absent());
        // A name means the functions that exist, not every one that the sources define.
        keep_if_any(&mut answers, |answer| {
            spots[0].function.is_none() || answer.is_ready() || is_curable(answer.facts.reason)
        });
        Ok(combine(answers, Reason::CopiesDiffer))
    }

    /// Looks for a location among the project's other files, of which the program may open some.
    fn look_elsewhere(
        &self,
        location: &Location,
        gpu: Option<Arch>,
        mut absent: Assessment<'p>,
    ) -> Result<Assessment<'p>> {
        let (mut with_plugins, mut plugins, mut holders) = (self.clone(), Vec::new(), Vec::new());
        for path in self.project.built_files().into_iter().filter(|path| !self.has(path)) {
            let path = loader::redirected(&path, &self.environment);
            let Some((file, found)) = self.assess_other(&path, location, gpu).filter(|(_, found)| !found.is_absent())
            else {
                continue;
            };
            if file.artifact.kind == Kind::SharedLibrary && self.may_open(&file) {
                with_plugins.add(file)?;
                plugins.push(path);
            } else {
                absent.facts.at = absent.facts.at.or(found.facts.at);
                holders.push((file.artifact.kind, paths::shown(&path)));
            }
        }
        if !plugins.is_empty() {
            let mut assessment = Assessment { plugins, ..with_plugins.assess_loaded(location, gpu)? };
            assessment.facts.plugin = true;
            return Ok(assessment);
        }
        if let Some(assessment) = self.assess_with_device_files(location, gpu)? {
            return Ok(assessment);
        }
        if !holders.is_empty() && absent.facts.reason != Reason::NotLinked {
            let is_archived = holders.iter().all(|(kind, _)| *kind == Kind::Archive);
            absent.facts.reason = if is_archived { Reason::NotLinked } else { Reason::NotInProgram };
            absent.facts.details = holders.into_iter().map(|(_, holder)| holder).collect();
        }
        Ok(absent)
    }

    /// Looks in the fatbin, cubin and PTX files that the program may load by itself.
    fn assess_with_device_files(&self, location: &Location, gpu: Option<Arch>) -> Result<Option<Assessment<'p>>> {
        let (mut with_files, mut holders) = (self.clone(), Vec::new());
        let redirected = loader::redirected_files(&self.environment);
        let files: BTreeSet<_> = self.project.device_files().into_iter().chain(redirected).collect();
        // A program may put the name together from a stem and an extension.
        let is_named = |file: &PathBuf| {
            let name = paths::name(file);
            let is_composed =
                |at| self.names(&format!("\0{}\0", &name[..at])) && self.names(&format!("{}\0", &name[at..]));
            self.names(&name) || name.rfind('.').is_some_and(is_composed)
        };
        // A name may also come from the command line, or a file.
        let takes_any = self.files.iter().any(|file| file.is_own && file.artifact.dynamic.loads_device_code);
        let may_load = |file: &PathBuf| takes_any || is_named(file);
        for path in files.into_iter().filter(may_load).map(|path| loader::redirected(&path, &self.environment)) {
            if let Some((file, found)) = self.assess_other(&path, location, gpu)
                && file.artifact.kind == Kind::DeviceCode
                && !found.is_absent()
            {
                with_files.files.push(file);
                holders.push(path);
            }
        }
        if holders.is_empty() {
            return Ok(None);
        }
        let mut assessment = Assessment { plugins: holders, ..with_files.assess_loaded(location, gpu)? };
        assessment.facts.plugin = true;
        Ok(Some(assessment).filter(|found| !found.is_absent()))
    }

    /// Whether the program's own files hold this text.
    pub(super) fn names(&self, name: &str) -> bool {
        self.files
            .iter()
            .any(|file| file.is_own && memchr::memmem::find(file.artifact.bytes(), name.as_bytes()).is_some())
    }

    /// Judges a file that is not part of this program, by itself. One that cannot be read holds nothing.
    pub(super) fn assess_other(
        &self,
        path: &Path,
        location: &Location,
        gpu: Option<Arch>,
    ) -> Option<(Rc<Loaded<'p>>, Assessment<'p>)> {
        let file = Rc::new(Loaded::open(path, None, self.project).ok()?);
        let alone = Self { files: vec![file.clone()], ..self.clone() };
        Some((file, alone.assess_loaded(location, gpu).ok()?))
    }

    /// A library that something else links is no plugin, unless this program names it.
    fn may_open(&self, library: &Loaded) -> bool {
        let name = paths::name(&library.artifact.path);
        let stem = name.split('.').next().unwrap_or(&name).trim_start_matches("lib");
        let is_linked = library.origin.is_some_and(|made| {
            let mut links = made.graph.steps.iter().filter(|step| step.links() && step.output() != made.step.output());
            links.any(|step| step.inputs.iter().any(|input| paths::real(input) == made.step.output()))
        });
        self.files.iter().any(|file| file.artifact.dynamic.opens_libraries)
            && (!is_linked || self.names(&format!("{stem}.so")))
    }

    /// A copy of the line's library in which it would stop, where the loader picks one in which it does not.
    fn better_library(&self, location: &Location, gpu: Option<Arch>, assessment: &Assessment) -> Option<OtherCopy> {
        let holder = self.files.iter().find(|file| assessment.is_held_by(&file.artifact.path))?;
        let library = holder.library.as_ref()?;
        let namesakes = self
            .project
            .built_files()
            .into_iter()
            .filter(|file| paths::same_library(file, &library.path) && !self.has(file));
        let stops = |file: &PathBuf| self.assess_other(file, location, gpu).is_some_and(|(_, found)| found.is_ready());
        let file = library.hides.iter().cloned().chain(namesakes).find(stops)?;
        Some(OtherCopy { file, loaded_by: library.found_by.into(), lines: Vec::new() })
    }
}

pub(super) fn across_gpus(mut answers: Vec<(String, Assessment)>) -> Assessment {
    // Another file's architectures are not this line's concern.
    keep_if_any(&mut answers, |answer| answer.facts.reason != Reason::NoImage);
    combine(answers, Reason::ArchitecturesDiffer)
}

pub(super) fn assess_spot<'p>(
    spot: &Spot,
    source: &SourceEvidence,
    images: &[super::program::ImageView],
) -> Assessment<'p> {
    let evidence = source.on(images);
    let mut ruling = line::judge(&evidence);
    let freshness = hazards::freshness(&evidence, &ruling);
    // With no debug info, no edit changes the answer.
    if freshness == Freshness::Changed && !matches!(ruling.reason, Reason::NoDebugInfo | Reason::NoImage) {
        (ruling.verdict, ruling.reason) = (Verdict::Uncertain, Reason::SourceChanged);
    }
    let driver = loading::old_driver(&evidence, &ruling);
    if let Some(driver) = &driver {
        let verdict = if driver.certain { Verdict::Misses } else { Verdict::Uncertain };
        (ruling.verdict, ruling.reason, ruling.stops_on) = (verdict, Reason::DriverTooOld, None);
    }
    if let Some((artifact, kind)) = loading::unreadable(&evidence, &ruling) {
        (ruling.verdict, ruling.reason, ruling.device) = (Verdict::Uncertain, Reason::UnreadableImage, true);
        (ruling.artifact, ruling.details, ruling.stops_on) = (Some(artifact), vec![kind.into()], None);
    }
    let target = Target::of(&evidence, &ruling);
    let mut facts = Breakpoint {
        verdict: ruling.verdict,
        reason: ruling.reason,
        device: ruling.device,
        at: Some(Place::line(&spot.file, spot.line)),
        lands_on: ruling.lands_on.clone().filter(|_| ruling.verdict == Verdict::Moves),
        first_statement: ruling
            .stops_on
            .filter(|_| ruling.reason == Reason::Signature)
            .map(|line| Place::line(&spot.file, line)),
        artifact: ruling.artifact.clone(),
        details: ruling.details.clone(),
        driver,
        touched: freshness == Freshness::Touched,
        ..Breakpoint::default()
    };
    hazards::describe(&mut facts, &evidence, &ruling, target.as_ref());
    let needs_includers = source.steps.is_empty() && is_curable(facts.reason);
    let directive = facts.condition.as_ref().and_then(|condition| condition.at.line);
    let branch = evidence
        .outline()
        .and_then(|outline| outline.branches_at(spot.line).find(|branch| Some(branch.lines.start) == directive));
    Assessment {
        facts,
        targets: Vec::from_iter(target),
        files: vec![spot.file.clone()],
        symbols: spot.symbols().into(),
        is_incurable: spot.function.as_ref().is_some_and(|function| function.is_inlined && function.is_unconfirmed)
            && ruling.reason == Reason::InstanceUnknown,
        includers: if needs_includers { blind::unrecorded_includers(&evidence) } else { Vec::new() },
        switch: branch.and_then(|branch| branch.switch.clone()),
        ..Assessment::default()
    }
}

fn is_curable(reason: Reason) -> bool {
    use Reason::*;
    matches!(
        reason,
        NoDebugInfo
            | LinesOnly
            | OptimizedAway
            | NoImage
            | CopiesDiffer
            | ArchitecturesDiffer
            | SourceChanged
            | SideUnknown
            | InstanceUnknown
            | UnreadableImage
    )
}

fn keep_if_any(answers: &mut Vec<(String, Assessment)>, wanted: impl Fn(&Assessment) -> bool) {
    if answers.iter().any(|(_, answer)| wanted(answer)) {
        answers.retain(|(_, answer)| wanted(answer));
    }
}

/// The answer that all of several labelled answers agree on, or else `uncertain`.
fn combine<'p>(mut answers: Vec<(String, Assessment<'p>)>, disagreement: Reason) -> Assessment<'p> {
    answers.sort_by_key(|(_, answer)| std::cmp::Reverse(answer.facts.verdict));
    let verdicts: Vec<_> = answers
        .iter()
        .map(|(label, answer)| (format!("{label} {}", answer.facts.verdict.outcome()), answer.facts.verdict))
        .collect();
    let mut answers = answers.into_iter().map(|(_, answer)| answer);
    let mut combined = answers.next().unwrap_or_default();
    for answer in answers {
        let new_targets: Vec<_> =
            answer.targets.into_iter().filter(|target| !combined.targets.contains(target)).collect();
        combined.targets.extend(new_targets);
        combined.files.extend(answer.files);
        combined.steps.extend(answer.steps);
        combined.includers.extend(answer.includers);
        combined.facts.crowded = combined.facts.crowded.or(answer.facts.crowded);
    }
    if verdicts.iter().any(|(_, verdict)| *verdict != combined.facts.verdict) {
        let facts = &mut combined.facts;
        (facts.verdict, facts.reason, facts.lands_on) = (Verdict::Uncertain, disagreement, None);
        facts.details = verdicts.into_iter().map(|(described, _)| described).collect();
    }
    combined.steps.sort_by_key(|origin| origin.step.output());
    combined.steps.dedup_by_key(|origin| origin.step.output());
    for files in [&mut combined.files, &mut combined.includers] {
        files.sort();
        files.dedup();
    }
    combined
}
