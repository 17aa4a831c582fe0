//! A counter-based random generator. Any number of a stream can be had by its position, so no result depends on
//! which thread draws it or when, and a checkpoint need not store a generator's state.

/// A stream of random numbers. Its algorithm is part of what a run computes, so it must never change.
#[derive(Clone, Copy, Debug)]
pub struct CounterRng(u64);

const STEP: u64 = 0x9e37_79b9_7f4a_7c15;

impl CounterRng {
    pub fn new(seed: u64) -> Self {
        Self(0).split(seed)
    }

    /// An unrelated stream for each `label`.
    pub fn split(self, label: u64) -> Self {
        Self(Self(self.at(label)).at(label))
    }

    /// The stream's number at `position`: SplitMix64, after Steele, Lea and Flood.
    #[inline(always)]
    pub fn at(self, position: u64) -> u64 {
        let mut bits = self.0.wrapping_add(position.wrapping_add(1).wrapping_mul(STEP));
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ (bits >> 31)
    }

    /// Takes the first number off the stream.
    #[inline(always)]
    pub fn draw(&mut self) -> u64 {
        let bits = self.at(0);
        *self = self.skip(1);
        bits
    }

    /// Replaces `numbers` by the first `count` off the stream, in a loop that vectorises.
    #[inline(always)]
    pub fn fill(&mut self, numbers: &mut Vec<u64>, count: usize) {
        numbers.resize(count, 0);
        let mut stream = *self;
        for number in numbers {
            *number = stream.draw();
        }
        *self = stream;
    }

    /// Fills `values` with numbers that are uniform in ± `range`.
    pub fn fill_uniform(mut self, values: &mut [f32], range: f32) {
        values.fill_with(|| (2.0 * unit(self.draw()) - 1.0) * range);
    }

    /// The stream without its first `count` numbers.
    #[inline(always)]
    pub fn skip(self, count: u64) -> Self {
        Self(self.0.wrapping_add(count.wrapping_mul(STEP)))
    }

    /// Where `index` goes in this stream's shuffle of `0..len`.
    pub fn shuffled(self, mut index: u64, len: u64) -> u64 {
        // A Feistel network permutes the next power of four; walking its cycles skips what lies past `len`.
        let half = len.next_power_of_two().trailing_zeros().div_ceil(2);
        let mask = (1 << half) - 1;
        loop {
            for round in 0..4 {
                let (high, low) = (index >> half, index & mask);
                index = low << half | (high ^ self.at(low << 2 | round) & mask);
            }
            if index < len {
                return index;
            }
        }
    }
}

/// A number that is uniform in `0..bound`, from the high bits of `bits`.
#[inline(always)]
pub fn below(bits: u64, bound: u64) -> u64 {
    ((u128::from(bits) * u128::from(bound)) >> 64) as u64
}

/// A number that is uniform in `0.0..1.0`.
#[inline(always)]
pub fn unit(bits: u64) -> f32 {
    (bits >> 40) as f32 / (1 << 24) as f32
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn a_shuffle_is_a_permutation_that_scatters() {
        for len in (1..70).chain([1000, 4097]) {
            let order = (0..len).map(|index| CounterRng::new(len).shuffled(index, len)).collect_vec();
            assert!(order.iter().copied().sorted().eq(0..len));
            if len >= 1000 {
                let early = order[..len as usize / 2].iter().filter(|&&index| index < len / 2).count();
                assert!((early as f64 / len as f64 - 0.25).abs() < 0.03);
            }
        }
    }
}
