//! Everything that a program's files say about one source file.

use std::{
    cell::OnceCell,
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::{
    lambdas,
    program::{ImageView, Loaded, Program, Standing},
    resolve::Spot,
    same_file,
};
use crate::{
    artifact::{HostFile, symbol},
    base::{level::DebugLevel, paths, text},
    device::{Function, Row, SourceFile},
    project::{layout, model::Origin},
    source::{Definition, Macros, Outline, Side, includes},
};

/// A device function that has lines in the file, or bears the name of the line's function.
pub struct Sighting<'a> {
    pub image: &'a ImageView<'a>,
    pub function: &'a Function,
    /// Its lines in the file. Empty if it has no line info.
    pub lines: BTreeSet<u32>,
}

impl Sighting<'_> {
    pub fn runs(&self) -> bool {
        self.image.standing == Standing::Chosen && self.image.part.can_run(self.function)
    }

    pub fn touches(&self, definition: &Definition) -> bool {
        self.lines.range(definition.lines()).next().is_some()
    }
}

/// What is known of a line whatever the GPU.
pub struct SourceEvidence<'a> {
    pub program: &'a Program<'a>,
    pub spot: &'a Spot,
    /// `None` if the source cannot be read here.
    pub outline: Option<Outline>,
    /// The compile steps of the program that read the file.
    pub steps: Vec<Origin<'a>>,
    /// Host records of any file of this name.
    named_on_host: Vec<(&'a Loaded<'a>, HostFile)>,
    macros: OnceCell<Macros>,
}

/// What is known of a line on one GPU.
pub struct Evidence<'a> {
    pub source: &'a SourceEvidence<'a>,
    pub images: &'a [ImageView<'a>],
    /// The function that holds the line.
    pub definition: Option<&'a Definition>,
    /// Where that function runs, or for a line between functions, the next one.
    pub side: Side,
    /// How the images name the file.
    pub records: Vec<(&'a ImageView<'a>, &'a SourceFile)>,
    pub sightings: Vec<Sighting<'a>>,
    /// Lines of the file in functions that the device linker removed.
    pub dead_lines: BTreeSet<u32>,
    pub host: Vec<&'a (&'a Loaded<'a>, HostFile)>,
    pub namesakes: Vec<PathBuf>,
}

impl<'a> SourceEvidence<'a> {
    pub fn gather(program: &'a Program<'a>, spot: &'a Spot) -> Result<Self> {
        let named_on_host = program.host_records(&paths::name(&spot.file))?;
        let outline = text::read(&spot.file).ok().map(|text| Outline::of(&text));
        Ok(Self {
            program,
            spot,
            outline,
            steps: program.steps_reading(&spot.file),
            named_on_host,
            macros: OnceCell::new(),
        })
    }

    /// The file and the headers that may define its macros.
    pub fn macro_files(&self) -> Vec<PathBuf> {
        let file = &self.spot.file;
        let mut files = match self.steps.first() {
            Some(origin) => origin.graph.headers(origin.step).into_iter().chain(origin.step.sources()).collect(),
            None => includes::reachable(file, &likely_include_folders(file, &self.program.project.root)),
        };
        files.push(file.clone());
        files
    }

    pub fn macros(&self) -> &Macros {
        self.macros.get_or_init(|| {
            let commands = self.steps.iter().filter_map(|origin| origin.step.command());
            let options = commands.flat_map(|command| command.all("-D")).map(|option| option.value.as_str());
            Macros::of(self.macro_files().iter().filter_map(|file| text::read(file).ok()), options)
        })
    }

    pub fn side_of(&self, definition: &Definition) -> Side {
        definition.side(|| self.macros())
    }

    /// The function or lambda that a line is judged by, and where it runs. Of several, one on the GPU comes first.
    fn definition_at(&self, line: u32, images: &[ImageView]) -> Option<(&Definition, Side)> {
        let functions = self.outline.as_ref()?.definitions_at(line).map(|found| (found, self.side_of(found)));
        // A function that is asked for by name is meant itself, whatever else its first line holds.
        let is_by_name = self.spot.function.as_ref().is_some_and(|function| !function.is_on_device);
        match functions.min_by_key(|&(_, side)| side == Side::Host) {
            function @ Some((_, Side::Kernel | Side::Device)) => function,
            function if is_by_name => function,
            function => {
                lambdas::at(line, self, images).filter(|(found, _)| found.is_lambda || function.is_none()).or(function)
            }
        }
    }

    /// Whether the functions with lines in `recorded` show it to be another file: this one defines none of them,
    /// and either they are a vendor's or this file's kernels are elsewhere in the program.
    fn is_belied(&self, recorded: &Path, images: &[ImageView]) -> bool {
        let definitions = || self.outline.iter().flat_map(|outline| &outline.definitions);
        let functions = || images.iter().flat_map(|image| image.code.functions.iter().map(move |found| (image, found)));
        let is = |function: &Function, definition: &Definition| symbol::is_named(&function.symbol, &definition.name);
        let holders: Vec<_> = functions()
            .filter(|(image, function)| function.rows.iter().any(|row| image.code.files[row.file].path == recorded))
            .collect();
        if holders.is_empty() || holders.iter().any(|(_, function)| definitions().any(|own| is(function, own))) {
            return false;
        }
        let is_vendors = holders.iter().all(|(image, _)| !image.file.is_own);
        // Any other function may have been inlined, and so have left no name.
        let mut kernels = definitions().filter(|own| !own.is_made_by_macro() && self.side_of(own) == Side::Kernel);
        kernels.any(|kernel| is_vendors || functions().any(|(_, function)| is(function, kernel)))
    }

