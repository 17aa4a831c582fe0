//! Draws from a fixed distribution with one table look-up, by Walker's alias method.

use super::random::below;

#[derive(Clone, Copy)]
struct Bucket {
    /// The bucket's own outcome has this share of it, out of 2^32.
    own: u32,
    other: u32,
}

pub struct AliasTable(Vec<Bucket>);

impl AliasTable {
    pub fn new(mut weights: Vec<f64>) -> Self {
        let scale = weights.len() as f64 / weights.iter().sum::<f64>();
        weights.iter_mut().for_each(|weight| *weight *= scale);
        let outcomes = 0..weights.len() as u32;
        let mut buckets: Vec<_> = outcomes.clone().map(|other| Bucket { own: u32::MAX, other }).collect();
        let (mut light, mut heavy): (Vec<_>, Vec<_>) = outcomes.partition(|&i| weights[i as usize] < 1.0);
        while let (Some(short), Some(&donor)) = (light.pop(), heavy.last()) {
            let share = weights[short as usize];
            buckets[short as usize] = Bucket { own: (share * 2f64.powi(32)) as u32, other: donor };
            weights[donor as usize] -= 1.0 - share;
            if weights[donor as usize] < 1.0 {
                light.extend(heavy.pop());
            }
        }
        Self(buckets)
    }

    #[inline(always)]
    pub fn sample(&self, bits: u64) -> u32 {
        let outcome = below(bits, self.0.len() as u64) as u32;
        let bucket = self.0[outcome as usize];
        std::hint::select_unpredictable((bits as u32) < bucket.own, outcome, bucket.other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::Stream;

    #[test]
    fn draws_follow_the_weights() {
        let weights = [40.0, 0.0, 25.0, 20.0, 10.0, 4.0, 1.0];
        let table = AliasTable::new(weights.to_vec());
        let mut seen = [0.0f64; 7];
        (0..1_000_000).for_each(|i| seen[table.sample(Stream::new(1).at(i)) as usize] += 1.0);
        for (seen, weight) in seen.into_iter().zip(weights) {
            let expected: f64 = weight * 1e4;
            assert!((seen - expected).abs() <= 4.0 * expected.sqrt(), "{seen} against {expected}");
        }
    }
}
