//! Prints the GFLOP/s of fused multiply-adds that this machine's cores reach together.

use std::hint::black_box;
use std::time::Instant;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use vecsweep::cluster::usable_cores;
use vecsweep::math::simd;

const ROUNDS: usize = 100_000_000;
/// Enough independent sums to cover the latency of two FMA units.
const SUMS: usize = 12;

#[inline(always)]
fn gigaflops<S: Simd>(simd: S) -> f64 {
    let mut sums: [_; SUMS] = std::array::from_fn(|sum| S::f32s::splat(simd, sum as f32));
    let (scale, step) = black_box((S::f32s::splat(simd, 0.999), S::f32s::splat(simd, 0.001)));
    let start = Instant::now();
    for _ in 0..ROUNDS {
        for sum in &mut sums {
            *sum = sum.mul_add(scale, step);
        }
    }
    black_box(sums);
    (2 * ROUNDS * SUMS * S::f32s::LEN) as f64 / start.elapsed().as_secs_f64() / 1e9
}

fn main() {
    let by_core = rayon::broadcast(|_| dispatch!(simd::level(), simd => gigaflops(simd)));
    println!(
        "{:.0} GFLOP/s on {} cores with {}",
        by_core.iter().sum::<f64>(),
        usable_cores(),
        simd::level_name()
    );
}
