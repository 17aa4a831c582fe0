//! Room for a message that is sent again and again.

use std::ops::{Deref, DerefMut};

use crate::cluster::{Cluster, ReceiveBuffer};
use crate::math::huge_vec::{HUGE_PAGE, HugeVec};

/// It lies on huge pages, because MPI pins every page of a large message each time.
#[derive(Default)]
pub struct Buffer {
    memory: Option<HugeVec<u8>>,
    len: usize,
    /// Whether to take a whole huge page for a part of one, which only a few ranks can afford.
    generous: bool,
}

impl Buffer {
    pub fn one_each(cluster: &Cluster) -> Vec<Self> {
        (0..cluster.size()).map(|_| Self { generous: cluster.size() <= 4, ..Self::default() }).collect()
    }
}

impl ReceiveBuffer for Buffer {
    fn resize_for_overwrite(&mut self, len: usize) {
        if self.memory.as_ref().is_none_or(|memory| memory.len() < len) {
            self.memory = None;
            let grain = if self.generous { HUGE_PAGE } else { 1 };
            // The slack spares the next sync from growing it again.
            self.memory = Some(HugeVec::rounded_up(len + len / 8, grain).expect("the layout has room"));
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
