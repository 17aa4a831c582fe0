//! The instruction set, chosen at run time, and the vector operations that kernels share.
// Indexed loops over small arrays unroll into registers.
#![allow(clippy::needless_range_loop)]

use std::sync::LazyLock;

use fearless_simd::prelude::*;
use fearless_simd::{Level, f32x16, mask32x16};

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

/// The level in use is the best one, unless `VECSWEEP_SIMD` lowers it, for a test or to repeat an SSE2 run.
static CHOSEN: LazyLock<(&str, Level)> = LazyLock::new(|| {
    let levels = levels();
    let wanted = std::env::var("VECSWEEP_SIMD").unwrap_or_default();
    *levels.iter().find(|(name, _)| name.eq_ignore_ascii_case(&wanted)).unwrap_or(&levels[0])
});

pub fn level() -> Level {
    CHOSEN.1
}

/// Does what `dispatch!(level(), simd => ...)` does, for a large kernel. It compiles no copy for SSE4.2, which is
/// never chosen.
macro_rules! dispatch_large {
    ($simd:ident => $work:expr) => {{
        #[cfg(target_arch = "x86_64")]
        use fearless_simd::{Level, Simd};
        match $crate::math::simd::level() {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512($simd) => $simd.vectorize(#[inline(always)] || $work),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2($simd) => $simd.vectorize(#[inline(always)] || $work),
            #[cfg(target_arch = "x86_64")]
            level => {
                let $simd = level.as_sse2().expect("every x86-64 CPU has it");
                $simd.vectorize(#[inline(always)] || $work)
            }
            #[cfg(not(target_arch = "x86_64"))]
            level => fearless_simd::dispatch!(level, $simd => $work),
        }
    }};
}

pub(crate) use dispatch_large;

pub fn level_name() -> &'static str {
    CHOSEN.0
}

/// `P` sets of sixteen dot products, added in the same order at every level, so that all give the same bytes.
///
/// Lane i of a product's sum takes number i of each cache line in turn. A vector narrower than a line does that in
/// several passes. `pass` makes one: it is given the offset of its lanes within a line, and returns their sums.
#[inline(always)]
pub fn dots_by_lane<S: Simd, const P: usize>(
    simd: S,
    mut pass: impl FnMut(usize) -> [[S::f32s; 16]; P],
) -> [f32x16<S>; P] {
    let lanes = S::f32s::LEN;
    let mut sums = [[[0.0; 16]; 16]; P];
    // Written out, because the compiler would not unroll a loop this large.
    macro_rules! passes_from {
        ($($first:literal),*) => {$(
            if usize::is_multiple_of($first, lanes) {
                let found = pass($first);
                for p in 0..P {
                    for i in 0..16 {
                        found[p][i].store_slice(&mut sums[p][i][$first..][..lanes]);
                    }
                }
            }
        )*};
    }
    passes_from!(0, 4, 8, 12);
    let mut dots = [f32x16::splat(simd, 0.0); P];
    for p in 0..P {
        dots[p] = sum_each(simd, sums[p]);
    }
    dots
}

/// The sum of each line's lanes. Folding pairs together costs a few shuffles a line, not a few a lane.
#[inline(always)]
fn sum_each<S: Simd>(simd: S, lines: [[f32; 16]; 16]) -> f32x16<S> {
    let mut v = [f32x16::splat(simd, 0.0); 16];
    for i in 0..16 {
        v[i] = f32x16::load_array(simd, lines[i]);
    }
    // The wide folds come first, since they are the cheapest for a narrow vector.
    for i in 0..8 {
        let ((a_low, a_high), (b_low, b_high)) = (v[i].split(), v[i + 8].split());
        v[i] = a_low.combine(b_high) + a_high.combine(b_low);
    }
    for i in 0..4 {
        v[i] = fold::<S, 4>(simd, v[i], v[i + 4]);
    }
    fold::<S, 2>(simd, fold::<S, 1>(simd, v[0], v[1]), fold::<S, 1>(simd, v[2], v[3]))
}

/// Adds lanes that are `APART`. The sums of `a` and of `b` then alternate in runs of that length.
#[inline(always)]
fn fold<S: Simd, const APART: usize>(simd: S, a: f32x16<S>, b: f32x16<S>) -> f32x16<S> {
    // The mask is 0x5555, 0x3333 or 0x0f0f.
    let of_a = mask32x16::from_bitmask(simd, 0xffff / ((1 << APART) + 1));
    let staying = of_a.select(a, b);
    let other = of_a.select(b, a);
    if APART < 4 {
        return staying + other.slide_within_blocks::<APART>(other);
    }
    let (low, high) = other.split();
    staying + low.slide::<APART>(low).combine(high.slide::<APART>(high))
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

    fn summed<S: Simd>(simd: S, lines: &[[f32; 16]; 16]) -> [f32; 16] {
        let pass = |first: usize| [lines.map(|line| S::f32s::from_fn(simd, |lane| line[first + lane]))];
        dots_by_lane(simd, pass)[0].to_array()
    }

    #[test]
    fn each_line_s_sum_lands_in_its_own_lane() {
        let lines = std::array::from_fn(|line| std::array::from_fn(|lane| ((line + 1) << lane) as f32));
        for (name, level) in levels() {
            assert_eq!(
                dispatch!(level, simd => summed(simd, &lines)),
                lines.map(|line| line.iter().sum::<f32>()),
                "{name}"
            );
        }
    }

    #[test]
    fn every_level_rounds_a_sum_alike() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let lines = [[(); 16]; 16].map(|line| line.map(|()| random.f32() - 0.5));
            let sums = levels().into_iter().map(|(_, level)| dispatch!(level, simd => summed(simd, &lines)));
            assert!(sums.collect::<Vec<_>>().windows(2).all(|pair| pair[0] == pair[1]));
        }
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
