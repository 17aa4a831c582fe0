//! A set of row numbers that can tell each member's position among the others.

const GROUP_ROWS: usize = u64::BITS as usize;

pub struct RowSet {
    masks: Vec<u64>,
}

impl RowSet {
    pub fn empty(rows: usize) -> Self {
        Self { masks: vec![0; rows.div_ceil(GROUP_ROWS)] }
    }

    /// Adds the rows before `end`, which is a multiple of 64 or beyond the last row.
    pub fn insert_leading(&mut self, end: usize, rows: usize) {
        for (first, mask) in (0..end.min(rows)).step_by(GROUP_ROWS).zip(&mut self.masks) {
            *mask = !u64::MAX.unbounded_shl((rows - first).min(GROUP_ROWS) as u32);
        }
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
            index.groups.push(MaskGroup { mask, first: index.len as u32 });
            index.len += mask.count_ones() as usize;
        }
        index
    }
}

/// Tells which of 64 consecutive rows are in the set, and the position of the first that is.
#[derive(Clone, Copy, Debug)]
struct MaskGroup {
    mask: u64,
    first: u32,
}

/// Numbers a set's rows from zero, in order. At two bits a row it stays in cache, as a table would not.
#[derive(Clone)]
pub struct RowIndex {
    groups: Vec<MaskGroup>,
    pub len: usize,
}

impl RowIndex {
    #[inline(always)]
    pub fn find(&self, row: u32) -> Option<u32> {
        let MaskGroup { mask, first } = self.groups[row as usize / GROUP_ROWS];
        let bit = 1 << (row as usize % GROUP_ROWS);
        (mask & bit != 0).then(|| first + (mask & (bit - 1)).count_ones())
    }

    #[inline(always)]
    pub fn position(&self, row: u32) -> u32 {
        self.find(row).expect("a row was used that had not been requested")
    }

    /// The members from `start` on, which is a multiple of 64 or beyond the last row.
    pub fn rows_from(&self, start: usize) -> impl Iterator<Item = u32> {
        let groups = self.groups.iter().enumerate().skip(start.div_ceil(GROUP_ROWS));
        groups.flat_map(|(number, group)| {
            rows_in(group.mask).map(move |row| (number * GROUP_ROWS + row) as u32)
        })
    }
}

/// The set bits of `mask`, lowest first.
#[inline(always)]
pub fn rows_in(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let row = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        row
    })
}
