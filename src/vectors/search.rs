//! Nearest words by cosine.

use std::cmp::Ordering;
use std::ops::Range;

use fearless_simd::{Level, dispatch};
use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::matrix::Vectors;

/// The cosines of this many rows are held at once.
pub const TILE: usize = 512;

/// The sum of the unit vectors of `plus`, less those of `minus`.
#[derive(Clone, Debug)]
pub struct Query<'a> {
    pub plus: Vec<&'a [f32]>,
    pub minus: Vec<&'a [f32]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Neighbour {
    pub row: usize,
    pub cosine: f64,
}

/// Sums in `f64`, so that no finite vector overflows, and in lanes, so that it compiles to SIMD.
#[inline(always)]
fn dot(left: &[f32], right: &[f32]) -> f64 {
    let (left, left_rest) = left.as_chunks::<8>();
    let (right, right_rest) = right.as_chunks::<8>();
    let mut lanes = [0.0; 8];
    for (left, right) in left.iter().zip(right) {
        for lane in 0..8 {
            lanes[lane] += f64::from(left[lane]) * f64::from(right[lane]);
        }
    }
    let rest = left_rest.iter().zip(right_rest);
    rest.fold(lanes.iter().sum(), |sum, (&a, &b)| sum + f64::from(a) * f64::from(b))
}

#[inline(always)]
fn inverse_length(values: &[f32]) -> f64 {
    let length = dot(values, values).sqrt();
    if length > 0.0 { length.recip() } else { 0.0 }
}

/// Scales to length 1. A zero vector stays zero.
pub fn normalize(values: &mut [f32]) {
    let scale = inverse_length(values);
    values.iter_mut().for_each(|value| *value = (f64::from(*value) * scale) as f32);
}

#[inline(always)]
fn copy_normalized(rows: &[f32], units: &mut [f32], dim: usize) {
    for (row, unit) in rows.chunks_exact(dim).zip(units.chunks_exact_mut(dim)) {
        let scale = inverse_length(row);
        for (unit, &value) in unit.iter_mut().zip(row) {
            *unit = (f64::from(value) * scale) as f32;
        }
    }
}

/// The cosine is 0 when either vector is zero.
pub fn cosine(left: &[f32], right: &[f32]) -> f64 {
    dot(left, right) * inverse_length(left) * inverse_length(right)
}

/// Sets `products[i * n + j]` to row `i` of `left` times row `j` of `right`, which has `n` rows.
#[allow(unsafe_code)]
fn dot_products(left: &[f32], right: &[f32], dim: usize, products: &mut [f32]) {
    let [m, n] = [left, right].map(|rows| rows.len() / dim);
    assert_eq!(m.checked_mul(n), Some(products.len()));
    let (a, b, c) = (left.as_ptr(), right.as_ptr(), products.as_mut_ptr());
    let row = dim as isize;
    // SAFETY: by the lengths above, the strides address m x dim, dim x n and m x n numbers within the
    // three slices, and `products` is borrowed exclusively.
    unsafe { matrixmultiply::sgemm(m, dim, n, 1.0, a, row, 1, b, 1, row, 0.0, c, n as isize, 1) }
}

impl Vectors {
    /// The word's first row or, failing that, the first that differs only in case.
    pub fn find(&self, word: &str) -> Option<usize> {
        self.words.iter().position(|known| known == word).or_else(|| {
            let folded = word.to_uppercase();
            self.words.iter().position(|known| known.to_uppercase() == folded)
        })
    }

    /// The `count` other rows nearest to the sum of the unit vectors of `plus`, less those of `minus`.
    pub fn nearest(&self, plus: &[usize], minus: &[usize], count: usize) -> Vec<Neighbour> {
        let vectors = |rows: &[usize]| rows.iter().map(|&row| self.row(row)).collect();
        let own = [plus, minus].concat();
        let query = Query { plus: vectors(plus), minus: vectors(minus) };
        let nearest = self.nearest_to_each(&[query], count.saturating_add(own.len())).concat();
        nearest.into_iter().filter(|near| !own.contains(&near.row)).take(count).collect()
    }

