//! Streams of bytes between rank 0 and the others, so that one rank does all reading and writing of files.

use std::io::{self, BufWriter, Write};

use crate::cluster::Cluster;
use crate::record;

pub fn send(cluster: &Cluster, to: usize, bytes: &[u8]) {
    cluster.send(to, &(bytes.len() as u64).to_ne_bytes());
    cluster.send(to, bytes);
    record::pulse();
}

pub fn receive(cluster: &Cluster, from: usize) -> Vec<u8> {
    let mut length = [0; 8];
    cluster.receive(from, &mut length);
    let mut bytes = vec![0; u64::from_ne_bytes(length) as usize];
    cluster.receive(from, &mut bytes);
    record::pulse();
    bytes
}

struct ToRoot<'a>(&'a Cluster);

impl Write for ToRoot<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !bytes.is_empty() {
            send(self.0, 0, bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Any other rank's side of `collect`. An empty piece ends its part.
pub fn contribute(cluster: &Cluster, part: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 20, ToRoot(cluster));
    part(&mut out)?;
    out.flush()?;
    send(cluster, 0, &[]);
    Ok(())
}

/// Appends the other ranks' parts in rank order, holding one piece at a time.
pub fn collect(cluster: &Cluster, out: &mut dyn Write) -> io::Result<()> {
    (1..cluster.size()).try_for_each(|rank| {
        let mut pieces =
            std::iter::repeat_with(|| receive(cluster, rank)).take_while(|piece| !piece.is_empty());
        pieces.try_for_each(|piece| out.write_all(&piece))
    })
}
