//! Draws from a fixed distribution with one table look-up, by Walker's alias method.

use std::hint::select_unpredictable;
use std::io;

use super::huge_vec::HugeVec;
use super::padded::prefetch_for_reading;
use super::random::below;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Bucket {
    /// The bucket gives its own outcome with this probability, out of 2^32, and `alias` otherwise.
    own: u32,
    alias: u32,
}

pub struct AliasTable(HugeVec<Bucket>);

impl AliasTable {
    pub fn new(mut weights: Vec<f64>) -> io::Result<Self> {
        let scale = weights.len() as f64 / weights.iter().sum::<f64>();
        weights.iter_mut().for_each(|weight| *weight *= scale);
        let outcomes = 0..weights.len() as u32;
        let mut buckets = HugeVec::zeroed(weights.len())?;
        // Until it is filled, a bucket gives its own outcome either way.
        outcomes.clone().for_each(|alias| buckets[alias as usize] = Bucket { own: 0, alias });
        let (mut light, mut heavy): (Vec<_>, Vec<_>) = outcomes.partition(|&i| weights[i as usize] < 1.0);
        while let (Some(short), Some(&donor)) = (light.pop(), heavy.last()) {
            let weight = weights[short as usize];
            buckets[short as usize] = Bucket { own: (weight * 2f64.powi(32)) as u32, alias: donor };
            weights[donor as usize] -= 1.0 - weight;
            if weights[donor as usize] < 1.0 {
                light.extend(heavy.pop());
            }
        }
        Ok(Self(buckets))
    }

    /// Replaces `outcomes` by one for each random number.
    #[inline(always)]
    pub fn sample(&self, numbers: &[u64], outcomes: &mut Vec<u32>) {
        let buckets = &self.0[..];
        outcomes.resize(numbers.len(), 0);
        // Training has pushed the table out of the cache, so all the buckets are asked for first.
        for (outcome, &bits) in outcomes.iter_mut().zip(numbers) {
            *outcome = below(bits, buckets.len() as u64) as u32;
            prefetch_for_reading(buckets.as_ptr().wrapping_add(*outcome as usize));
        }
        for (outcome, &bits) in outcomes.iter_mut().zip(numbers) {
            let Bucket { own, alias } = buckets[*outcome as usize];
            *outcome = select_unpredictable((bits as u32) < own, *outcome, alias);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::CounterRng;

    #[test]
    fn draws_follow_the_weights() {
        let weights = [40.0, 0.0, 25.0, 20.0, 10.0, 4.0, 1.0];
        let table = AliasTable::new(weights.to_vec()).unwrap();
        let mut seen = [0.0f64; 7];
        let numbers: Vec<_> = (0..1_000_000).map(|position| CounterRng::new(1).at(position)).collect();
        let mut outcomes = Vec::new();
        table.sample(&numbers, &mut outcomes);
        outcomes.into_iter().for_each(|outcome| seen[outcome as usize] += 1.0);
        for (seen, weight) in seen.into_iter().zip(weights) {
            let expected: f64 = weight * 1e4;
            assert!((seen - expected).abs() <= 4.0 * expected.sqrt(), "{seen} against {expected}");
        }
    }
}
