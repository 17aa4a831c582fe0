//! Groups the copies of rows that several holders have, so that each row can be merged in one go.

/// Where one copy is: which pool or rank has it, and its number there.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub holder: u32,
    pub index: u32,
}

/// A counting sort that takes time only for the rows that occur. Its memory is kept from one sync to the next.
#[derive(Default)]
pub struct RowGroups {
    /// Each row that occurs, with the end of its copies in `places`.
    pub rows: Vec<(u32, u32)>,
    /// A row's copies keep the order in which they came, which makes their sum repeatable.
    pub places: Vec<Place>,
    /// It is all zeros between calls.
    counts: Vec<u32>,
}

impl RowGroups {
    /// All rows are below `row_count`, and agree in their lowest `shift` bits.
    pub fn group(
        &mut self,
        copies: impl Iterator<Item = (u32, Place)> + Clone,
        total: usize,
        row_count: usize,
        shift: u32,
    ) {
        let Self { rows, places, counts } = self;
        counts.resize(counts.len().max((row_count >> shift) + 1), 0);
        rows.resize(total + 1, (0, 0));
        let mut distinct = 0;
        copies.clone().for_each(|(row, _)| {
            let count = &mut counts[(row >> shift) as usize];
            // Every row is written, and only a new one is stepped over, which leaves no branch to mispredict.
            rows[distinct].0 = row;
            distinct += usize::from(*count == 0);
            *count += 1;
        });
        rows.truncate(distinct);

        let mut start = 0;
        for (row, end) in rows.iter_mut() {
            let count = &mut counts[(*row >> shift) as usize];
            *end = start + *count;
            *count = start;
            start = *end;
        }
        places.resize(total, Place::default());
        copies.for_each(|(row, place)| {
            let next = &mut counts[(row >> shift) as usize];
            places[*next as usize] = place;
            *next += 1;
        });
        rows.iter().for_each(|(row, _)| counts[(row >> shift) as usize] = 0);
    }

    /// Where the copies of the `group`-th row start in `places`.
    pub fn start_of(&self, group: usize) -> usize {
        group.checked_sub(1).map_or(0, |previous| self.rows[previous].1 as usize)
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn it_groups_as_a_stable_sort_does_and_can_be_used_again() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut groups = RowGroups::default();
        for total in [500, 0, 1, 40, 500] {
            let rows = (0..total).map(|_| 4 * random.u32(..100) + 3).collect_vec();
            let copies = rows.iter().zip(0..).map(|(&row, index)| (row, Place { holder: 0, index }));
            groups.group(copies, total, 400, 2);
            let found = groups.rows.iter().enumerate().map(|(group, &(row, end))| {
                (
                    row,
                    groups.places[groups.start_of(group)..end as usize]
                        .iter()
                        .map(|place| place.index)
                        .collect_vec(),
                )
            });
            let expected = rows.iter().copied().zip(0..).into_group_map();
            assert_eq!(found.sorted().collect_vec(), expected.into_iter().sorted().collect_vec());
        }
    }
}
