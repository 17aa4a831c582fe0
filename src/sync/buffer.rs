//! The memory that messages are sent from and received in. It is kept from one sync to the next.

use std::ops::{AddAssign, Deref, DerefMut};
use std::time::Instant;

use super::wire::Codec;
use crate::cluster::{Cluster, ReceiveBuffer, Traffic};
use crate::math::huge_vec::{HUGE_PAGE, HugeVec};

/// Holds one message. It lies on huge pages, because MPI pins every page of a large message each time.
#[derive(Default)]
pub struct Buffer {
    memory: Option<HugeVec<u8>>,
    len: usize,
    /// There is a buffer for each rank, so only a small cluster can afford a whole huge page for each.
    round_to_huge_page: bool,
}

impl Buffer {
    pub fn one_per_rank(cluster: &Cluster) -> Vec<Self> {
        let round_to_huge_page = cluster.size() <= 4;
        (0..cluster.size()).map(|_| Self { round_to_huge_page, ..Self::default() }).collect()
    }
}

impl ReceiveBuffer for Buffer {
    fn resize_for_overwrite(&mut self, len: usize) {
        if self.memory.as_ref().is_none_or(|memory| memory.len() < len) {
            // The old memory is freed first, so that both are never held at once.
            self.memory = None;
            let grain = if self.round_to_huge_page { HUGE_PAGE } else { 1 };
            // The slack spares the next sync from growing it again.
            self.memory = Some(HugeVec::rounded_up(len + len / 8, grain).expect("the memory plan has room"));
        }
        self.len = len;
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.memory.as_ref().map_or(&[], |memory| &memory[..self.len])
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        self.memory.as_mut().map_or(&mut [], |memory| &mut memory[..self.len])
    }
}

pub fn messages(buffers: &[Buffer]) -> Vec<&[u8]> {
    buffers.iter().map(Deref::deref).collect()
}

/// What one rank sent to the others in a step of a sync.
#[derive(Clone, Copy, Default)]
pub struct TransferStats {
    pub traffic: Traffic,
    pub rows: u64,
    /// When the slowest rank reached the step, if the step measured that.
    pub all_arrived: Option<Instant>,
}

impl AddAssign for TransferStats {
    fn add_assign(&mut self, later: Self) {
        self.traffic += later.traffic;
        self.rows += later.rows;
        self.all_arrived = self.all_arrived.or(later.all_arrived);
    }
}

/// A message for each rank, this one included.
pub struct SendBuffers {
    pub buffers: Vec<Buffer>,
    rank: usize,
    rows_for_others: u64,
}

impl SendBuffers {
    pub fn new(cluster: &Cluster) -> Self {
        Self { buffers: Buffer::one_per_rank(cluster), rank: cluster.rank(), rows_for_others: 0 }
    }

    /// Starts new messages with a section for each `(rank, mask)`, and returns the bytes for each section's records.
    pub fn start_sections(&mut self, codec: Codec, sections: &[(usize, u64)]) -> Vec<&mut [u8]> {
        let mut sizes = vec![0; self.buffers.len()];
        sections.iter().for_each(|&(rank, mask)| sizes[rank] += codec.section_bytes(mask));
        let for_others = sections.iter().filter(|(rank, _)| *rank != self.rank);
        self.rows_for_others = for_others.map(|(_, mask)| u64::from(mask.count_ones())).sum();
        let mut unwritten = self.resize(sizes);
        sections.iter().map(|&(rank, mask)| codec.write_section(&mut unwritten[rank], mask)).collect()
    }

    /// Starts new messages of bare records, with these numbers of them, and returns each message's bytes.
    pub fn start_records(&mut self, codec: Codec, counts: &[usize]) -> Vec<&mut [u8]> {
        self.rows_for_others = (counts.iter().sum::<usize>() - counts[self.rank]) as u64;
        self.resize(counts.iter().map(|count| count * codec.record_bytes()).collect())
    }

    fn resize(&mut self, sizes: Vec<usize>) -> Vec<&mut [u8]> {
        self.buffers.iter_mut().zip(sizes).for_each(|(buffer, size)| buffer.resize_for_overwrite(size));
        self.buffers.iter_mut().map(DerefMut::deref_mut).collect()
    }

    /// Sends each other rank its message, and receives that rank's message in `inbox`.
    pub fn all_to_all(&self, cluster: &Cluster, inbox: &mut [Buffer], max_bytes: usize) -> TransferStats {
        let (traffic, all_arrived) = cluster.all_to_all_v(&messages(&self.buffers), inbox, max_bytes);
        TransferStats { traffic, rows: self.rows_for_others, all_arrived: Some(all_arrived) }
    }

    /// Every rank's message to this one after `all_to_all`. Its message to itself never left these buffers.
    pub fn received<'a>(&'a self, inbox: &'a [Buffer]) -> Vec<&'a [u8]> {
        let mut received = messages(inbox);
        received[self.rank] = &self.buffers[self.rank];
        received
    }
}
