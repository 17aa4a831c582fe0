//! Room for a message that is sent again and again.

use std::ops::{Deref, DerefMut};

use crate::cluster::{Cluster, Inbox};
use crate::math::pages::Pages;

/// It lies on huge pages, because MPI pins every page of a large message each time.
#[derive(Default)]
pub struct Buffer {
    memory: Option<Pages<u8>>,
    len: usize,
}

impl Buffer {
    pub fn one_each(cluster: &Cluster) -> Vec<Self> {
        (0..cluster.size()).map(|_| Self::default()).collect()
    }
}

impl Inbox for Buffer {
    fn renew(&mut self, len: usize) {
        if self.memory.as_ref().is_none_or(|memory| memory.len() < len) {
            self.memory = None;
            // Pages take no memory until they are used, so the slack is free.
            self.memory = Some(Pages::zeroed(len + len / 4).expect("the layout has room"));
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
