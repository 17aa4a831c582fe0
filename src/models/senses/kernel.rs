//! Hierarchical softmax for one sense against the paths of a window's words, sixteen nodes at a time.
//!
//! At a node u, a path's step has probability p = σ(sign v·u), where sign is 1 for bit 0 and -1 for bit 1.
//! So ∂ ln p / ∂(v·u) = sign (1 - p), the node's gradient g, and training moves v by Σ g u and each u by g v.
// Indexed loops over small arrays unroll into registers.
#![allow(unsafe_code, clippy::needless_range_loop)]

use std::f32::consts::LN_2;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u32x16};

use crate::math::fused::{has_32_registers, load, store};
use crate::math::padded::{self, CacheLine, prefetch};
use crate::math::simd::{dots_by_lane, sigmoid};
use crate::math::worker_rows::WorkerRows;
use crate::models::huffman::HuffmanTree;

const BLOCK: usize = CacheLine::LEN;
/// This is the sigmoid's own error. A smaller probability would be noise.
const LEAST_PROBABILITY: f32 = 6e-5;
/// This many blocks of nodes move at once. The root is on every path, so a window taken whole would overshoot.
const BATCH: usize = 2;

#[derive(Default)]
struct Paths {
    nodes: Vec<*mut f32>,
    signs: Vec<f32>,
}

/// One thread's working space.
#[derive(Default)]
pub struct HsScratch {
    /// The paths of all words, end to end, and where each starts.
    paths: Paths,
    starts: Vec<usize>,
    /// The selected words' paths, padded to whole blocks with steps of sign 0.
    selected: Paths,
    /// The gradient at each selected node, by sense and block.
    grads: Vec<CacheLine>,
}

// SAFETY: an `HsKernel` reads and writes only through pointers that it has itself put there.
unsafe impl Send for HsScratch {}

/// The hierarchical-softmax kernel, with the paths of a run of words traced.
pub struct HsKernel<'a> {
    scratch: &'a mut HsScratch,
    vectors: WorkerRows<'a>,
    /// The number of selected steps, without the padding.
    steps: usize,
    /// The next step whose node is to be prefetched.
    ahead: usize,
}

