//! Finding the sites in the PTX that `nvcc -G` makes, and putting their code there.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use super::{Instrumentation, Kind, guard, serialize_lanes, tag::Tag};
use crate::device;

/// A file's number and a line of it, as `.loc` gives them.
type Spot = (u32, u32);

/// The module with the instrumentation, or `None` if it has no site. `is_same` says whether a file that the
/// module names is a site's file.
pub fn instrument(
    ptx: &str,
    instrumentation: &Instrumentation,
    is_same: impl Fn(&Path, &Path) -> bool,
) -> Option<String> {
    let spots = spots(ptx, instrumentation, is_same);
    let site_at = |spot: Option<Spot>, kind| {
        let is_here = |&&(site, own): &&(usize, Spot)| Some(own) == spot && instrumentation.sites[site].kind == kind;
        spots.iter().find(is_here).map(|&(site, _)| site)
    };
    let (mut output, mut used, mut after_header) = (String::new(), BTreeMap::new(), None);
    let (mut spot, mut held_back, mut depth) = (None, None, 0);
    for (unique, line) in ptx.lines().enumerate() {
        let statement = line.split("//").next().unwrap_or_default().trim();
        if let Some(new) = location(statement) {
            spot = Some(new);
            // It waits for its first instruction, as the labels before that begin the line's scopes.
            held_back = site_at(spot, Kind::Guard).filter(|_| depth == 1).map(|site| (site, new, line));
            if held_back.is_some() {
                continue;
            }
        } else if is_code(statement)
            && let Some((site, (file, number), original)) = held_back.take()
        {
            // Its column differs from the original's, which so begins a row of its own for other warps to step to.
            output += &guard::code(site, &format!(".loc {file} {number} 0"), unique);
            output += &format!("{original}\n");
            used.insert(site, number);
        }
        depth += statement.matches('{').count() as i32 - statement.matches('}').count() as i32;
        spot = spot.filter(|_| depth > 0);
        // Atomics and the like are made in functions without lines, for whichever line calls them.
        let for_callers = || {
            spots.iter().map(|&(site, _)| site).find(|&site| instrumentation.sites[site].kind == Kind::SerializeLanes)
        };
        let serialized = if spot.is_some() { site_at(spot, Kind::SerializeLanes) } else { for_callers() };
        match serialized.filter(|_| depth > 0 && serialize_lanes::is_access(statement)) {
            Some(site) => {
                output += &serialize_lanes::code(site, statement, unique);
                used.insert(site, instrumentation.sites[site].line);
            }
            None => output.extend([line, "\n"]),
        }
        if statement.starts_with(".address_size") {
            after_header = Some(output.len());
        }
    }
    let tags: String =
        used.iter().map(|(&site, &line)| Tag { site, line, aim: instrumentation.aim }.definition() + "\n").collect();
    output.insert_str(after_header.filter(|_| !used.is_empty())?, &tags);
    Some(output)
}

/// Where each site is in this module. A guard moves to the next line with code, as a breakpoint does.
fn spots(ptx: &str, instrumentation: &Instrumentation, is_same: impl Fn(&Path, &Path) -> bool) -> Vec<(usize, Spot)> {
    let statements = || ptx.lines().map(str::trim);
    // Optimised code may be moved across the instrumentation.
    if !statements().any(|line| line.starts_with(".target") && line.contains("debug")) {
        return Vec::new();
    }
    let with_code: BTreeSet<_> = statements().filter_map(location).collect();
    let files = statements().filter_map(|line| {
        let number = line.strip_prefix(".file")?.split_whitespace().next()?.parse::<u32>().ok()?;
        Some((number, device::file_of_ptx(line)?.path))
    });
    let mut found = Vec::new();
    for (number, path) in files {
        for (at, site) in instrumentation.sites.iter().enumerate().filter(|(_, site)| is_same(&path, &site.file)) {
            let last = if site.kind == Kind::Guard { u32::MAX } else { site.line };
            found.extend(with_code.range((number, site.line)..=(number, last)).next().map(|&spot| (at, spot)));
        }
    }
    found
}

fn location(statement: &str) -> Option<Spot> {
    let mut words = statement.split_whitespace();
    (words.next()? == ".loc").then(|| Some((words.next()?.parse().ok()?, words.next()?.parse().ok()?)))?
}

/// Whether a statement is an instruction, or opens a group of them.
fn is_code(statement: &str) -> bool {
    !statement.is_empty() && !statement.starts_with(['.', '}']) && !statement.ends_with(':')
}
