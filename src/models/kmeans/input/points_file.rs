//! What the readers of all formats are given, and what they give back.

use crate::io::table::Column;
use crate::vectors::Shape;

/// What the user or the other file says about a table.
#[derive(Clone, Copy, Default)]
pub struct Hints<'a> {
    pub columns: &'a [Column],
    pub skip_columns: &'a [Column],
    pub id_column: Option<bool>,
    pub header: Option<bool>,
    pub dim: Option<usize>,
}

pub struct PointsFile {
    pub shape: Shape,
    /// The points' words or ids, one to a line. Only rank 0 has them.
    pub names: Option<Vec<u8>>,
    /// How a table was understood.
    pub reading: Option<String>,
}

impl PointsFile {
    pub fn names_hash(&self) -> Option<String> {
        self.names.as_deref().map(|names| blake3::hash(names).to_string())
    }
}

/// Takes the file's shape, the number of a row, and whole rows from that one on.
pub type Sink<'a> = &'a mut dyn FnMut(Shape, usize, &[f32]) -> anyhow::Result<()>;

/// Files are read in pieces of about this size, so that no rank holds its points twice.
pub const VALUES_PER_PIECE: usize = 1 << 18;
