//! The report of `inspect`.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Report, listing::MarkedSource};
use crate::{
    artifact::Inventory,
    base::{arch::Arch, paths, text},
    device::ImageKind,
    facts::binary::Counts,
    rules::Judgement,
};

#[derive(Serialize)]
pub struct Inspection {
    #[serde(flatten)]
    pub inventory: Inventory,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<MarkedSource>,
    #[serde(flatten)]
    pub judgement: Judgement,
    #[serde(skip)]
    pub show_functions: bool,
    /// Whether filters were applied to what the file holds.
    #[serde(skip)]
    pub is_filtered: bool,
    #[serde(skip)]
    pub gpu: Option<Arch>,
}

impl Report for Inspection {
    fn human(&self) -> String {
        if let Some(source) = &self.source {
            return source.human();
        }
        let Inventory { file, kernels, images, .. } = &self.inventory;
        let file = text::one_line(&paths::shown(file));
        if images.is_empty() {
            let for_gpu = self.gpu.map(|gpu| format!(" that runs on {gpu}")).unwrap_or_default();
            let which = if self.is_filtered { " that the filters pass" } else { &for_gpu };
            return format!("{file} holds no device code{which}\n");
        }
        let mut shown = self.by_source() + &self.by_architecture();
        for kind in images.iter().map(|image| image.kind).filter(|kind| !kind.is_readable()).collect::<BTreeSet<_>>() {
            shown += &format!("It also holds {}, whose functions cannot be listed.\n", kind.description());
        }
        let (Counts { full, lines, none }, which) = (kernels, if self.is_filtered { "these" } else { "its" });
        shown
            + &format!(
                "{file}: of {which} kernels' copies, {full} with full debug info, {lines} with lines only, {none} with none\n"
            )
    }

    fn judgement(&self) -> &Judgement {
        &self.judgement
    }
}

impl Inspection {
    /// One row for all the architectures that have a function at one level, under its source file.
    fn by_source(&self) -> String {
        let mut sources = BTreeMap::<_, BTreeMap<_, BTreeSet<_>>>::new();
        for image in &self.inventory.images {
            let is_library = || image.functions.iter().all(|function| !function.kernel);
            let show_all = self.show_functions || is_library();
            for function in image.functions.iter().filter(|function| function.kernel || show_all) {
                let source = function.file.as_deref().map(paths::shown).or(image.member.clone());
                let key = (function.line, &function.name, function.level, function.kernel);
                sources.entry(source).or_default().entry(key).or_default().insert((image.kind, image.arch));
            }
        }
        let listed = |targets: &BTreeSet<(ImageKind, Arch)>| {
            targets.iter().map(|(kind, arch)| kind.target(*arch)).collect::<Vec<_>>().join(" ")
        };
        let mut shown = String::new();
        for (source, functions) in sources {
            let width = functions.values().map(|targets| listed(targets).len()).fold("built for".len(), usize::max);
            shown += &text::one_line(source.as_deref().unwrap_or("(source not recorded)"));
            shown += &format!("\n  line  debug  kind    {:width$}  name\n", "built for");
            for ((line, name, level, kernel), targets) in functions {
                let line = line.map(|line| line.to_string()).unwrap_or_default();
                let (kind, name) = (if kernel { "kernel" } else { "device" }, text::one_line(name));
                shown += &format!("{line:>6}  {level:<5}  {kind}  {:width$}  {name}\n", listed(&targets));
            }
            shown.push('\n');
        }
        shown
    }

    /// The kernels of each architecture by level, where there are several to compare.
    fn by_architecture(&self) -> String {
        let mut targets = BTreeMap::<_, Counts>::new();
        for image in &self.inventory.images {
            for kernel in image.functions.iter().filter(|function| function.kernel) {
                targets.entry((image.kind, image.arch)).or_default().add(kernel.level, 1);
            }
        }
        if targets.len() < 2 {
            return String::new();
        }
        let rows = targets.into_iter().map(|((kind, arch), Counts { full, lines, none })| {
            format!("{:13}{full:7}{lines:7}{none:7}\n", kind.target(arch))
        });
        format!("kernels for     full  lines   none\n{}\n", rows.collect::<String>())
    }
}
