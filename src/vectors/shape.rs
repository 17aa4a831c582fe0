//! The size of a matrix, and the checks of what a file claims about it.

/// The most numbers that a file may claim for one vector.
pub const MAX_DIM: usize = 65_536;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub rows: usize,
    pub dim: usize,
}

impl Shape {
    pub(super) fn new(rows: usize, dim: usize) -> anyhow::Result<Self> {
        anyhow::ensure!((1..=MAX_DIM).contains(&dim), "a vector must have 1 to {MAX_DIM} numbers, not {dim}");
        Ok(Self { rows, dim })
    }

    /// Refuses a claim that the file is too short for, before anything is allocated for it.
    pub(super) fn check_fits(self, bytes: usize, least_bytes_per_number: usize) -> anyhow::Result<Self> {
        let Self { rows, dim } = self;
        anyhow::ensure!(
            rows <= bytes / (dim * least_bytes_per_number),
            "{rows} rows of {dim} numbers cannot fit in {bytes} bytes; the file is cut short or its header is wrong"
        );
        Ok(self)
    }
}
