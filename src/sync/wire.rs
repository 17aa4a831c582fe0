//! Rows as bytes between ranks. A message of scheduled rows has a *section* for each block. A section is a 64-bit mask of the rows
//! that are present, followed by a *record* for each of them.

use bytemuck::{bytes_of, cast_slice, cast_slice_mut, pod_read_unaligned};
use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::block::BLOCK_ROWS;
use crate::math::padded::{self, CacheLine};
use crate::spec::{SyncSettings, Wire};

const MASK_BYTES: usize = size_of::<u64>();

/// The format of a record: a scale if it is `int8`, and then the values.
#[derive(Clone, Copy)]
pub struct Codec {
    wire: Wire,
    pub dim: usize,
}

impl Codec {
    pub fn for_deltas(settings: &SyncSettings, dim: usize) -> Self {
        Self { wire: settings.wire, dim }
    }

    /// The format in which owners send requested rows. Eight bits are enough for a delta, but not for a row.
    pub fn for_rows(self) -> Self {
        Self { wire: if self.wire == Wire::Int8 { Wire::Bf16 } else { self.wire }, ..self }
    }

    #[inline(always)]
    pub fn record_bytes(self) -> usize {
        match self.wire {
            Wire::F32 => 4 * self.dim,
            Wire::Bf16 => 2 * self.dim,
            Wire::Int8 => 4 + self.dim,
        }
    }

    pub fn section_bytes(self, mask: u64) -> usize {
        MASK_BYTES + mask.count_ones() as usize * self.record_bytes()
    }

    /// An upper bound on the bytes sent to one owner, when all `rows` are present.
    pub fn largest_message(self, rows: usize, ranks: usize) -> u64 {
        (rows.div_ceil(BLOCK_ROWS).div_ceil(ranks) + 2) as u64 * self.section_bytes(u64::MAX) as u64
    }

    /// Takes the next section off `message`.
    pub fn read_section<'a>(self, message: &mut &'a [u8]) -> WireSection<'a> {
        let mask = pod_read_unaligned(&message[..MASK_BYTES]);
        let section = message.split_off(..self.section_bytes(mask)).expect("ranks follow one schedule");
        WireSection { mask, records: &section[MASK_BYTES..], record_bytes: self.record_bytes() }
    }

    /// Starts a section at the front of `buf`, moves `buf` past it, and returns the bytes for its records.
    pub fn write_section<'a>(self, buf: &mut &'a mut [u8], mask: u64) -> &'a mut [u8] {
        let section = buf.split_off_mut(..self.section_bytes(mask)).expect("sized by the same masks");
        section[..MASK_BYTES].copy_from_slice(bytes_of(&mask));
        &mut section[MASK_BYTES..]
    }

    /// Narrow numbers pass through `scratch`, a padded row, so that every loop runs on whole vectors.
    #[inline(always)]
    pub fn encode<S: Simd>(self, simd: S, row: &[CacheLine], scratch: &mut [CacheLine], record: &mut [u8]) {
        prefetch_later_records(record);
        let mut values = record;
        let encoded: &[CacheLine] = match self.wire {
            Wire::F32 => row,
            Wire::Bf16 => {
                for (halves, line) in cast_slice_mut::<_, [u16; 16]>(scratch).iter_mut().zip(row) {
                    // Rounds to nearest, ties to even.
                    let bits = line.get(simd).to_bits();
                    let rounded = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
                    *halves = std::array::from_fn(|lane| rounded[lane] as u16);
                }
                scratch
            }
            Wire::Int8 => {
                let mut largest = f32x16::splat(simd, f32::MIN_POSITIVE * 128.0);
                row.iter().for_each(|line| largest = largest.max(line.get(simd).abs()));
                let step = largest.reduce_max() / 127.0;
                values.split_off_mut(..4).expect("a record has a scale").copy_from_slice(bytes_of(&step));
                for (bytes, line) in cast_slice_mut::<_, [u8; 16]>(scratch).iter_mut().zip(row) {
                    // Adding 1.5 x 2^23 leaves the nearest integer in the low bits.
                    let steps = line.get(simd).mul_add(1.0 / step, 12_582_912.0).to_bits();
                    *bytes = std::array::from_fn(|lane| steps[lane] as u8);
                }
                scratch
            }
        };
        values.copy_from_slice(&cast_slice(encoded)[..values.len()]);
    }

    #[inline(always)]
    pub fn decode<S: Simd>(self, simd: S, record: &[u8], row: &mut [CacheLine]) {
        prefetch_later_records(record);
        let values = record;
        match self.wire {
            Wire::F32 => cast_slice_mut(&mut padded::floats_mut(row)[..self.dim]).copy_from_slice(values),
            Wire::Bf16 => widen(simd, values, row, |x| f32::from_bits((u16::from_ne_bytes(x) as u32) << 16)),
            Wire::Int8 => {
                let step: f32 = pod_read_unaligned(&values[..4]);
                widen(simd, &values[4..], row, |[byte]| f32::from(byte as i8) * step);
            }
        }
    }
}

