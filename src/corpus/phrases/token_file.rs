//! The token file while phrases are looked for. Each pass rewrites it in place.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use super::dictionary::Dictionary;
use super::joiner::Joiner;
use crate::corpus::first_pass::{TOKEN_BYTES, WorkSizes};
use crate::corpus::pipeline;
use crate::corpus::progress::ProgressMeter;
use crate::io::Observer;

/// The tokens of a corpus, numbered by one dictionary.
pub struct TokenFile<'a> {
    pub file: &'a File,
    pub length: u64,
    pub words: Dictionary,
    /// Scratch files go here.
    pub folder: &'a Path,
    pub sizes: WorkSizes,
    pub observer: &'a dyn Observer,
}

impl TokenFile<'_> {
    /// The places of the tokens, in pieces for one lane each.
    pub fn blocks(&self) -> impl Iterator<Item = Range<u64>> + use<> {
        let length = self.length;
        let size = self.sizes.chunk_bytes.div_ceil(2);
        (0..length).step_by(size).map(move |start| start..length.min(start + size as u64))
    }

    /// A block is written only once it has been read, and never beyond its own end.
    pub fn join(&mut self, joiner: &Joiner) -> Result<()> {
        let Self { file, length, .. } = *self;
        let mut meter = ProgressMeter::new(self.observer, "joining phrases", length);
        // Each lane has a block's tokens, and counts how often it has joined each phrase.
        let mut lanes = (0..self.sizes.lanes).map(|_| (Vec::new(), vec![0; joiner.phrases()])).collect_vec();
        let mut blocks = self.blocks();
        let mut held_back = None;
        let mut written = 0;
        pipeline::run(
            &mut lanes,
            |(tokens, _)| {
                let Some(block) = blocks.next() else { return Ok(false) };
                tokens.clear();
                tokens.extend(held_back);
                let held = tokens.len();
                tokens.resize(held + (block.end - block.start) as usize, 0);
                file.read_exact_at(bytemuck::cast_slice_mut(&mut tokens[held..]), block.start * TOKEN_BYTES)?;
                let may_join_next = block.end < length && joiner.leaves_last_single(tokens);
                held_back = tokens.pop_if(|_| may_join_next);
                Ok(true)
            },
            |(tokens, joins)| {
                joiner.join(tokens, |place| joins[place] += 1);
                Ok(())
            },
            |(tokens, _)| {
                file.write_all_at(bytemuck::cast_slice(tokens), written * TOKEN_BYTES)?;
                written += tokens.len() as u64;
                Ok(meter.advance(tokens.len() as u64)?)
            },
        )?;
        self.length = written;
        for place in 0..joiner.phrases() {
            let joins: u64 = lanes.iter().map(|(_, joins)| joins[place]).sum();
            let (words, phrase) = joiner.ids(place);
            words.into_iter().for_each(|word| *self.words.count_mut(word) -= joins);
            *self.words.count_mut(phrase) += joins;
        }
        Ok(())
    }
}
