//! The device half of a compile, as the steps that `nvcc --dryrun` lists.
//!
//! The steps up to the PTX are kept apart from the rest, so that other instrumentation costs only ptxas.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use anyhow::{Context, Result};
use regex::Regex;

use crate::{
    artifact::loader::Environment,
    base::{paths, text},
    build::jobs::{DEPENDENCY_FILE, HERE, Job, Results, in_shell},
    build::{cures::Cures, instrumentation},
    instrument::Instrumentation,
    nvcc::CompilerCommand,
};

const FATBIN: &str = "device.fatbin";

/// A file that a step names in its own folder, which it knows as `$0`.
static OWN_FILE: LazyLock<Regex> = LazyLock::new(|| text::pattern(r#"\$0/([^"]+)""#));

pub struct Steps<'a> {
    results: &'a Results,
    /// The command that they stand for, which failures name.
    pub command: CompilerCommand,
    folder: PathBuf,
    environment: Environment,
    /// Lines of shell.
    to_ptx: Vec<String>,
    from_ptx: Vec<String>,
}

/// The folder of nvcc's intermediate files, and the PTX among them.
pub struct Ptx {
    folder: PathBuf,
    pub files: Vec<PathBuf>,
}

impl<'a> Steps<'a> {
    /// `command` has one source, and says neither where to stop nor what to write.
    pub fn list(
        results: &'a Results,
        mut command: CompilerCommand,
        folder: &Path,
        environment: &Environment,
    ) -> Result<Self> {
        // Tags in the code must be found again, and packing takes time.
        command.remove(&["-compress-mode"]);
        command.push(&["--no-compress", "-fatbin"]);
        let mut listing = command.clone();
        listing.push(&["--dryrun", "--keep", "--keep-dir", HERE, "-o", &format!("{HERE}/{FATBIN}")]);
        let listed = results.answer(&listing, folder, environment)?;

        let (folder, environment) = (folder.into(), environment.clone());
        let mut steps = Self { results, command, folder, environment, to_ptx: Vec::new(), from_ptx: Vec::new() };
        for line in listed.lines().filter_map(|line| line.strip_prefix("#$ ")) {
            let tool = line.split([' ', '=']).next().unwrap_or_default();
            if let Some(value) = line[tool.len()..].strip_prefix('=') {
                steps.environment.0.insert(tool.into(), value.into());
            } else if tool != "rm" {
                let is_late = ["ptxas", "fatbinary"].contains(&tool);
                if is_late { &mut steps.from_ptx } else { &mut steps.to_ptx }.push(line.replace(HERE, "$0"));
            }
        }
        Ok(steps)
    }

    /// Leaves undefined a macro that nvcc adds by itself.
    pub fn without_macro(&mut self, name: &str) {
        self.to_ptx.iter_mut().for_each(|line| *line = line.replace(&format!(" -D{name} "), " "));
    }

    /// Has cubreak stand in for cicc, which compiles the hunt's expressions in and applies the cures.
    pub fn edit_with_cicc(&mut self, wanted: &Instrumentation, cures: Cures) -> Result<()> {
        let stand_in = instrumentation::editing_cicc(wanted, cures, &mut self.environment)?;
        for line in &mut self.to_ptx {
            if wanted.edits_source() && line.contains(" -E ") && line.contains(" -D__CUDA_ARCH__=") {
                *line = format!("{line} {}", instrumentation::KEEP_MACROS);
            } else if line.split(' ').next().is_some_and(|tool| tool.trim_matches('"').ends_with("cicc")) {
                *line = format!("{stand_in} {line}");
            }
        }
        Ok(())
    }

    fn job(&self, lines: impl Iterator<Item = String>, product: &str, identity: String) -> Job {
        Job {
            folder: self.folder.clone(),
            calls: lines.map(|line| in_shell(&line)).collect(),
            environment: self.environment.clone(),
            product: product.into(),
            inputs: Vec::from_iter(which::which_in(&self.command.program, self.environment.get("PATH"), &self.folder)),
            identity,
            shown_as: Some(text::command_line(self.command.words())),
        }
    }

    /// Preprocesses and runs cicc. Names of internal linkage are made from `module_id`, if one is given.
    pub fn to_ptx(&self, module_id: Option<&str>, starting: impl FnOnce()) -> Result<Ptx> {
        let ptx = own_files(&self.to_ptx, ".ptx");
        let adapt = |line: &String| match module_id {
            _ if line.contains(" -E ") => format!("{line} -MD -MF \"$0/{DEPENDENCY_FILE}\""),
            Some(_) => line.replace(" --gen_module_id_file", ""),
            None => line.clone(),
        };
        let first = ptx.first().context("nvcc lists no step that makes PTX")?;
        let job = self.job(self.to_ptx.iter().map(adapt), first, format!("{module_id:?}"));
        let seed = |folder: &Path| {
            let mut files = own_files(&self.to_ptx, ".module_id").into_iter().zip(module_id);
            Ok(files.try_for_each(|(name, id)| fs::write(folder.join(name), id))?)
        };
        let folder = self.results.obtain(&job, starting, seed)?.with_file_name("");
        Ok(Ptx { files: ptx.iter().map(|name| folder.join(name)).collect(), folder })
    }

    /// Edits the PTX, runs ptxas and gives the fatbin. `identity` must tell one `edit` from another.
    pub fn to_fatbin(
        &self,
        ptx: &Ptx,
        identity: String,
        edit: impl Fn(String) -> String,
        starting: impl FnOnce(),
    ) -> Result<PathBuf> {
        // One call, since entering the sandbox takes a good part of a small file's ptxas.
        let mut job =
            self.job([self.from_ptx.join(" && ")].into_iter(), FATBIN, format!("{:?}", (&ptx.folder, identity)));
        job.inputs.extend(ptx.files.iter().cloned());
        let seed = |folder: &Path| {
            let made_before = own_files(&self.from_ptx, "").into_iter().map(|name| ptx.folder.join(name));
            for file in made_before.filter(|file| file.exists()) {
                let copy = folder.join(paths::name(&file));
                if ptx.files.contains(&file) {
                    fs::write(copy, edit(text::read(&file)?))?;
                } else {
                    fs::copy(file, copy)?;
                }
            }
            Ok(())
        };
        self.results.obtain(&job, starting, seed)
    }
}

/// The names with this ending that the lines give to files in their own folder.
fn own_files(lines: &[String], ending: &str) -> Vec<String> {
    let names = lines.iter().flat_map(|line| OWN_FILE.captures_iter(line)).map(|found| found[1].to_owned());
    Vec::from_iter(names.filter(|name| name.ends_with(ending)).collect::<std::collections::BTreeSet<_>>())
}
