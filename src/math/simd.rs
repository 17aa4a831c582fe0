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

/// `VECSWEEP_SIMD` can lower it, to repeat a run from an older CPU.
static CHOSEN: LazyLock<(&str, Level)> = LazyLock::new(|| {
    let (levels, wanted) = (levels(), std::env::var("VECSWEEP_SIMD").unwrap_or_default());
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
        ($($count:literal)*) => {$(
            if $count >= 16 / lanes {
                for i in 0..$count {
                    let (even, odd) = vectors[2 * i].deinterleave(vectors[2 * i + 1]);
                    vectors[i] = even + odd;
                }
            }
        )*};
    }
    fold_to!(8 4 2 1);
    let mut sums = [0.0; 16];
    for i in 0..16 / lanes {
        vectors[i].store_slice(&mut sums[i * lanes..][..lanes]);
    }
    f32x16::load_array(simd, sums)
}

/// Within 6e-5 of the logistic function, and saturated beyond ±9.94.
///
/// σ(x) = (1 + tanh(x / 2)) / 2, with tanh as its [7/6] Padé approximant, cut where that reaches 1.
#[inline(always)]
pub fn sigmoid<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let y = (x * 0.5).max(-4.971_786).min(4.971_786);
    let y2 = y * y;
    let above = (y2 + 378.0).mul_add(y2, 17325.0).mul_add(y2, 135135.0) * y;
    let below = y2.mul_add(56.0, 6300.0).mul_add(y2, 124740.0).mul_add(y2, 270270.0);
    above / below + 0.5
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;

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
