//! What must hold of each parser on any input. `scripts/fuzz` drives these targets with libFuzzer, and the
//! tests with seeded changes to the same examples.

mod device;
mod engine;
#[cfg(test)]
mod tests;
mod text;

pub struct FuzzTarget {
    pub name: &'static str,
    /// Panics if the parser misbehaves on the input.
    pub run: fn(&[u8]),
    /// Sound inputs to start from.
    pub examples: fn() -> Vec<Vec<u8>>,
    /// The keywords of its language, which random changes would take long to spell.
    pub words: &'static str,
}

const TARGETS: [FuzzTarget; 6] = [device::FATBIN, device::CUBIN, device::PTX, text::MI, text::COMMAND, text::CMAKE];

impl FuzzTarget {
    fn named(name: &str) -> &'static Self {
        TARGETS.iter().find(|target| target.name == name).expect("there is no such target")
    }
}
