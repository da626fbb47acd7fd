//! Where cuda-gdb puts a breakpoint on a line, once the program's code is loaded.

use super::{evidence::Evidence, program::Standing};
use crate::{base::place::Place, device::Row};

/// A breakpoint that will stop.
pub struct Binding {
    /// The line that gdb takes the request to mean: the first from there on that has code anywhere,
    /// on the host or the GPU.
    pub line: u32,
    /// Where the stop is, which is further on for a line in a prologue.
    pub stop: Place,
}

/// `None` if the code that it binds to never runs, or runs on the other side.
pub fn of(evidence: &Evidence, device: bool) -> Option<Binding> {
    let loaded = evidence.sightings.iter().filter(|sighting| sighting.image.standing == Standing::Chosen);
    let on_device = loaded.flat_map(|sighting| &sighting.lines).chain(&evidence.dead_lines);
    let on_host = evidence.host.iter().flat_map(|(_, record)| &record.lines);
    let &line = on_device.chain(on_host).filter(|&&line| line >= evidence.line()).min()?;
    let stops = if device { stops_on_device(evidence, line) } else { stops_on_host(evidence, line) };
    let stop = stops.into_iter().min_by_key(|stop| *stop != Place::line(evidence.file(), line))?;
    Some(Binding { line, stop })
}

fn stops_on_device(evidence: &Evidence, line: u32) -> Vec<Place> {
    let mut stops = Vec::new();
    for sighting in evidence.running() {
        let (function, files) = (sighting.function, &sighting.image.code.files);
        let is_ours = |row: &Row| evidence.records.iter().any(|(_, record)| record.path == files[row.file].path);
        if let Some(&row) = function.rows.iter().find(|row| row.line == line && is_ours(row)) {
            let stop = function.prologue.as_ref().map_or(row, |prologue| prologue.binding(row));
            let other_file = || crate::base::paths::real(&files[stop.file].path);
            stops.push(Place::line(if is_ours(&stop) { evidence.file().into() } else { other_file() }, stop.line));
        }
    }
    stops
}

fn stops_on_host(evidence: &Evidence, line: u32) -> Vec<Place> {
    // nvcc gives its own start-up code to line 1, whatever stands there.
    let is_start_up = line == 1 && evidence.outline().is_some_and(|outline| outline.definitions_at(1).next().is_none());
    if is_start_up || evidence.is_stub(line) {
        return Vec::new();
    }
    let records = evidence.host.iter().map(|(_, record)| record).filter(|record| record.lines.contains(&line));
    records.map(|record| Place::line(evidence.file(), *record.past_prologue.get(&line).unwrap_or(&line))).collect()
}