    pub fn on(&'a self, images: &'a [ImageView<'a>]) -> Evidence<'a> {
        let (file, line) = (&self.spot.file, self.spot.line);
        let on_device = images.iter().flat_map(|image| &image.code.files).map(|record| &record.path);
        let on_host = self.named_on_host.iter().map(|(_, record)| &record.path);
        let named: BTreeSet<_> =
            on_device.chain(on_host).filter(|path| path.file_name() == file.file_name()).cloned().collect();
        let same = same_file::matching(file, &named, &self.program.project.root, |path| self.is_belied(path, images));

        let held = self.definition_at(line, images);
        let next_side = || match &self.outline {
            Some(outline) => outline.definition_after(line).map_or(Side::Host, |found| self.side_of(found)),
            None => Side::Unknown,
        };
        let mut evidence = Evidence {
            source: self,
            images,
            definition: held.map(|(found, _)| found),
            side: held.map_or_else(next_side, |(_, side)| side),
            records: Vec::new(),
            sightings: Vec::new(),
            dead_lines: BTreeSet::new(),
            host: self.named_on_host.iter().filter(|(_, record)| same.contains(&record.path)).collect(),
            namesakes: named.difference(&same).cloned().collect(),
        };
        images.iter().for_each(|image| evidence.look_in(image, &same));
        evidence
    }
}

/// Where a project with no recorded commands probably keeps its headers.
pub fn likely_include_folders(file: &Path, root: &Path) -> Vec<PathBuf> {
    let above = file.ancestors().skip(1).take_while(|folder| folder.starts_with(root));
    above.flat_map(|folder| [folder.into(), folder.join("include")]).collect()
}

impl<'a> Evidence<'a> {
    fn look_in(&mut self, image: &'a ImageView<'a>, same: &BTreeSet<PathBuf>) {
        let code = image.code;
        let is_ours: Vec<_> = code.files.iter().map(|record| same.contains(&record.path)).collect();
        let lines =
            |rows: &[Row]| rows.iter().filter(|row| is_ours[row.file]).map(|row| row.line).collect::<BTreeSet<_>>();
        self.records
            .extend(code.files.iter().filter(|record| same.contains(&record.path)).map(|record| (image, record)));
        self.dead_lines.extend(lines(&code.dead_rows));

        let is_its = |function: &Function, found: &Definition| {
            !found.is_lambda
                && symbol::is_named(&function.symbol, &found.name)
                && (self.side != Side::Host || function.is_kernel && found.may_hide_qualifier(self.source.macros()))
        };
        let own = self.source.spot.function.as_ref().filter(|function| !function.is_inlined);
        let wanted = own.map_or(&[][..], |function| &function.symbols);
        for function in code.functions.iter().filter(|function| wanted.is_empty() || wanted.contains(&function.symbol))
        {
            let lines = lines(&function.rows);
            let is_blind_namesake =
                function.level == DebugLevel::None && self.definition.is_some_and(|found| is_its(function, found));
            if !lines.is_empty() || is_blind_namesake {
                self.sightings.push(Sighting { image, function, lines });
            }
        }
    }

    pub fn line(&self) -> u32 {
        self.source.spot.line
    }

    pub fn file(&self) -> &Path {
        &self.source.spot.file
    }

    pub fn outline(&self) -> Option<&'a Outline> {
        self.source.outline.as_ref()
    }

    /// The functions that the GPU can run.
    pub fn running(&self) -> impl Iterator<Item = &Sighting<'a>> {
        self.sightings.iter().filter(|sighting| sighting.runs())
    }

    pub fn device_lines(&self) -> BTreeSet<u32> {
        self.running().flat_map(|sighting| &sighting.lines).copied().collect()
    }

    pub fn host_lines(&self) -> BTreeSet<u32> {
        self.host.iter().flat_map(|(_, record)| &record.lines).copied().collect()
    }

    /// Whether host code on this line is only nvcc's stand-in for a kernel or device function.
    pub fn is_stub(&self, line: u32) -> bool {
        // A lambda shares its first and last lines with the host code around it.
        let held = self.source.definition_at(line, self.images);
        held.is_some_and(|(found, side)| {
            matches!(side, Side::Kernel | Side::Device) && (!found.is_lambda || found.is_in_body(line))
        })
    }

    /// Whether the file may be compiled more than once, so that a namesake may be a copy of its code.
    pub fn is_compiled_repeatedly(&self) -> bool {
        match self.source.steps.len() {
            0 => !layout::is_compiled(self.file()) || self.definition.is_none_or(|found| !found.is_private),
            count => count > 1,
        }
    }
}
