//! A rank's part of the Markov chain: its workers' states, and its copy of the topics.
//!
//! The vocabulary has as many blocks as there are workers, and in each step of a sweep every worker is in another
//! block. So a word's counts are never stale and never merged; only the totals lag, by one step. A sweep has a
//! stage for each rank, in which a rank's threads take turns at one group of blocks. Ranks exchange their changes
//! after each stage.

use std::time::Instant;

use bytemuck::Pod;
use rayon::prelude::*;

use super::backoff::BackoffTree;
use super::block_sweep::{BlockSweep, Likelihood, SharedState, SweepKind};
use super::counts::{Change, ROOT, TopicTotals, WordRows};
use super::model::{FORMAT_VERSION, ModelFile, TopicModel};
use super::priors::{Priors, SufficientStats};
use super::restaurant::Restaurant;
use super::samples::add_sample;
use super::seating::{Dish, Seating};
use super::worker_state::WorkerState;
use crate::cluster::{Cluster, MAX_MESSAGE_BYTES};
use crate::math::random::CounterRng;
use crate::worker::StepStats;

pub struct Chain {
    rank: usize,
    ranks: usize,
    pub shared: SharedState,
    pub totals: TopicTotals,
    pub workers: Vec<WorkerState>,
    /// Each node's dishes and the root's counts, summed over the samples so far.
    pub row_sums: Vec<Vec<Dish>>,
    pub root_sums: Vec<i64>,
}

/// What one rank did in a sweep.
#[derive(Clone, Copy, Default, Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct SweepStats {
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

impl Chain {
    /// Nobody is seated until a `SweepKind::Seat`, or until a checkpoint is restored.
    pub fn new(cluster: &Cluster, tree: BackoffTree, priors: Priors, workers: Vec<WorkerState>) -> Self {
        let row_sums = vec![Vec::new(); tree.nodes.len()];
        let root_sums = vec![0; priors.topics()];
        let totals = TopicTotals::of(&tree, &row_sums, root_sums.clone());
        let (document_seating, level_seatings) = seatings(&priors);
        let rows = WordRows::new(row_sums.clone());
        let shared = SharedState { tree, rows, priors, document_seating, level_seatings };
        Self { rank: cluster.rank(), ranks: cluster.size(), shared, totals, workers, row_sums, root_sums }
    }

    pub fn sweep(&mut self, cluster: &Cluster, kind: SweepKind, rng: CounterRng) -> SweepStats {
        let mut outcome = SweepStats::default();
        let mut incoming = vec![Vec::new(); self.ranks];
        for stage in 0..self.ranks {
            let changes = self.sweep_stage(stage, kind, rng, &mut outcome);
            if self.ranks > 1 {
                let start = Instant::now();
                let outgoing = vec![bytemuck::cast_slice(&changes); self.ranks];
                let (traffic, all_arrived) =
                    cluster.all_to_all_v(&outgoing, &mut incoming, MAX_MESSAGE_BYTES);
                incoming.iter().for_each(|bytes| self.apply_changes(bytes));
                outcome.changes += changes.len() as u64;
                outcome.stats.traffic += traffic;
                outcome.stats.add_stall(start, all_arrived);
            }
        }
        outcome
    }

    /// Takes every thread through this rank's blocks of a stage. Gives the changes, if there are other ranks to tell.
    fn sweep_stage(
        &mut self,
        stage: usize,
        kind: SweepKind,
        rng: CounterRng,
        out: &mut SweepStats,
    ) -> Vec<Change> {
        let Self { rank, ranks, .. } = *self;
        let threads = self.workers.len();
        let first_block = (rank + stage) % ranks * threads;
        let root_before = self.totals.root.clone();
        let mut changes = Vec::new();
        for step in 0..threads {
            let before = self.totals.clone();
            let sweep_block = |(thread, worker): (usize, &mut WorkerState)| {
                let block = first_block + (thread + step) % threads;
                let rng = rng.split(rank as u64).split(thread as u64).split(block as u64);
                let changes = (ranks > 1).then(Vec::new);
                let mut sweep =
                    BlockSweep { kind, totals: before.clone(), changes, likelihood: Likelihood::ONE };
                worker.sweep(block, &self.shared, rng, &mut sweep);
                sweep
            };
            let workers = self.workers.par_iter_mut().with_max_len(1).enumerate();
            for sweep in workers.map(sweep_block).collect::<Vec<_>>() {
                self.totals.add_difference(&sweep.totals, &before);
                out.log_likelihood += sweep.likelihood.ln();
                changes.extend(sweep.changes.unwrap_or_default());
            }
        }
        for (topic, after, before) in itertools::izip!(0.., &self.totals.root, root_before) {
            if ranks > 1 && *after != before {
                let tables = (after - before).try_into().expect("a rank has fewer than 2^31 tokens");
                changes.push(Change { node: ROOT, topic, customers: 0, tables });
            }
        }
        changes
    }