/// Prefetches the bytes a few records on, which another core or the network touched last.
#[inline(always)]
fn prefetch_later_records(record: &[u8]) {
    const BYTES_AHEAD: usize = 2048;
    for at in (0..record.len()).step_by(size_of::<CacheLine>()) {
        padded::prefetch(record.as_ptr().wrapping_add(BYTES_AHEAD + at));
    }
}

/// Fills `row` from numbers of `N` bytes each.
#[inline(always)]
fn widen<S: Simd, const N: usize>(
    simd: S,
    bytes: &[u8],
    row: &mut [CacheLine],
    value: impl Fn([u8; N]) -> f32,
) {
    let (full_lines, rest) = bytes.as_chunks::<N>().0.as_chunks::<{ CacheLine::LEN }>();
    for (line, numbers) in row.iter_mut().zip(full_lines) {
        line.set(f32x16::from_fn(simd, |lane| value(numbers[lane])));
    }
    if let Some(last) = row.get_mut(full_lines.len()) {
        last.0.iter_mut().zip(rest).for_each(|(wide, &number)| *wide = value(number));
    }
}

/// One block's part of a message.
#[derive(Clone, Copy)]
pub struct WireSection<'a> {
    pub mask: u64,
    records: &'a [u8],
    record_bytes: usize,
}

impl<'a> WireSection<'a> {
    #[inline(always)]
    pub fn record(&self, row: usize) -> Option<&'a [u8]> {
        let earlier = (self.mask & ((1 << row) - 1)).count_ones() as usize;
        (self.mask >> row & 1 == 1).then(|| &self.records[earlier * self.record_bytes..][..self.record_bytes])
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;
    use itertools::iproduct;

    use super::*;
    use crate::math::simd;

    #[test]
    fn rows_come_back_within_each_format_s_precision() {
        let mut random = fastrand::Rng::with_seed(1);
        for ((_, level), dim, scale) in iproduct!(simd::levels(), [1, 15, 16, 100], [0.0, 1e-9, 30.0]) {
            let mut row = CacheLine::zeros(dim);
            padded::floats_mut(&mut row)[..dim].fill_with(|| (random.f32() * 2.0 - 1.0) * scale);
            for wire in [Wire::F32, Wire::Bf16, Wire::Int8] {
                let codec = Codec { wire, dim };
                let mut record = vec![0; codec.record_bytes()];
                let mut back = CacheLine::zeros(dim);
                dispatch!(level, simd => {
                    codec.encode(simd, &row, &mut CacheLine::zeros(dim), &mut record);
                    codec.decode(simd, &record, &mut back)
                });
                for (sent, got) in padded::floats(&row).iter().zip(padded::floats(&back)) {
                    let allowed = match wire {
                        Wire::F32 => 0.0,
                        Wire::Bf16 => sent.abs() / 256.0,
                        Wire::Int8 => scale / 253.0,
                    };
                    assert!((sent - got).abs() <= allowed, "{wire:?}: {sent} became {got}");
                }
            }
        }
    }
}
