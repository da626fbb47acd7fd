//! Which rank a launcher has made of a process.

use std::{fs, iter};

pub const OF_OPEN_MPI: &str = "OMPI_COMM_WORLD_RANK";

/// Each launcher's variables for the rank and for the number of ranks. Where one sets several, the first counts.
const VARIABLES: [(&str, Option<&str>); 8] = [
    (OF_OPEN_MPI, Some("OMPI_COMM_WORLD_SIZE")),
    ("MV2_COMM_WORLD_RANK", Some("MV2_COMM_WORLD_SIZE")),
    ("PMI_RANK", Some("PMI_SIZE")),
    ("PALS_RANKID", None),
    ("FLUX_TASK_RANK", Some("FLUX_JOB_SIZE")),
    ("RANK", Some("WORLD_SIZE")),
    ("SLURM_PROCID", Some("SLURM_STEP_NUM_TASKS")),
    ("PMIX_RANK", None),
];

#[derive(Debug, PartialEq, Eq)]
pub struct Rank {
    pub own: u32,
    /// How many there are, if the launcher says.
    pub count: Option<u32>,
}

impl Rank {
    /// That of a process with these variables. `None` if no launcher has numbered it.
    pub fn of(pid: u32, variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let parent = |pid: &u32| {
            let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
            status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
        };
        let environments =
            iter::successors(parent(&pid), parent).map_while(|pid| fs::read(format!("/proc/{pid}/environ")).ok());
        Self::innermost(variable, &environments.map(|bytes| String::from_utf8_lossy(&bytes).into()).collect::<Vec<_>>())
    }

    /// Launchers nest, as torchrun does under srun. The innermost has set the variable that the fewest ancestors share.
    fn innermost(variable: impl Fn(&str) -> Option<String>, ancestors: &[String]) -> Option<Self> {
        let number = |name| variable(name)?.trim().parse().ok();
        let ranks = VARIABLES.iter().filter_map(|&(name, count)| {
            let entry = format!("{name}={}", variable(name)?);
            let shared = ancestors.iter().take_while(|all| all.split('\0').any(|other| other == entry)).count();
            Some((shared, Self { own: number(name)?, count: count.and_then(number) }))
        });
        ranks.min_by_key(|(shared, _)| *shared).map(|(_, rank)| rank)
    }
}

/// A launcher must not inherit these: a shell that was itself started as a rank would number every new one.
pub fn variables() -> impl Iterator<Item = &'static str> {
    VARIABLES.iter().map(|&(own, _)| own)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rank(variables: &str, parent: &str) -> Option<u32> {
        let variable = |name: &str| variables.split(' ').find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='));
        Rank::innermost(|name| variable(name).map(Into::into), &[parent.replace(' ', "\0")]).map(|rank| rank.own)
    }

    #[test]
    fn the_innermost_launcher_numbers_the_ranks() {
        assert_eq!(rank("SLURM_PROCID=1 PMIX_RANK=1", ""), Some(1));
        assert_eq!(rank("SLURM_PROCID=1 PMI_RANK=5", "SLURM_PROCID=1"), Some(5));
        assert_eq!(rank("PMI_RANK=0 RANK=3", "PMI_RANK=0"), Some(3));
        assert_eq!(rank("PMI_RANK=2 RANK=0", "RANK=0"), Some(2));
        assert_eq!(rank("RANK=captain", ""), None);
    }
}
