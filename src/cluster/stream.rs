//! Streams of bytes between rank 0 and the others, so that one rank can do all reading and writing of files.

use std::io::{self, BufRead, BufWriter, Cursor, Read, Write};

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

    /// Sends all that `content` writes, in pieces. Only the two ranks take part.
    pub fn send_stream(
        &self,
        to: usize,
        content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(1 << 20, Outgoing { cluster: self, to });
        content(&mut out)?;
        out.flush()?;
        // An empty piece ends the stream.
        self.send_sized(to, &[]);
        Ok(())
    }

    /// The stream must be read to its end.
    pub fn receive_stream(&self, from: usize) -> Incoming<'_> {
        Incoming { cluster: self, from, piece: Cursor::default(), has_ended: false }
    }

    /// Writes every rank's `part` to rank 0's `out`, in rank order. Rank 0 holds one piece at a time, and the
    /// other ranks' `out` is not used.
    pub fn gather_stream(
        &self,
        out: &mut dyn Write,
        part: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        if !self.is_root() {
            return self.send_stream(0, part);
        }
        part(out)?;
        (1..self.size()).try_for_each(|rank| self.receive_stream(rank).write_all_to(out))
    }
}

struct Outgoing<'a> {
    cluster: &'a Cluster,
    to: usize,
}

impl Write for Outgoing<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !bytes.is_empty() {
            self.cluster.send_sized(self.to, bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Incoming<'a> {
    cluster: &'a Cluster,
    from: usize,
    piece: Cursor<Vec<u8>>,
    has_ended: bool,
}

impl Incoming<'_> {
    pub fn write_all_to(mut self, out: &mut dyn Write) -> io::Result<()> {
        io::copy(&mut self, out).map(drop)
    }
}

impl Read for Incoming<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        if self.piece.fill_buf()?.is_empty() && !self.has_ended {
            self.piece = Cursor::new(self.cluster.receive_sized(self.from));
            self.has_ended = self.piece.get_ref().is_empty();
        }
        self.piece.read(bytes)
    }
}
