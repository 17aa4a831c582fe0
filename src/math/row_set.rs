//! A set of row numbers that can tell each member's position among the others.

const GROUP_ROWS: usize = u64::BITS as usize;

pub struct RowSet {
    masks: Vec<u64>,
}

impl RowSet {
    pub fn empty(rows: usize) -> Self {
        Self { masks: vec![0; rows.div_ceil(GROUP_ROWS)] }
    }

    #[inline(always)]
    pub fn insert(&mut self, row: u32) {
        self.masks[row as usize / GROUP_ROWS] |= 1 << (row as usize % GROUP_ROWS);
    }

    pub fn union(mut self, other: &Self) -> Self {
        self.masks.iter_mut().zip(&other.masks).for_each(|(own, theirs)| *own |= theirs);
        self
    }

    pub fn index(&self) -> RowIndex {
        let mut index = RowIndex { groups: Vec::with_capacity(self.masks.len()), len: 0 };
        for &mask in &self.masks {
            index.groups.push(RowGroup { mask, first: index.len as u32 });
            index.len += mask.count_ones() as usize;
        }
        index
    }
}

/// Tells which of 64 consecutive rows are in the set, and the position of the first that is.
#[derive(Clone, Copy, Debug)]
pub struct RowGroup {
    pub mask: u64,
    pub first: u32,
}

/// Numbers a set's rows from zero, in order. At two bits a row it stays in cache, as a table would not.
pub struct RowIndex {
    pub groups: Vec<RowGroup>,
    pub len: usize,
}

impl RowIndex {
    #[inline(always)]
    pub fn position(&self, row: u32) -> u32 {
        let RowGroup { mask, first } = self.groups[row as usize / GROUP_ROWS];
        let bit = 1 << (row as usize % GROUP_ROWS);
        assert!(mask & bit != 0, "a row was used that had not been requested");
        first + (mask & (bit - 1)).count_ones()
    }
}
