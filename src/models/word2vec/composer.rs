//! Composes each word from its subword rows once, as it enters the window, and passes its change on as it leaves.
//!
//! In between, the kernel trains the composed row as it would a plain word's. As in fastText, each of the word's rows
//! gets the whole change, so that their mean moves by just that much.
// A position indexes several lists.
#![allow(unsafe_code, clippy::needless_range_loop)]

use std::ops::Range;

use fearless_simd::Simd;
use itertools::izip;

use super::subword_rows::SubwordRows;
use crate::math::padded::CacheLine;
use crate::math::row_mean::RowMean;
use crate::math::worker_rows::{TouchedRows, WorkerRows};

/// Words that are composed at the same time do not see each other's changes, so if they share most of their rows, the
/// sum of those could overshoot. Together they move a word at most this many times as far as one would. Feedback that
/// comes late begins to oscillate at a gain of π / 2.
pub const MAX_GAIN: f32 = 1.5;
/// The table that counts a row's sharers has this many entries for each word, so that few rows share an entry.
const COUNTERS_PER_WORD: usize = 128;
/// Rows are prefetched about this many numbers ahead, to outlast a trip to main memory.
const NUMBERS_AHEAD: usize = 2400;

/// One thread's composed words. Positions are those of the words that `start` was given.
#[derive(Default)]
pub struct Composer {
    /// The rows of all the words end to end, with their weights, and where each word's begin.
    rows: Vec<u32>,
    weights: Vec<f32>,
    starts: Vec<usize>,
    touched: TouchedRows,
    /// A ring of places for the composed words.
    means: Vec<CacheLine>,
    /// The place of each position.
    places: Vec<RowMean>,
    /// By the low bits of a row's number, how many of the composed words have that row.
    sharers: Vec<u32>,
    composed: Range<usize>,
    rows_ahead: usize,
}

impl Composer {
    /// Sets `addresses` to where each of `words` will be while it is composed. At most `width` are at once.
    #[inline(always)]
    pub fn start(
        &mut self,
        subwords: &SubwordRows,
        matrix: WorkerRows,
        words: &[u32],
        width: usize,
        addresses: &mut Vec<*mut f32>,
    ) {
        subwords.prefetch(words);
        self.starts.clear();
        self.starts.push(0);
        let mut end = 0;
        for &word in words {
            let parts = subwords.parts(word);
            let start = end;
            end += parts.len();
            if self.rows.len() < end {
                self.rows.resize(2 * end, 0);
                self.weights.resize(2 * end, 0.0);
            }
            for (row, weight, part) in izip!(&mut self.rows[start..end], &mut self.weights[start..end], parts)
            {
                *row = part.row;
                *weight = part.weight;
            }
            self.starts.push(end);
        }
        matrix.touch_all(&self.rows[..end], &mut self.touched);

        let dim = matrix.dim();
        let lines = RowMean::lines_for(dim);
        let ring = width.min(words.len());
        self.means.resize(ring * lines, CacheLine::default());
        let first = self.means.as_mut_ptr();
        let places = (0..ring).map(|slot| RowMean::at(first.wrapping_add(slot * lines), dim));
        self.places.clear();
        self.places.extend(places.cycle().take(words.len()));
        addresses.clear();
        addresses.extend(self.places.iter().map(|place| place.row()));
        self.sharers.resize((width * COUNTERS_PER_WORD).next_power_of_two(), 0);
        self.composed = 0..0;
        self.rows_ahead = NUMBERS_AHEAD.div_ceil(dim);
    }

    /// Makes `window` the composed words. Neither of its ends may move back, and `matrix` must be that of `start`.
    #[inline(always)]
    pub fn slide_to<S: Simd>(&mut self, simd: S, matrix: WorkerRows, window: Range<usize>) {
        let Self { rows, weights, starts, touched, places, sharers, composed, .. } = self;
        let mask = sharers.len() - 1;
        let parts_of = |position: usize| starts[position]..starts[position + 1];
        for position in composed.start..composed.end.min(window.start) {
            let parts = parts_of(position);
            let rows = &rows[parts.clone()];
            let sharers_of = |&row: &u32| sharers[row as usize & mask] as f32;
            let gain: f32 =
                izip!(rows, &weights[parts.clone()]).map(|(row, weight)| weight * sharers_of(row)).sum();
            // All rows take the same share. Otherwise the shared ones would learn mostly from lines that are unlike them.
            let share = (MAX_GAIN / gain).min(1.0);
            // SAFETY: the place lies in `means`, and the rows were touched in a matrix of the same `dim`.
            unsafe { places[position].scatter(simd, &touched.addresses[parts], share) };
            rows.iter().for_each(|&row| sharers[row as usize & mask] -= 1);
        }
        matrix.make_ready(simd, touched, starts[window.end]);
        for position in composed.end.max(window.start)..window.end {
            let parts = parts_of(position);
            let weights = &weights[parts.clone()];
            let later = touched.addresses.get(parts.start + self.rows_ahead..).unwrap_or_default();
            let ahead = |part: usize| later.get(part).copied();
            // SAFETY: as above.
            unsafe {
                places[position].gather(simd, &touched.addresses[parts.clone()], |part| weights[part], ahead)
            };
            rows[parts].iter().for_each(|&row| sharers[row as usize & mask] += 1);
        }
        *composed = window;
    }
}
