//! Nearest words by cosine.

use itertools::Itertools;
use rayon::prelude::*;

use super::Vectors;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Neighbour {
    pub row: usize,
    pub cosine: f64,
}

/// Sums in `f64`, so that no finite vector overflows, and in lanes, so that it compiles to SIMD.
fn dot(left: &[f32], right: &[f32]) -> f64 {
    let product = |(&a, &b): (&f32, &f32)| f64::from(a) * f64::from(b);
    let ((left, left_rest), (right, right_rest)) = (left.as_chunks::<8>(), right.as_chunks::<8>());
    let mut lanes = [0.0; 8];
    for (left, right) in left.iter().zip(right) {
        lanes.iter_mut().zip(left.iter().zip(right)).for_each(|(lane, pair)| *lane += product(pair));
    }
    lanes.into_iter().chain(left_rest.iter().zip(right_rest).map(product)).sum()
}

fn inverse_length(values: &[f32]) -> f64 {
    let length = dot(values, values).sqrt();
    if length > 0.0 { length.recip() } else { 0.0 }
}

/// Scales to length 1. A zero vector stays zero.
pub fn normalize(values: &mut [f32]) {
    let scale = inverse_length(values);
    values.iter_mut().for_each(|value| *value = (f64::from(*value) * scale) as f32);
}

/// Is 0 when either vector is zero.
pub fn cosine(left: &[f32], right: &[f32]) -> f64 {
    dot(left, right) * inverse_length(left) * inverse_length(right)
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
        let mut query = vec![0.0; self.dim];
        for (rows, sign) in [(plus, 1.0), (minus, -1.0)] {
            for values in rows.iter().map(|&row| self.row(row)) {
                let scale = sign * inverse_length(values);
                query
                    .iter_mut()
                    .zip(values)
                    .for_each(|(sum, &value)| *sum += (f64::from(value) * scale) as f32);
            }
        }
        let cosines: Vec<f64> =
            self.matrix().par_chunks_exact(self.dim).map(|row| cosine(&query, row)).collect();
        (0..self.rows())
            .filter(|row| !plus.contains(row) && !minus.contains(row))
            .map(|row| Neighbour { row, cosine: cosines[row] })
            .k_smallest_by(count.min(self.rows()), |a, b| {
                b.cosine.total_cmp(&a.cosine).then(a.row.cmp(&b.row))
            })
            .collect()
    }
}