    fn apply_changes(&mut self, bytes: &[u8]) {
        let all: Vec<Change> = bytes.chunks(size_of::<Change>()).map(bytemuck::pod_read_unaligned).collect();
        for changes in all.chunk_by(|a, b| a.node == b.node) {
            self.shared.rows.apply(changes, &self.shared.tree, &mut self.totals);
        }
    }

    /// Draws the hyperparameters, alike on every rank.
    pub fn resample(&mut self, cluster: &Cluster, rng: CounterRng) {
        let threads = (0..self.workers.len()).into_par_iter();
        let own = threads.map(|thread| self.statistics(thread, rng)).reduce_with(SufficientStats::merge);
        let all = cluster.all_gather_json(&own).into_iter().flatten().reduce(SufficientStats::merge);
        let all = all.expect("there is a worker");
        let mut priors = self.shared.priors.clone();
        priors.resample(&all, &self.totals, self.shared.tree.words, &mut rng.split(u64::MAX));
        self.set_priors(priors);
    }

    /// The statistics of a thread's documents, and of its share of the nodes.
    fn statistics(&self, thread: usize, rng: CounterRng) -> SufficientStats {
        let SharedState { tree, rows, document_seating, level_seatings, .. } = &self.shared;
        let worker = self.rank * self.workers.len() + thread;
        let mut rng = rng.split(worker as u64);
        let mut stats = SufficientStats { level_powers: vec![0; tree.levels], ..Default::default() };
        let mut power = |seating: &Seating, dishes: &[Dish]| {
            dishes.iter().map(|&dish| seating.draw_power(dish, &mut rng)).sum::<u64>()
        };
        for restaurant in self.workers[thread].documents().map(Restaurant::serving) {
            stats.document_customers.add(restaurant.customers.into(), 1);
            stats.document_tables.add(restaurant.tables.into(), 1);
            stats.document_power += power(document_seating, &restaurant.dishes);
        }
        crate::io::heartbeat();
        for node in (worker..tree.nodes.len()).step_by(self.ranks * self.workers.len()) {
            let level = tree.nodes[node].level as usize;
            let row = rows.get(node as u32);
            stats.level_powers[level] += power(&level_seatings[level], &row);
            stats.word_tables.add(row.iter().map(|dish| u64::from(dish.tables)).sum(), 1);
        }
        stats
    }

    pub fn set_priors(&mut self, priors: Priors) {
        (self.shared.document_seating, self.shared.level_seatings) = seatings(&priors);
        self.shared.priors = priors;
    }

    pub fn add_sample(&mut self) {
        self.root_sums.iter_mut().zip(&self.totals.root).for_each(|(sum, tables)| *sum += tables);
        add_sample(&mut self.row_sums, |node| self.shared.rows.get(node as u32).clone());
        self.workers.iter_mut().for_each(WorkerState::add_sample);
    }

    /// The model, and this rank's documents, as the sums of their `samples`.
    pub fn finish(self, samples: u64, words: Vec<String>) -> (TopicModel, Vec<Restaurant>) {
        let priors = self.shared.priors.for_sums(samples as f32);
        let Self { root_sums: root, row_sums: rows, workers, .. } = self;
        let saved = ModelFile { format_version: FORMAT_VERSION, samples, priors, root, words, rows };
        let documents = workers.into_iter().flat_map(|worker| worker.sums).map(Restaurant::serving);
        (TopicModel::new(saved, self.shared.tree), documents.collect())
    }
}