    /// The `count` rows nearest to each query, its own words among them, in one pass over the matrix.
    pub fn nearest_to_each(&self, queries: &[Query], count: usize) -> Vec<Vec<Neighbour>> {
        let units: Vec<f32> = queries.iter().flat_map(|query| self.direction(query)).collect();
        let none = vec![Shortlist { count, found: Vec::new(), threshold: f64::NEG_INFINITY }; queries.len()];
        let by_thread = self.scan_cosines(&units, self.rows(), &none, |lists, rows, cosines| {
            for (list, cosines) in izip!(lists, cosines) {
                for (row, cosine) in rows.clone().zip(cosines.map(f64::from)) {
                    if cosine > list.threshold {
                        list.push(Neighbour { row, cosine });
                    }
                }
            }
        });
        let best = |query: usize| {
            let found = by_thread.iter().flat_map(|lists| &lists[query].found).copied();
            found.sorted_unstable_by(nearer_first).take(count).collect()
        };
        (0..queries.len()).map(best).collect()
    }

    fn direction(&self, query: &Query) -> Vec<f32> {
        let mut sum = vec![0.0; self.dim()];
        for (terms, sign) in [(&query.plus, 1.0), (&query.minus, -1.0)] {
            for &values in terms {
                let scale = sign * inverse_length(values);
                for (sum, &value) in sum.iter_mut().zip(values) {
                    *sum += (f64::from(value) * scale) as f32;
                }
            }
        }
        normalize(&mut sum);
        sum
    }

    /// Shows `visit` the cosines of each of the unit vectors `units` with the leading `rows`, a tile at a time.
    /// Each thread takes a run of rows in order, with its own copy of `state`; the copies return in order too.
    pub fn scan_cosines<State: Clone + Send + Sync>(
        &self,
        units: &[f32],
        rows: usize,
        state: &State,
        visit: impl Fn(&mut State, Range<usize>, &[[f32; TILE]]) + Sync,
    ) -> Vec<State> {
        let dim = self.dim();
        let level = Level::new();
        // Threads take whole tiles, so that rounding does not depend on the number of threads.
        let rows_per_thread = rows.div_ceil(rayon::current_num_threads()).max(1).next_multiple_of(TILE);
        let scan = |first: usize| {
            let mut state = state.clone();
            let mut tile_units = vec![0.0; TILE * dim];
            let mut cosines = vec![[0.0; TILE]; units.len() / dim];
            for start in (first..rows.min(first + rows_per_thread)).step_by(TILE) {
                let tile = start..rows.min(start + TILE);
                let values = &self.matrix()[tile.start * dim..tile.end * dim];
                dispatch!(level, _ => copy_normalized(values, &mut tile_units, dim));
                dot_products(units, &tile_units, dim, cosines.as_flattened_mut());
                visit(&mut state, tile, &cosines);
            }
            state
        };
        (0..rows).into_par_iter().step_by(rows_per_thread).map(scan).collect()
    }
}

/// Holds at least the `count` nearest of the rows that were pushed. They must be pushed in row order.
#[derive(Clone)]
struct Shortlist {
    count: usize,
    found: Vec<Neighbour>,
    /// A later row that is no nearer than this is of no use.
    threshold: f64,
}

impl Shortlist {
    fn push(&mut self, neighbour: Neighbour) {
        self.found.push(neighbour);
        if self.found.len() / 2 > self.count {
            self.threshold = self.found.select_nth_unstable_by(self.count, nearer_first).1.cosine;
            self.found.truncate(self.count);
        }
    }
}

fn nearer_first(a: &Neighbour, b: &Neighbour) -> Ordering {
    b.cosine.total_cmp(&a.cosine).then(a.row.cmp(&b.row))
}
