//! A rank's part of the Markov chain: its workers' shards, and its copy of the topics.
//!
//! The vocabulary has as many blocks as there are workers, and in each step of a sweep every worker is in another
//! block. So a word's counts are never stale and never merged; only the totals lag, by one step. Ranks exchange
//! their changes whenever their workers move on to the blocks that another rank had.

use std::io::{self, Write};
use std::time::Instant;

use bytemuck::Pod;
use rayon::ThreadPool;
use rayon::prelude::*;

use super::counts::{Change, ROOT, Rows, Totals};
use super::lists::{read_list, write_list};
use super::model::{Model, Saved};
use super::priors::{Evidence, Priors};
use super::restaurant::Restaurant;
use super::seating::{Dish, Seating};
use super::shard::Shard;
use super::sums::Sums;
use super::tree::Tree;
use super::visit::{Likelihood, Pass, Shared, Visit};
use crate::cluster::{Cluster, MAX_MESSAGE_BYTES};
use crate::math::random::CounterRng;
use crate::record::FORMAT_VERSION;
use crate::worker::StepStats;

pub struct Chain<'a> {
    pool: &'a ThreadPool,
    pub shared: Shared,
    pub totals: Totals,
    pub shards: Vec<Shard>,
    row_sums: Sums,
    root_sums: Vec<i64>,
}

/// One rank's account of a sweep.
#[derive(Clone, Copy, Default, Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Swept {
    pub log_likelihood: f64,
    pub changes: u64,
    pub stats: StepStats,
}

fn seatings(priors: &Priors) -> (Seating, Vec<Seating>) {
    rayon::join(
        || Seating::new(priors.documents.discount),
        || priors.levels.iter().map(|level| Seating::new(level.discount)).collect(),
    )
}

impl<'a> Chain<'a> {
    /// Nobody is seated until a `Pass::Seat` or `restore`.
    pub fn new(pool: &'a ThreadPool, tree: Tree, priors: Priors, shards: Vec<Shard>) -> Self {
        let rows = vec![Vec::new(); tree.nodes.len()];
        let totals = Totals::of(&tree, &rows, vec![0; priors.topics()]);
        let (row_sums, root_sums) = (Sums::new(rows.len()), totals.root.clone());
        let (document_seating, level_seatings) = pool.install(|| seatings(&priors));
        let shared = Shared { tree, rows: Rows::new(rows), priors, document_seating, level_seatings };
        Self { pool, shared, totals, shards, row_sums, root_sums }
    }

    pub fn sweep(&mut self, cluster: &Cluster, pass: Pass, stream: CounterRng) -> Swept {
        let (rank, ranks, pool) = (cluster.rank(), cluster.size(), self.pool);
        let (mut swept, mut incoming) = (Swept::default(), vec![Vec::new(); ranks]);
        for stage in 0..ranks {
            let (group, stream) = ((rank + stage) % ranks, stream.split(rank as u64));
            let changes = pool.install(|| self.visit_group(group, ranks > 1, pass, stream, &mut swept));
            if ranks > 1 {
                self.exchange(cluster, &changes, &mut incoming, &mut swept);
            }
        }
        swept
    }

    /// Takes every thread through the blocks that are this rank's for now, and gives the changes if asked.
    fn visit_group(
        &mut self,
        group: usize,
        lists_changes: bool,
        pass: Pass,
        stream: CounterRng,
        swept: &mut Swept,
    ) -> Vec<Change> {
        let (threads, root_before, mut changes) = (self.shards.len(), self.totals.root.clone(), Vec::new());
        for step in 0..threads {
            let before = self.totals.clone();
            let visit = |(thread, shard): (usize, &mut Shard)| {
                let block = group * threads + (thread + step) % threads;
                let stream = stream.split(thread as u64).split(block as u64);
                let mut visit = Visit {
                    totals: before.clone(),
                    changes: lists_changes.then(Vec::new),
                    likelihood: Likelihood::ONE,
                };
                shard.visit(block, pass, &self.shared, stream, &mut visit);
                visit
            };
            let visits: Vec<_> = self.shards.par_iter_mut().with_max_len(1).enumerate().map(visit).collect();
            for visit in visits {
                self.totals.add_difference(&visit.totals, &before);
                swept.log_likelihood += visit.likelihood.ln();
                changes.extend(visit.changes.unwrap_or_default());
            }
        }
        for (topic, (after, before)) in (0..).zip(self.totals.root.iter().zip(root_before)) {
            if lists_changes && *after != before {
                let tables =
                    (after - before).try_into().expect("a rank has fewer than 2^31 tokens in a group");
                changes.push(Change { node: ROOT, topic, customers: 0, tables });
            }
        }
        changes
    }

