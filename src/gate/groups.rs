//! Sorting a binary's kernels into the few groups that the rules judge.
//!
//! A library may have 100,000 copies of kernels, so nothing here demangles or hashes a name unless
//! a pattern or the baseline needs it.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::Path,
    sync::atomic::Ordering,
};

use rayon::prelude::*;

use super::{Override, Policy, policy::Applicable, provenance::Definitions, vendor};
use crate::{
    artifact::{
        survey::{Binary, ImageSummary, Kernel, ModuleSummary},
        symbol,
    },
    base::{arch::Arch, place::Place, text},
    device::ImageKind,
    facts::binary::{Counts, Kernels, Standing},
};

const MAX_NAMED: usize = 3;
/// Template arguments run to thousands of characters.
const LONGEST_NAME: usize = 80;

/// One architecture's copy of a kernel.
#[derive(Clone, Copy)]
pub struct Instance<'a> {
    module: &'a ModuleSummary,
    image: &'a ImageSummary,
    pub kernel: &'a Kernel,
}

/// Exemptions and the baseline go by source, so the kernels of different sources are kept apart at first.
pub type Groups<'a> = BTreeMap<(Standing, Option<&'a Path>), Vec<Instance<'a>>>;

pub struct Contents<'a> {
    pub binary: &'a Binary,
    /// Sources under it are the user's own.
    folder: &'a Path,
    /// With a GPU, only the images that it would load are judged.
    gpu: Option<Arch>,
    definitions: Option<&'a Definitions>,
    names: OnceCell<HashMap<&'a str, String>>,
}

impl<'a> Contents<'a> {
    pub fn new(binary: &'a Binary, folder: &'a Path, gpu: Option<Arch>, definitions: Option<&'a Definitions>) -> Self {
        Self { binary, folder, gpu, definitions, names: OnceCell::new() }
    }

    fn images(&self) -> impl Iterator<Item = (&'a ModuleSummary, &'a ImageSummary)> {
        self.binary.modules.iter().flat_map(|module| module.images.iter().map(move |image| (module, image)))
    }

    fn is_loaded(&self, module: &ModuleSummary, image: &ImageSummary) -> bool {
        self.gpu.is_none_or(|gpu| module.image_for(gpu).is_some_and(|chosen| std::ptr::eq(chosen, image)))
    }

