//! One worker's documents, with their tokens in the order of the words.

use std::io::{self, Write};

use super::block_sweep::{BlockSweep, BlockTokens, SharedState, WordTokens};
use super::dense::{self, CountMatrix};
use super::document::Bag;
use super::restaurant::Restaurant;
use super::samples::add_sample;
use super::seating::Dish;
use super::serialize::{read_list, read_lists, write_list, write_lists};
use super::sparse;
use crate::math::random::{CounterRng, below};

/// The documents' restaurants, as the sampler that suits them keeps them.
enum Restaurants {
    Dense(CountMatrix),
    Sparse(Vec<Restaurant>),
}

impl Restaurants {
    fn dishes(&self, document: usize) -> Vec<Dish> {
        match self {
            Self::Dense(matrix) => matrix.dishes(document),
            Self::Sparse(restaurants) => restaurants[document].dishes.clone(),
        }
    }
}

pub struct WorkerState {
    restaurants: Restaurants,
    /// Each document's dishes, summed over the samples so far.
    pub sums: Vec<Vec<Dish>>,
    /// Each token's document and topic, by block and then by word.
    owners: Vec<u32>,
    pub topics: Vec<u16>,
    /// Each block's words, with their tokens.
    blocks: Vec<Vec<WordTokens>>,
}

impl WorkerState {
    /// Tokens start at random topics, which depend on their document's number and not on who holds it.
    /// The dense sampler knows of one level only, so back-off rules it out.
    pub fn new<'a>(
        documents: impl Iterator<Item = (u64, Bag<'a>)> + Clone,
        blocks: &[Vec<u32>],
        topics: usize,
        may_be_dense: bool,
        rng: CounterRng,
    ) -> Self {
        let mut places = vec![0; blocks.iter().map(Vec::len).sum()];
        documents.clone().flat_map(|(_, bag)| bag.tokens()).for_each(|word| places[word as usize] += 1);
        // Each word's count becomes the place of its next token.
        let mut total = 0;
        let mut lay_out = |&word: &u32| {
            let start = total;
            total += places[word as usize];
            places[word as usize] = start;
            (total > start).then_some((word, start..total))
        };
        let blocks = blocks.iter().map(|words| words.iter().filter_map(&mut lay_out).collect()).collect();
        let mut owners = vec![0; total];
        let mut assigned = vec![0; total];
        let mut count = 0;
        let mut longest = 0;
        for (number, bag) in documents {
            let mut rng = rng.split(number);
            for word in bag.tokens() {
                let place = &mut places[word as usize];
                owners[*place] = count as u32;
                assigned[*place] = below(rng.draw(), topics as u64) as u16;
                *place += 1;
            }
            count += 1;
            longest = bag.size().max(longest);
        }
        let restaurants = match may_be_dense && dense::suits(topics, total / count.max(1), longest) {
            true => Restaurants::Dense(CountMatrix::new(count, topics)),
            false => Restaurants::Sparse(vec![Restaurant::default(); count]),
        };
        Self { restaurants, sums: vec![Vec::new(); count], owners, topics: assigned, blocks }
    }

    /// No other worker may be in the same block.
    pub fn sweep(&mut self, block: usize, shared: &SharedState, rng: CounterRng, sweep: &mut BlockSweep) {
        let tokens =
            BlockTokens { words: &self.blocks[block], owners: &self.owners, topics: &mut self.topics };
        match &mut self.restaurants {
            Restaurants::Dense(matrix) => dense::sweep(shared, matrix, tokens, rng, sweep),
            Restaurants::Sparse(restaurants) => sparse::sweep(shared, restaurants, tokens, rng, sweep),
        }
    }

    /// Each document's dishes.
    pub fn documents(&self) -> impl Iterator<Item = Vec<Dish>> {
        (0..self.sums.len()).map(|document| self.restaurants.dishes(document))
    }

    pub fn add_sample(&mut self) {
        add_sample(&mut self.sums, |document| self.restaurants.dishes(document));
    }

    pub fn save(&self, out: &mut dyn Write) -> io::Result<()> {
        write_lists(out, &self.sums)?;
        write_list(out, &self.topics)?;
        self.documents().try_for_each(|dishes| write_list(out, &dishes))
    }

    /// Nobody may be seated yet.
    pub fn restore(&mut self, saved: &mut &[u8]) -> io::Result<()> {
        self.sums = read_lists(saved, self.sums.len())?;
        self.topics = read_list(saved)?;
        for document in 0..self.sums.len() {
            let dishes = read_list(saved)?;
            match &mut self.restaurants {
                Restaurants::Dense(matrix) => {
                    dishes.into_iter().for_each(|dish| matrix.serve(document, dish))
                }
                Restaurants::Sparse(restaurants) => restaurants[document] = Restaurant::serving(dishes),
            }
        }
        Ok(())
    }
}