    fn exchange(
        &mut self,
        cluster: &Cluster,
        changes: &[Change],
        incoming: &mut [Vec<u8>],
        swept: &mut Swept,
    ) {
        let (start, outgoing) = (Instant::now(), vec![bytemuck::cast_slice(changes); incoming.len()]);
        let (traffic, all_arrived) = cluster.all_to_all_v(&outgoing, incoming, MAX_MESSAGE_BYTES);
        for bytes in incoming.iter() {
            let theirs: Vec<Change> =
                bytes.chunks(size_of::<Change>()).map(bytemuck::pod_read_unaligned).collect();
            for changes in theirs.chunk_by(|a, b| a.node == b.node) {
                self.shared.rows.apply(changes, &self.shared.tree, &mut self.totals);
            }
        }
        swept.changes += changes.len() as u64;
        swept.stats.traffic += traffic;
        swept.stats.add_stall(start, all_arrived);
    }

    /// Draws the hyperparameters, alike on every rank.
    pub fn resample(&mut self, cluster: &Cluster, stream: CounterRng) {
        let (threads, shared) = (self.shards.len(), &self.shared);
        let (first, workers) = (cluster.rank() * threads, cluster.size() * threads);
        let gather = |(thread, shard): (usize, &Shard)| {
            let nodes = (first + thread..shared.tree.nodes.len()).step_by(workers);
            evidence(shared, shard, nodes, stream.split((first + thread) as u64))
        };
        let own =
            self.pool.install(|| self.shards.par_iter().enumerate().map(gather).reduce_with(Evidence::merge));
        let all = cluster.all_gather_json(&own).into_iter().flatten().reduce(Evidence::merge);
        let (mut priors, mut stream) = (shared.priors.clone(), stream.split(u64::MAX));
        priors.resample(&all.expect("there is a worker"), &self.totals, shared.tree.words, &mut stream);
        self.set_priors(priors);
    }

    pub fn set_priors(&mut self, priors: Priors) {
        (self.shared.document_seating, self.shared.level_seatings) = self.pool.install(|| seatings(&priors));
        self.shared.priors = priors;
    }

    pub fn add_sample(&mut self) {
        self.root_sums.iter_mut().zip(&self.totals.root).for_each(|(sum, tables)| *sum += tables);
        self.pool.install(|| {
            self.row_sums.add(|node| self.shared.rows.get(node as u32).clone());
            self.shards.iter_mut().for_each(Shard::add_sample);
        });
    }

    /// The model, and this rank's documents, as the sums of their `samples`.
    pub fn finish(self, samples: u64, words: Vec<String>) -> (Model, Vec<Restaurant>) {
        let priors = self.shared.priors.for_sums(samples as f32);
        let (root, rows) = (self.root_sums, self.row_sums.0);
        let model = Model::new(
            Saved { format_version: FORMAT_VERSION, samples, priors, root, words, rows },
            self.shared.tree,
        );
        (model, self.shards.into_iter().flat_map(|shard| shard.sums.0).map(Restaurant::serving).collect())
    }

    /// What all ranks have in common, but for the priors.
    pub fn save_topics(&self, out: &mut dyn Write) -> io::Result<()> {
        write_list(out, &self.root_sums)?;
        self.row_sums.save(out)?;
        write_list(out, &self.totals.root)?;
        (0..self.shared.tree.nodes.len() as u32)
            .try_for_each(|node| write_list(out, &self.shared.rows.get(node)))
    }

    pub fn restore_topics(&mut self, mut saved: &[u8]) -> io::Result<()> {
        self.root_sums = read_list(&mut saved)?;
        self.row_sums.restore(&mut saved)?;
        let root = read_list(&mut saved)?;
        let rows =
            self.shared.tree.nodes.iter().map(|_| read_list(&mut saved)).collect::<io::Result<Vec<_>>>()?;
        self.totals = Totals::of(&self.shared.tree, &rows, root);
        self.shared.rows = Rows::new(rows);
        Ok(())
    }

    /// What only this rank has.
    pub fn save_shards(&self, out: &mut dyn Write) -> io::Result<()> {
        self.shards.iter().try_for_each(|shard| shard.save(out))
    }

    pub fn restore_shards(&mut self, mut saved: &[u8]) -> io::Result<()> {
        self.shards.iter_mut().try_for_each(|shard| shard.restore(&mut saved))
    }
}

fn evidence(
    shared: &Shared,
    shard: &Shard,
    nodes: impl Iterator<Item = usize>,
    mut stream: CounterRng,
) -> Evidence {
    let mut evidence = Evidence { level_powers: vec![0; shared.tree.levels], ..Evidence::default() };
    let mut power = |seating: &Seating, dishes: &[Dish]| {
        dishes.iter().map(|&dish| seating.draw_power(dish, &mut stream)).sum::<u64>()
    };
    for restaurant in shard.documents().map(Restaurant::serving) {
        evidence.document_customers.add(restaurant.customers.into(), 1);
        evidence.document_tables.add(restaurant.tables.into(), 1);
        evidence.document_power += power(&shared.document_seating, &restaurant.dishes);
    }
    crate::io::heartbeat();
    for node in nodes {
        let (level, row) = (shared.tree.nodes[node].level as usize, shared.rows.get(node as u32));
        evidence.level_powers[level] += power(&shared.level_seatings[level], &row);
        evidence.word_tables.add(row.iter().map(|dish| u64::from(dish.tables)).sum(), 1);
    }
    evidence
}