impl<'a> HsKernel<'a> {
    #[inline(always)]
    pub fn new(
        scratch: &'a mut HsScratch,
        rows: [WorkerRows<'a>; 2],
        tree: &HuffmanTree,
        words: &[u32],
    ) -> Self {
        let [vectors, nodes] = rows;
        assert_eq!(vectors.dim(), nodes.dim());
        let HsScratch { paths, starts, selected, .. } = scratch;
        selected.nodes.clear();
        starts.clear();
        starts.push(0);
        let mut end = 0;
        for &word in words {
            let path = tree.path(word);
            let start = end;
            end += path.len();
            if paths.nodes.len() < end {
                paths.nodes.resize(2 * end, std::ptr::null_mut());
                paths.signs.resize(2 * end, 0.0);
            }
            let slots = paths.nodes[start..end].iter_mut().zip(&mut paths.signs[start..end]);
            for ((node, sign), step) in slots.zip(path) {
                *node = nodes.touch(step.row());
                *sign = [1.0, -1.0][step.bit() as usize];
            }
            starts.push(end);
        }
        Self { scratch, vectors, steps: 0, ahead: 0 }
    }

    /// Makes the words at these positions the context.
    #[inline(always)]
    pub fn select(&mut self, positions: &[Range<u32>]) {
        let HsScratch { paths, starts, selected, .. } = &mut *self.scratch;
        selected.nodes.clear();
        selected.signs.clear();
        for positions in positions {
            let steps = starts[positions.start as usize]..starts[positions.end as usize];
            selected.nodes.extend_from_slice(&paths.nodes[steps.clone()]);
            selected.signs.extend_from_slice(&paths.signs[steps]);
        }
        self.steps = selected.nodes.len();
        if let Some(&last) = selected.nodes.last() {
            selected.nodes.extend([last; BLOCK - 1]);
            selected.signs.extend([0.0; BLOCK - 1]);
        }
    }

    /// Prefetches these senses now, and the rare end of the path at `position` during the work that follows.
    #[inline(always)]
    pub fn prefetch(&mut self, rows: Range<u32>, position: u32) {
        for row in rows {
            let vector = self.vectors.touch(row);
            (0..self.vectors.dim()).step_by(CacheLine::LEN).for_each(|at| prefetch(vector.wrapping_add(at)));
        }
        self.ahead = self.scratch.starts.get(position as usize).copied().unwrap_or(0);
    }

    #[inline(always)]
    fn blocks(&self) -> usize {
        self.steps.div_ceil(BLOCK)
    }

    /// The probabilities of a block's steps. Their gradients are kept for `sense`.
    #[inline(always)]
    fn probabilities<S: Simd>(&mut self, simd: S, vector: *mut f32, sense: usize, block: usize) -> f32x16<S> {
        let blocks = self.blocks();
        let dim = self.vectors.dim();
        let HsScratch { paths, selected, grads, .. } = &mut *self.scratch;
        // Whatever may call or panic comes first, since the sums could not stay in registers across it.
        if grads.len() < (sense + 1) * blocks {
            grads.resize((sense + 1) * blocks, CacheLine::default());
        }
        let grad = &mut grads[sense * blocks + block];
        let nodes = &selected.nodes.as_chunks::<BLOCK>().0[block];
        let signs = &selected.signs.as_chunks().0[block];
        let ahead = [0, 1].map(|step| paths.nodes.get(self.ahead + step).copied().unwrap_or(vector));
        self.ahead += ahead.len();
        let [dots] = dots_by_lane(
            simd,
            #[inline(always)]
            |first_lane| {
                let mut sums = [S::f32s::splat(simd, 0.0); BLOCK];
                macro_rules! eight_from {
                    ($first:literal) => {
                        let mut offset = first_lane;
                        loop {
                            if first_lane == 0 {
                                prefetch(ahead[$first / 8].wrapping_add(offset));
                            }
                            // SAFETY: the pointers come from `touch` on matrices that `self` keeps borrowed. A row
                            // has at least one line, and a vector that starts below `dim` ends within the last.
                            unsafe {
                                let values = load(simd, vector, offset);
                                for k in $first..$first + 8 {
                                    sums[k] = load(simd, nodes[k], offset).mul_add(values, sums[k]);
                                }
                            }
                            offset += CacheLine::LEN;
                            if offset >= dim {
                                break;
                            }
                        }
                    };
                }
                // Sixteen addresses would not fit in registers.
                eight_from!(0);
                eight_from!(8);
                [sums]
            },
        );
        let signs = f32x16::load_array_ref(simd, signs);
        let probabilities = sigmoid(dots * signs);
        grad.set(signs - signs * probabilities);
        probabilities
    }

    /// ln p(context | the vector in `row`), which is its word's sense number `sense`.
    #[inline(always)]
    pub fn log_likelihood<S: Simd>(&mut self, simd: S, row: u32, sense: usize) -> f32 {
        const FRACTION_BITS: u32 = f32::MANTISSA_DIGITS - 1;
        const ONE: u32 = 1f32.to_bits();
        // With its exponents split off the product cannot underflow, and needs one logarithm in all.
        let mut fractions = f32x16::splat(simd, 1.0);
        let mut exponents = u32x16::splat(simd, 0);
        let vector = self.vectors.touch(row);
        for block in 0..self.blocks() {
            let probabilities = self.probabilities(simd, vector, sense, block).max(LEAST_PROBABILITY);
            let bits = (fractions * probabilities).to_bits();
            exponents += bits >> FRACTION_BITS;
            fractions = f32x16::from_bits(bits & ((1 << FRACTION_BITS) - 1) | ONE);
        }
        // Each exponent has a bias, and each step of padding has halved the product.
        let lanes = self.blocks() * BLOCK;
        let excess = lanes * (ONE >> FRACTION_BITS) as usize - (lanes - self.steps);
        libm::logf(fractions.reduce_product()) + (exponents.reduce_sum() as i64 - excess as i64) as f32 * LN_2
    }

    /// Steps up the gradient of `log_likelihood`. If that was just `measured` for this sense, its gradients are reused.
    #[inline(always)]
    pub fn learn<S: Simd>(&mut self, simd: S, row: u32, sense: usize, lr: f32, measured: bool) {
        let vector = self.vectors.touch(row);
        let blocks = self.blocks();
        for first in (0..blocks).step_by(BATCH) {
            let end = blocks.min(first + BATCH);
            if first > 0 || !measured {
                for block in first..end {
                    self.probabilities(simd, vector, sense, block);
                }
            }
            let grads = &mut self.scratch.grads[sense * blocks..][first..end];
            for grad in grads.iter_mut() {
                grad.set(grad.get(simd) * lr);
            }
            let nodes = &self.scratch.selected.nodes[first * BLOCK..self.steps.min(end * BLOCK)];
            let grads = padded::floats(grads);
            let chunks = self.vectors.dim().div_ceil(S::f32s::LEN);
            let mut done = 0;
            while done < chunks {
                // SAFETY: the pointers are as in `probabilities`, and no arm takes more chunks than are left.
                done += unsafe {
                    match chunks - done {
                        1 => update::<S, 1>(simd, vector, nodes, grads, done),
                        2 => update::<S, 2>(simd, vector, nodes, grads, done),
                        3 => update::<S, 3>(simd, vector, nodes, grads, done),
                        4 => update::<S, 4>(simd, vector, nodes, grads, done),
                        5 => update::<S, 5>(simd, vector, nodes, grads, done),
                        7 if has_32_registers::<S>() => update::<S, 7>(simd, vector, nodes, grads, done),
                        8.. if has_32_registers::<S>() => update::<S, 8>(simd, vector, nodes, grads, done),
                        _ => update::<S, 6>(simd, vector, nodes, grads, done),
                    }
                };
            }
        }
    }
}

/// Adds each gradient times the vector to its node, and times the node to the vector, in `C` chunks from `first`.
///
/// # Safety
/// Every row must be valid for `first + C` vectors.
#[inline(always)]
unsafe fn update<S: Simd, const C: usize>(
    simd: S,
    vector: *mut f32,
    nodes: &[*mut f32],
    grads: &[f32],
    first: usize,
) -> usize {
    let at = |chunk: usize| (first + chunk) * S::f32s::LEN;
    let mut before = [S::f32s::splat(simd, 0.0); C];
    // SAFETY: the caller's promise.
    unsafe {
        for c in 0..C {
            before[c] = load(simd, vector, at(c));
        }
        let mut moved = before;
        for (&node, &grad) in nodes.iter().zip(grads) {
            let grad = S::f32s::splat(simd, grad);
            for c in 0..C {
                let values = load(simd, node, at(c));
                moved[c] = grad.mul_add(values, moved[c]);
                store::<S>(node, at(c), grad.mul_add(before[c], values));
            }
        }
        for c in 0..C {
            store::<S>(vector, at(c), moved[c]);
        }
    }
    C
}