    pub fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        let loaded = self.images().filter(|(module, image)| self.is_loaded(module, image));
        loaded.flat_map(|(_, image)| &image.kernels).for_each(|kernel| counts.add(kernel.level, 1));
        counts
    }

    pub fn architectures(&self) -> Vec<String> {
        targets(self.images().map(|(_, image)| image))
    }

    /// Whether it holds input for device LTO with nothing readable beside it.
    pub fn has_unlinked_code(&self) -> bool {
        let is_opaque = |module: &ModuleSummary| module.images.iter().all(|image| image.kind == ImageKind::LtoIr);
        self.binary.modules.iter().any(is_opaque)
    }

    /// The kind of an image that may run, and whose kernels are not known.
    pub fn unreadable_code(&self) -> Option<ImageKind> {
        let may_run = |module: &ModuleSummary, image: &ImageSummary| match image.kind {
            ImageKind::TileIr if self.gpu.is_none() => module.images.iter().all(|other| !other.kind.is_readable()),
            kind => matches!(kind, ImageKind::TileIr | ImageKind::Unknown) && self.is_loaded(module, image),
        };
        self.images().find(|(module, image)| may_run(module, image)).map(|(_, image)| image.kind)
    }

    pub fn has_device_runtime(&self) -> bool {
        self.binary.kernels().any(|(_, kernel)| vendor::is_runtime_kernel(&kernel.symbol))
    }

    /// A kernel's demangled name. The first call demangles them all.
    pub fn name(&self, kernel: &Kernel) -> &str {
        let all = || {
            let symbols: HashSet<&str> = self.binary.kernels().map(|(_, kernel)| &*kernel.symbol).collect();
            symbols.into_par_iter().map(|symbol| (symbol, symbol::readable(symbol))).collect()
        };
        &self.names.get_or_init(all)[&*kernel.symbol]
    }

    /// The files and lines that a kernel may be from.
    fn places(&self, kernel: &'a Kernel) -> Vec<(&'a Path, Option<u32>)> {
        match (&kernel.source, self.definitions) {
            (Some(source), _) => vec![(source, kernel.line)],
            (None, Some(known)) => known.of(self.name(kernel)).iter().map(|at| (&*at.file, at.line)).collect(),
            (None, None) => Vec::new(),
        }
    }

    fn source(&self, kernel: &'a Kernel) -> Option<(&'a Path, Option<u32>)> {
        let places = self.places(kernel);
        places.first().copied().filter(|(first, _)| places.iter().all(|(file, _)| file == first))
    }

    pub fn groups(&self, policy: &Policy) -> Groups<'a> {
        let within = policy.within(&self.binary.origin);
        within.iter().for_each(|entry| entry.was_tried.store(true, Ordering::Relaxed));
        let is_uniform = !within.iter().any(|entry| entry.is_narrow());
        let (mut groups, mut demands_by_kernel) = (Groups::new(), HashMap::new());
        for (module, image) in self.images() {
            let are_alike = |a: &Kernel, b: &Kernel| {
                is_uniform && self.definitions.is_none() && a.level == b.level && a.source == b.source
            };
            let own = image.kernels.split(|kernel| vendor::is_runtime_kernel(&kernel.symbol));
            for run in own.flat_map(|kernels| kernels.chunk_by(are_alike)) {
                let first = &run[0];
                let distinction = (!is_uniform).then(|| (&*first.symbol, first.source.as_deref()));
                let demands =
                    demands_by_kernel.entry(distinction).or_insert_with(|| self.demands(first, policy, &within));
                let source = self.source(first).map(|(file, _)| file);
                let by_level =
                    Standing { level: Some(first.level), expected: Some(demands.expect()), ..Standing::default() };
                let by_level = self.is_loaded(module, image).then_some(by_level);
                for standing in by_level.into_iter().chain(self.lack_of_code(module, demands.architectures())) {
                    let instances = run.iter().map(|kernel| Instance { module, image, kernel });
                    groups.entry((standing, source)).or_default().extend(instances);
                }
            }
        }
        groups
    }

    fn demands<'p>(&self, kernel: &'a Kernel, policy: &'p Policy, within: &[&'p Override]) -> Applicable<'p> {
        policy.applicable(within, |entry| {
            let sources: Vec<_> = self.places(kernel).into_iter().map(|(file, _)| file).collect();
            entry.covers_kernel(&kernel.symbol, self.name(kernel), &sources)
        })
    }

    fn lack_of_code(&self, module: &ModuleSummary, required: &[Arch]) -> Option<Standing> {
        let mut standing = Standing::default();
        for gpu in required.iter().chain(self.gpu.iter().filter(|gpu| !required.contains(gpu))) {
            match module.image_for(*gpu).map(|image| image.kind) {
                None => standing.missing_gpus.push(gpu.to_string()),
                Some(ImageKind::Ptx) if required.contains(gpu) => standing.ptx_gpus.push(gpu.to_string()),
                Some(_) => {}
            }
        }
        Some(standing).filter(|standing| *standing != Standing::default())
    }

    /// The facts of a group. `total` is the number of copies in the binary.
    pub fn describe(&self, standing: &Standing, instances: &[Instance<'a>], total: usize) -> Kernels {
        let mut symbols = Vec::new();
        for instance in instances {
            if symbols.len() <= MAX_NAMED && !symbols.contains(&&instance.kernel.symbol) {
                symbols.push(&instance.kernel.symbol);
            }
        }
        let names: Vec<_> = symbols.iter().take(MAX_NAMED).map(|symbol| short_name(symbol)).collect();
        let named = match symbols.len() {
            1 => format!("kernel {}", names[0]),
            count => format!("kernels {}{}", names.join(", "), if count > MAX_NAMED { " and more" } else { "" }),
        };
        let by_image = || instances.chunk_by(|a, b| std::ptr::eq(a.image, b.image)).map(|run| run[0]);
        let members: BTreeSet<_> = by_image().filter_map(|instance| instance.module.member.as_deref()).collect();
        let mut sources = BTreeMap::new();
        for run in instances.chunk_by(|a, b| self.definitions.is_none() && a.kernel.source == b.kernel.source) {
            if let Some((file, line)) = self.source(run[0].kernel) {
                sources.entry(file).or_insert(line);
            }
        }
        let file = &self.binary.origin.file;
        let at_hand = sources.iter().find(|(source, _)| source.starts_with(self.folder) && source.is_file());
        Kernels {
            file: file.clone(),
            binary: super::name_of(&self.binary.origin),
            standing: standing.clone(),
            named,
            copies: instances.len(),
            total,
            architectures: targets(by_image().map(|instance| instance.image)),
            members: members.into_iter().map(text::one_line).collect(),
            at: at_hand.map_or(Place::file(file), |(source, &line)| Place { line, ..Place::file(source) }),
            sources: sources.into_keys().map(|source| text::one_line(&source.to_string_lossy()).into()).collect(),
            ..Kernels::default()
        }
    }
}

fn targets<'a>(images: impl Iterator<Item = &'a ImageSummary>) -> Vec<String> {
    let distinct: BTreeSet<_> = images.map(|image| (image.kind, image.arch)).collect();
    distinct.into_iter().map(|(kind, arch)| kind.target(arch)).collect()
}

fn short_name(symbol: &str) -> String {
    let name = text::one_line(&symbol::readable(symbol));
    let end = name.char_indices().nth(LONGEST_NAME).map(|(at, _)| at);
    end.map_or_else(|| format!("`{name}`"), |end| format!("`{}…`", &name[..end]))
}
