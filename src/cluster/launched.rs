//! What a process's variables say of the launcher that started it.

use std::env;

/// MPI libraries find their launcher by PMIx or PMI, and one of these tells each process its rank.
const RANK_VARIABLES: [&str; 3] = ["PMIX_RANK", "PMI_RANK", "PMI_ID"];

/// How many ranks there are, as far as the variables tell.
#[derive(Debug, PartialEq)]
pub enum Launched {
    Exactly(usize),
    /// Only MPI can tell how many more.
    AtLeast(usize),
}

impl Launched {
    pub fn here() -> Self {
        Self::from_variables(|name| env::var(name).ok())
    }

    fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Self {
        let number = |name: &str| variable(name)?.parse::<usize>().ok();
        // Another launcher may run inside a Slurm step, whose tasks are then its daemons.
        let by_slurm = variable("PMIX_NAMESPACE").is_some_and(|name| name.starts_with("slurm."));
        let rank = RANK_VARIABLES.into_iter().find_map(number).filter(|_| !by_slurm);
        match (number("OMPI_COMM_WORLD_SIZE").or(number("PMI_SIZE")), rank) {
            (Some(size), _) => Self::Exactly(size),
            (None, Some(rank)) => Self::AtLeast(rank + 1),
            (None, None) => Self::Exactly(number("SLURM_STEP_NUM_TASKS").unwrap_or(1)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launcher_that_states_no_size_is_not_taken_for_none() {
        let with = |variables: &str| {
            Launched::from_variables(|name| {
                variables.split(' ').find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.into()))
            })
        };
        assert_eq!(with(""), Launched::Exactly(1));
        assert_eq!(with("PMI_RANK=1 PMI_SIZE=4 SLURM_STEP_NUM_TASKS=2"), Launched::Exactly(4));
        assert_eq!(
            with("PMIX_RANK=0 PMIX_NAMESPACE=slurm.pmix.7.0 SLURM_STEP_NUM_TASKS=1"),
            Launched::Exactly(1)
        );
        assert_eq!(
            with("PMIX_RANK=0 PMIX_NAMESPACE=prterun-a-7@1 SLURM_STEP_NUM_TASKS=1"),
            Launched::AtLeast(1)
        );
        assert_eq!(with("PMI_ID=2"), Launched::AtLeast(3));
    }
}
