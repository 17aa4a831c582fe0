//! What is common to all messages between ranks.

use std::ops::{AddAssign, DerefMut};

/// MPI counts are C ints.
pub const MAX_MESSAGE_BYTES: usize = 1 << 30;

/// What one rank sent.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Traffic {
    pub messages: u64,
    pub bytes: u64,
}

impl AddAssign for Traffic {
    fn add_assign(&mut self, other: Self) {
        self.messages += other.messages;
        self.bytes += other.bytes;
    }
}

/// Where a message arrives.
pub trait ReceiveBuffer: DerefMut<Target = [u8]> {
    /// Makes it `len` bytes long, with any content.
    fn resize_for_overwrite(&mut self, len: usize);
}

impl ReceiveBuffer for Vec<u8> {
    fn resize_for_overwrite(&mut self, len: usize) {
        self.resize(len, 0);
    }
}
