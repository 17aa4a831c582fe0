//! Streams of bytes between rank 0 and the others, so that one rank can do all reading and writing of files.

use std::io::{self, BufWriter, Write};

use super::communicator::Cluster;
use crate::io::heartbeat;

impl Cluster {
    /// Sends bytes whose length the receiver does not know. Only the two ranks take part.
    pub fn send_sized(&self, to: usize, bytes: &[u8]) {
        self.send(to, &(bytes.len() as u64).to_ne_bytes());
        self.send(to, bytes);
        heartbeat();
    }

    pub fn receive_sized(&self, from: usize) -> Vec<u8> {
        let mut length = [0; 8];
        self.receive(from, &mut length);
        let mut bytes = vec![0; u64::from_ne_bytes(length) as usize];
        self.receive(from, &mut bytes);
        heartbeat();
        bytes
    }

    /// Writes every rank's `part` to rank 0's `out`, in rank order. Rank 0 holds one piece at a time, and the
    /// other ranks' `out` is not used.
    pub fn gather_stream(
        &self,
        out: &mut dyn Write,
        part: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        if !self.is_root() {
            let mut to_root = BufWriter::with_capacity(1 << 20, ToRoot(self));
            part(&mut to_root)?;
            to_root.flush()?;
            // An empty piece ends the part.
            self.send_sized(0, &[]);
            return Ok(());
        }
        part(out)?;
        for rank in 1..self.size() {
            let pieces = std::iter::repeat_with(|| self.receive_sized(rank));
            pieces.take_while(|piece| !piece.is_empty()).try_for_each(|piece| out.write_all(&piece))?;
        }
        Ok(())
    }
}

struct ToRoot<'a>(&'a Cluster);

impl Write for ToRoot<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !bytes.is_empty() {
            self.0.send_sized(0, bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
