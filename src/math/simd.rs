//! The instruction set, chosen at run time, and the vector operations that kernels share.

use std::sync::LazyLock;

use fearless_simd::prelude::*;
use fearless_simd::{Level, f32x16};

/// Every level that this CPU runs, best first.
pub fn levels() -> Vec<(&'static str, Level)> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let levels = [
        ("avx512", best.as_avx512().map(Level::Avx512)),
        ("avx2", best.as_avx2().map(Level::Avx2)),
        ("sse2", best.as_sse2().map(Level::Sse2)),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let levels = [(if cfg!(target_arch = "aarch64") { "neon" } else { "scalar" }, Some(best))];
    levels.into_iter().filter_map(|(name, level)| Some((name, level?))).collect()
}

/// The level in use is the best one, unless `VECSWEEP_SIMD` lowers it to repeat a run from an older CPU.
static CHOSEN: LazyLock<(&str, Level)> = LazyLock::new(|| {
    let levels = levels();
    let wanted = std::env::var("VECSWEEP_SIMD").unwrap_or_default();
    *levels.iter().find(|(name, _)| name.eq_ignore_ascii_case(&wanted)).unwrap_or(&levels[0])
});

pub fn level() -> Level {
    CHOSEN.1
}

pub fn level_name() -> &'static str {
    CHOSEN.0
}

/// The sum of each vector's lanes. Folding pairs together costs two shuffles a vector, not two a lane.
#[inline(always)]
pub fn sum_each<S: Simd>(simd: S, mut vectors: [S::f32s; 16]) -> f32x16<S> {
    let lanes = S::f32s::LEN;
    macro_rules! fold_to {
        ($($count:literal by $grain:literal),*) => {$(
            if $count >= 16 / lanes {
                for i in 0..$count {
                    vectors[i] = fold::<S, $grain>(simd, vectors[2 * i], vectors[2 * i + 1]);
                }
            }
        )*};
    }
    fold_to!(8 by 1, 4 by 2, 2 by 4, 1 by 8);
    let mut sums = [0.0; 16];
    for i in 0..16 / lanes {
        vectors[i].store_slice(&mut sums[i * lanes..][..lanes]);
    }
    f32x16::load_array(simd, sums)
}

/// Adds lanes that are `APART`. The sums of `a` and of `b` then alternate in runs of that length.
#[inline(always)]
fn fold<S: Simd, const APART: usize>(simd: S, a: S::f32s, b: S::f32s) -> S::f32s {
    // The mask is 0x5555, 0x3333, 0x0f0f or 0x00ff.
    let of_a = S::mask32s::from_bitmask(simd, 0xffff / ((1 << APART) + 1));
    let staying = of_a.select(a, b);
    let other = of_a.select(b, a);
    // A shuffle within blocks of four is far cheaper than one across the vector.
    staying + if APART < 4 { other.slide_within_blocks::<APART>(other) } else { other.slide::<APART>(other) }
}

/// The logistic function to within 6e-5. It saturates beyond ±9.94.
///
/// σ(x) = (1 + tanh(x / 2)) / 2, with tanh as its [7/6] Padé approximant, cut where that reaches 1. The terms
/// are paired for a short chain of operations, since the kernel waits for it.
#[inline(always)]
pub fn sigmoid<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let x = x.max(-9.943_572).min(9.943_572);
    let x2 = x * x;
    let x4 = x2 * x2;
    let numerator = (x2 + 1512.0).mul_add(x4, x2.mul_add(277_200.0, 8_648_640.0)) * x;
    let denominator = x2.mul_add(112.0, 50_400.0).mul_add(x4, x2.mul_add(3_991_680.0, 34_594_560.0));
    numerator / denominator + 0.5
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;

    #[test]
    fn each_vector_s_sum_lands_in_its_own_lane() {
        fn check<S: Simd>(simd: S) {
            let value = |vector: usize, lane: usize| ((vector + 1) << lane) as f32;
            let sums = sum_each(simd, std::array::from_fn(|v| S::f32s::from_fn(simd, |lane| value(v, lane))));
            let expected = |vector| (0..S::f32s::LEN).map(|lane| value(vector, lane)).sum::<f32>();
            assert_eq!(sums.to_array(), std::array::from_fn(expected));
        }
        levels().into_iter().for_each(|(_, level)| dispatch!(level, simd => check(simd)));
    }

    #[test]
    fn sigmoid_is_close_everywhere() {
        for (name, level) in levels() {
            for x in (-3000..=3000).map(|i| i as f32 / 100.0).chain([f32::MAX, f32::MIN]) {
                let fast = dispatch!(level, simd => sigmoid(f32x16::splat(simd, x))[0]);
                assert!((fast - 1.0 / (1.0 + (-x).exp())).abs() < 6e-5, "{name} at {x}: {fast}");
            }
        }
    }
}