/// The sampler is compared with the model's definition: every seating of a tiny corpus, at tables of explicit sizes.
#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::mem::discriminant;

    use itertools::Itertools;

    use super::*;
    use crate::corpus::Term;
    use crate::math::padded::floats;
    use crate::models::topics::document::Bag;
    use crate::models::topics::priors::{Level, PitmanYor};
    use crate::models::topics::settings::{Backoff, TopicsSettings};

    /// Two contexts with one parent, and one with none.
    const WORDS: [&str; 3] = ["a b _ c d", "x b _ c y", "b _ c"];

    #[derive(Clone, Copy, Debug, PartialEq)]
    enum Place {
        Document(usize),
        Topic { level: usize, topic: usize },
    }

    /// A naive Chinese restaurant franchise, which seats one customer at a time in every possible way.
    #[derive(Clone, Default)]
    struct Franchise {
        /// Each table's restaurant, dish and size.
        tables: Vec<(Place, usize, f64)>,
        topics: Vec<usize>,
        probability: f64,
    }

    impl Franchise {
        /// Each way to seat a customer of `dish`, and whether it opens a table. The base is left to the caller.
        fn seat(&self, place: Place, dish: usize, discount: f32, strength: f32) -> Vec<(Self, bool)> {
            let (a, b) = (f64::from(discount), f64::from(strength));
            let here = self.tables.iter().positions(|table| table.0 == place).collect_vec();
            let customers: f64 = here.iter().map(|&table| self.tables[table].2).sum();
            let times = |weight: f64| Self {
                probability: self.probability * weight / (customers + b),
                ..self.clone()
            };
            let mut ways = vec![(times(b + a * here.len() as f64), true)];
            ways[0].0.tables.push((place, dish, 1.0));
            for table in here.into_iter().filter(|&table| self.tables[table].1 == dish) {
                let mut joined = times(self.tables[table].2 - a);
                joined.tables[table].2 += 1.0;
                ways.push((joined, false));
            }
            ways
        }

        /// Gives the newest table its dish from a Dirichlet over `outcomes` that the tables of its side share.
        fn draw_dish(mut self, smoothing: Option<f32>, outcomes: usize) -> Self {
            let (&(place, dish, _), earlier) = self.tables.split_last().unwrap();
            let side = earlier.iter().filter(|table| discriminant(&table.0) == discriminant(&place));
            let all = side.clone().count() as f64;
            let same = side.filter(|table| table.1 == dish).count() as f64;
            let share = |each: f32| (same + f64::from(each)) / (all + f64::from(each) * outcomes as f64);
            self.probability *= smoothing.map_or(1.0 / outcomes as f64, share);
            self
        }

        fn emit(&self, priors: &Priors, level: usize, topic: usize, dish: usize) -> Vec<Self> {
            let Level { discount, strengths } = &priors.levels[level];
            let ways = self.seat(Place::Topic { level, topic }, dish, *discount, strengths[topic]);
            let go_on = |(mut state, opened): (Self, bool)| match (opened, level) {
                (true, 0) if priors.levels.len() > 1 && dish < 2 => {
                    // Two of the three words have a parent, and they halve its probability.
                    state.probability *= 2.0 / 3.0 / 2.0;
                    state.emit(priors, 1, topic, 0)
                }
                (true, 0) => vec![state.draw_dish(priors.background, WORDS.len())],
                _ => vec![state],
            };
            ways.into_iter().flat_map(go_on).collect()
        }

        fn add_token(&self, priors: &Priors, document: usize, word: usize) -> Vec<Self> {
            let PitmanYor { discount, strength } = priors.documents;
            let mut states = Vec::new();
            for topic in 0..priors.topics() {
                for (mut state, opened) in self.seat(Place::Document(document), topic, discount, strength) {
                    state.topics.push(topic);
                    let state = if opened { state.draw_dish(priors.root, priors.topics()) } else { state };
                    states.extend(state.emit(priors, 0, topic, word));
                }
            }
            states
        }
    }

    fn settings(topics: usize, hierarchical: bool, backoff: Backoff) -> TopicsSettings {
        let defaults =
            "sweeps = 1\nholdout = 0\nwarm_up = 0\nsamples = 1\nresample_every = 0\nbinary = false";
        let all = format!("topics = {topics}\nhierarchical = {hierarchical}\nbackoff = 'none'\n{defaults}");
        TopicsSettings { backoff, ..toml::from_str(&all).unwrap() }
    }

    fn uneven_priors(settings: &TopicsSettings) -> Priors {
        let strengths = || (0..settings.topics).map(|topic| 0.3 + (topic % 7) as f32).collect();
        let levels = [0.6, 0.3].map(|discount| Level { discount, strengths: strengths() });
        Priors {
            documents: PitmanYor { discount: 0.4, strength: 0.7 },
            levels: levels[..1 + usize::from(settings.backoff == Backoff::Simple)].to_vec(),
            root: settings.hierarchical.then_some(0.8 / settings.topics as f32),
            background: (settings.backoff == Backoff::Background).then_some(0.4),
        }
    }

    #[derive(Clone, Copy, Debug, PartialEq)]
    enum Sampler {
        Dense,
        Sparse,
    }

    /// A chain with one worker.
    fn seated_chain(settings: &TopicsSettings, sampler: Sampler, documents: &[&[u32]]) -> Chain {
        let words = documents.concat().into_iter().max().unwrap() as usize + 1;
        let tree = BackoffTree::new(WORDS.into_iter().cycle().take(words.max(WORDS.len())), settings.backoff);
        let terms = |words: &&[u32]| words.iter().map(|&word| Term { word, count: 1 }).collect_vec();
        let documents = documents.iter().map(terms).collect_vec();
        let bags = (0..).zip(documents.iter().map(|terms| Bag::new(terms, settings)));
        let blocks = tree.blocks(&vec![1; tree.words], 1);
        let worker =
            WorkerState::new(bags, &blocks, settings.topics, sampler == Sampler::Dense, CounterRng::new(1));
        let mut chain = Chain::new(&Cluster::single_process(), tree, uneven_priors(settings), vec![worker]);
        chain.sweep(&Cluster::single_process(), SweepKind::Seat, CounterRng::new(2));
        chain
    }

    fn sweep(chain: &mut Chain, number: u64) -> SweepStats {
        chain.sweep(&Cluster::single_process(), SweepKind::Sample, CounterRng::new(3).split(number))
    }

    type Outcome = fn(&[usize], [usize; 2]) -> Vec<usize>;

    /// `outcome` sees the tokens' topics, by word and then by document, and the tables on each side.
    fn assert_exact(settings: &TopicsSettings, sampler: Sampler, documents: &[&[u32]], outcome: Outcome) {
        const SWEEPS: u64 = 200_000;
        let priors = uneven_priors(settings);
        let (mut exact, mut seen) = (HashMap::new(), HashMap::new());
        let tokens =
            (0..).zip(documents).flat_map(|(at, words)| words.iter().map(move |&w| (w as usize, at)));
        let mut states = vec![Franchise { probability: 1.0, ..Franchise::default() }];
        // The order of the sampler's tokens: with back-off, the word without a parent is first.
        for (word, document) in tokens.sorted_by_key(|&token| (priors.levels.len() > 1 && token.0 < 2, token))
        {
            states = states.iter().flat_map(|state| state.add_token(&priors, document, word)).collect();
        }
        let total: f64 = states.iter().map(|state| state.probability).sum();
        for state in states {
            let in_documents =
                state.tables.iter().filter(|table| matches!(table.0, Place::Document(_))).count();
            let key = outcome(&state.topics, [in_documents, state.tables.len() - in_documents]);
            *exact.entry(key).or_insert(0.0) += state.probability / total;
        }

        let mut chain = seated_chain(settings, sampler, documents);
        for number in 0..SWEEPS {
            sweep(&mut chain, number);
            let topics = chain.workers[0].topics.iter().copied().map_into().collect_vec();
            let in_topics: i64 = chain.totals.seats.iter().map(|seats| seats.tables).sum();
            let tables = [chain.totals.root.iter().sum::<i64>() as usize, in_topics as usize];
            *seen.entry(outcome(&topics, tables)).or_insert(0.0) += 1.0 / SWEEPS as f64;
        }
        for key in exact.keys().chain(seen.keys()) {
            let [exact, seen] = [&exact, &seen].map(|shares| shares.get(key).copied().unwrap_or(0.0));
            // Successive sweeps are correlated, hence so many standard errors.
            let allowed = 8.0 * (exact * (1.0 - exact) / SWEEPS as f64).sqrt();
            let close = (seen - exact).abs() <= allowed;
            assert!(close, "{key:?}: {seen} for {exact} by {sampler:?} with {settings:?}");
        }
    }

    #[test]
    fn topics_and_tables_are_as_frequent_as_enumeration_says() {
        for (sampler, hierarchical, backoff) in [
            (Sampler::Dense, false, Backoff::None),
            (Sampler::Dense, true, Backoff::Background),
            (Sampler::Sparse, false, Backoff::None),
            (Sampler::Sparse, true, Backoff::Background),
            (Sampler::Sparse, true, Backoff::Simple),
        ] {
            let outcome = |topics: &[usize], tables: [usize; 2]| [topics, &tables].concat();
            assert_exact(&settings(2, hierarchical, backoff), sampler, &[&[0, 0, 0, 2], &[0, 1]], outcome);
        }
    }

    #[test]
    fn enumeration_also_holds_when_topics_fill_several_vectors() {
        let outcome = |topics: &[usize], _| vec![topics[0], topics.iter().unique().count()];
        for sampler in [Sampler::Dense, Sampler::Sparse] {
            assert_exact(&settings(35, true, Backoff::Background), sampler, &[&[0, 1], &[0]], outcome);
        }
    }

    #[test]
    fn words_in_lanes_keep_the_counts_and_match_words_one_by_one() {
        const SWEEPS: u64 = 1500;
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = || random.u32(..20) * random.u32(..20);
        let documents = (0..1000).map(|_| [word(), word(), word(), word(), word()]).collect_vec();
        let documents = documents.iter().map(|words| &words[..]).collect_vec();
        let [dense, sparse] = [Sampler::Dense, Sampler::Sparse].map(|sampler| {
            let mut chain = seated_chain(&settings(20, false, Backoff::Background), sampler, &documents);
            let mut sums = [0.0; 2];
            for number in 0..SWEEPS {
                sums[0] += sweep(&mut chain, number).log_likelihood;
                sums[1] += chain.totals.root.iter().sum::<i64>() as f64;
            }
            let mut root = vec![0; 20];
            for dish in chain.workers[0].documents().flatten() {
                root[dish.topic as usize] += i64::from(dish.tables);
            }
            let SharedState { tree, rows, .. } = &chain.shared;
            let rows = (0..tree.words as u32).map(|word| rows.get(word).clone()).collect_vec();
            assert_eq!(chain.totals, TopicTotals::of(tree, &rows, root));
            sums
        });
        assert!(
            dense.iter().zip(sparse).all(|(a, b)| (a / b - 1.0).abs() < 0.01),
            "{dense:?} for {sparse:?}"
        );
    }

    #[test]
    fn a_models_probabilities_sum_to_one() {
        for backoff in [Backoff::None, Backoff::Background, Backoff::Simple] {
            let documents: [&[u32]; 2] = [&[0, 0, 0, 2, 1, 1], &[0, 1, 2, 2]];
            let mut chain = seated_chain(&settings(3, true, backoff), Sampler::Sparse, &documents);
            (0..2).for_each(|_| chain.add_sample());
            let (model, documents) = chain.finish(2, WORDS.map(String::from).into());
            for topic in 0..3 {
                let total: f32 = (0..3).map(|word| floats(&model.word_probabilities(word))[topic]).sum();
                assert!((total - 1.0).abs() < 1e-5, "{total} with {backoff:?}");
            }
            for mixture in [model.infer([0, 2, 2].into_iter()), model.mixture(&documents[0])] {
                assert!((floats(&mixture).iter().sum::<f32>() - 1.0).abs() < 1e-5);
            }
        }
    }
}
