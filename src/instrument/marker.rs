//! The functions that a probe calls in the source, and whose calls are replaced in the PTX.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    /// The probe's code starts, and its condition has not been met.
    Begin,
    Met,
    End,
    /// The probe starts a body, and stands for a line of its header.
    EndForHeader,
    /// A statement starts that has a probe further in.
    Reset,
}

impl Marker {
    pub const ALL: [Self; 5] = [Self::Begin, Self::Met, Self::End, Self::EndForHeader, Self::Reset];

    pub fn function(self, site: usize) -> String {
        format!("cubreak_{self:?}_{site}")
    }

    /// The marker and the site that a function stands for.
    pub fn of(function: &str) -> Option<(Self, usize)> {
        let site = function.strip_prefix("cubreak_")?.rsplit('_').next()?.parse().ok()?;
        Self::ALL.into_iter().find(|marker| marker.function(site) == function).map(|marker| (marker, site))
    }

    /// The register that says whether a site's condition held when its thread last passed the probe.
    pub fn register(site: usize) -> String {
        format!("%cubreak_met_{site}")
    }

    /// The instruction that sets that register.
    pub fn set(site: usize, is_met: bool) -> String {
        format!("mov.u32 {}, {};\n", Self::register(site), u8::from(is_met))
    }
}
