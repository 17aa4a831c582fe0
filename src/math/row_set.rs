//! A set of row numbers that can tell each member's place among the others.

/// Rows in one mask.
const GROUP: usize = u64::BITS as usize;

#[derive(Clone, Debug, Default)]
pub struct RowSet {
    masks: Vec<u64>,
}

impl RowSet {
    pub fn empty(rows: usize) -> Self {
        Self { masks: vec![0; rows.div_ceil(GROUP)] }
    }

    #[inline(always)]
    pub fn insert(&mut self, row: u32) {
        self.masks[row as usize / GROUP] |= 1 << (row as usize % GROUP);
    }

    pub fn add_all(&mut self, other: &Self) {
        self.masks.iter_mut().zip(&other.masks).for_each(|(own, theirs)| *own |= theirs);
    }

    pub fn number(&self) -> RowIndex {
        let mut len = 0;
        let groups = self.masks.iter().map(|&mask| {
            let first = len;
            len += mask.count_ones();
            Group { mask, first }
        });
        RowIndex { groups: groups.collect(), len: len as usize }
    }
}

/// 64 consecutive rows: which are in the set, and the place of the first that is.
#[derive(Clone, Copy, Debug)]
pub struct Group {
    pub mask: u64,
    pub first: u32,
}

/// Numbers a set's rows from zero, in order. At two bits a row it stays in cache, as a table would not.
#[derive(Clone, Debug, Default)]
pub struct RowIndex {
    pub groups: Vec<Group>,
    pub len: usize,
}

impl RowIndex {
    #[inline(always)]
    pub fn place(&self, row: u32) -> u32 {
        let (Group { mask, first }, bit) = (self.groups[row as usize / GROUP], 1 << (row as usize % GROUP));
        assert!(mask & bit != 0, "a row was used that had not been requested");
        first + (mask & (bit - 1)).count_ones()
    }
}
