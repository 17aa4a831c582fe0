//! One worker's documents, with their tokens in the order of the words.

use std::io::{self, Write};
use std::ops::Range;

use super::dense::{self, Grid};
use super::lists::{read_list, write_list};
use super::member::Bag;
use super::restaurant::Restaurant;
use super::seating::Dish;
use super::sparse;
use super::sums::Sums;
use super::visit::{Pass, Shared, Tokens, Visit};
use crate::math::random::{CounterRng, below};

pub const BYTES_PER_TOKEN: u64 = 6;

/// The documents' restaurants, as the sampler that suits them keeps them.
enum Restaurants {
    Dense(Grid),
    Sparse(Vec<Restaurant>),
}

impl Restaurants {
    fn dishes(&self, document: usize) -> Vec<Dish> {
        match self {
            Self::Dense(grid) => grid.dishes(document),
            Self::Sparse(restaurants) => restaurants[document].dishes.clone(),
        }
    }
}

pub struct Shard {
    restaurants: Restaurants,
    pub sums: Sums,
    /// Each token's document and topic, by block and then by word.
    owners: Vec<u32>,
    pub topics: Vec<u16>,
    /// Each block's words, with their tokens.
    blocks: Vec<Vec<(u32, Range<usize>)>>,
}

impl Shard {
    /// Tokens start at random topics, which depend on their document's number and not on who holds it.
    /// The dense sampler knows of one level only, so back-off rules it out.
    pub fn new<'a>(
        documents: impl Iterator<Item = (u64, Bag<'a>)> + Clone,
        blocks: &[Vec<u32>],
        topics: usize,
        may_be_dense: bool,
        stream: CounterRng,
    ) -> Self {
        let mut places = vec![0; blocks.iter().map(Vec::len).sum()];
        documents.clone().flat_map(|(_, bag)| bag.tokens()).for_each(|word| places[word as usize] += 1);
        let mut total = 0;
        let mut claim = |&word: &u32| {
            let start = total;
            total += std::mem::replace(&mut places[word as usize], start);
            (total > start).then_some((word, start..total))
        };
        let blocks = blocks.iter().map(|words| words.iter().filter_map(&mut claim).collect()).collect();
        let (mut owners, mut starts, mut count, mut longest) = (vec![0; total], vec![0; total], 0, 0);
        for (number, bag) in documents {
            let mut stream = stream.split(number);
            for word in bag.tokens() {
                let place = &mut places[word as usize];
                (owners[*place], starts[*place]) = (count as u32, below(stream.draw(), topics as u64) as u16);
                *place += 1;
            }
            (count, longest) = (count + 1, bag.size().max(longest));
        }
        let restaurants = match may_be_dense && dense::suits(topics, total / count.max(1), longest) {
            true => Restaurants::Dense(Grid::new(count, topics)),
            false => Restaurants::Sparse(vec![Restaurant::default(); count]),
        };
        Self { restaurants, sums: Sums::new(count), owners, topics: starts, blocks }
    }

    /// No other worker may be in the same block.
    pub fn visit(
        &mut self,
        block: usize,
        pass: Pass,
        shared: &Shared,
        stream: CounterRng,
        visit: &mut Visit,
    ) {
        let tokens = Tokens { words: &self.blocks[block], owners: &self.owners, topics: &mut self.topics };
        match &mut self.restaurants {
            Restaurants::Dense(grid) => dense::visit(shared, grid, tokens, pass, stream, visit),
            Restaurants::Sparse(restaurants) => {
                sparse::visit(shared, restaurants, tokens, pass, stream, visit)
            }
        }
    }

    /// Each document's dishes.
    pub fn documents(&self) -> impl Iterator<Item = Vec<Dish>> {
        (0..self.sums.0.len()).map(|document| self.restaurants.dishes(document))
    }

    pub fn add_sample(&mut self) {
        self.sums.add(|document| self.restaurants.dishes(document));
    }

    pub fn save(&self, out: &mut dyn Write) -> io::Result<()> {
        self.sums.save(out)?;
        write_list(out, &self.topics)?;
        self.documents().try_for_each(|dishes| write_list(out, &dishes))
    }

    /// Nobody may be seated yet.
    pub fn restore(&mut self, saved: &mut &[u8]) -> io::Result<()> {
        self.sums.restore(saved)?;
        self.topics = read_list(saved)?;
        for document in 0..self.sums.0.len() {
            let dishes = read_list(saved)?;
            match &mut self.restaurants {
                Restaurants::Dense(grid) => dishes.into_iter().for_each(|dish| grid.serve(document, dish)),
                Restaurants::Sparse(restaurants) => restaurants[document] = Restaurant::serving(dishes),
            }
        }
        Ok(())
    }
}
