//! Lists of plain data in a checkpoint, each after its length.

use std::io::{self, Read, Write};

use bytemuck::Pod;

pub fn write_list<T: Pod>(out: &mut dyn Write, items: &[T]) -> io::Result<()> {
    out.write_all(&(items.len() as u64).to_ne_bytes())?;
    out.write_all(bytemuck::cast_slice(items))
}

pub fn read_list<T: Pod>(from: &mut impl Read) -> io::Result<Vec<T>> {
    let mut length = [0; 8];
    from.read_exact(&mut length)?;
    let mut items = vec![T::zeroed(); u64::from_ne_bytes(length) as usize];
    from.read_exact(bytemuck::cast_slice_mut(&mut items))?;
    Ok(items)
}

pub fn write_lists<T: Pod>(out: &mut dyn Write, lists: &[Vec<T>]) -> io::Result<()> {
    lists.iter().try_for_each(|list| write_list(out, list))
}

pub fn read_lists<T: Pod>(from: &mut impl Read, count: usize) -> io::Result<Vec<Vec<T>>> {
    (0..count).map(|_| read_list(from)).collect()
}
