//! The sampler against the model's definition: every seating of a tiny corpus, at tables of explicit sizes.

use std::collections::HashMap;

use itertools::Itertools;

use super::chain::Chain;
use super::counts::Totals;
use super::member::Bag;
use super::priors::{Level, Priors, Process};
use super::settings::{Backoff, TopicsSettings};
use super::shard::Shard;
use super::tree::Tree;
use super::visit::Pass;
use crate::cluster::Cluster;
use crate::corpus::Term;
use crate::math::padded::floats;
use crate::math::random::CounterRng;

/// Two contexts with one parent, and one with none.
const WORDS: [&str; 3] = ["a b _ c d", "x b _ c y", "b _ c"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    Document(usize),
    Topic { level: usize, topic: usize },
}

/// A naive franchise, which seats one customer at a time in every possible way.
#[derive(Clone, Default)]
struct World {
    /// Restaurant, dish and size.
    tables: Vec<(Place, usize, f64)>,
    topics: Vec<usize>,
    probability: f64,
}

impl World {
    /// Each way to seat a customer of `dish`, and whether it opens a table. The base is left to the caller.
    fn seat(&self, place: Place, dish: usize, discount: f32, strength: f32) -> Vec<(Self, bool)> {
        let (a, b) = (f64::from(discount), f64::from(strength));
        let here = self.tables.iter().positions(|table| table.0 == place).collect_vec();
        let customers: f64 = here.iter().map(|&table| self.tables[table].2).sum();
        let times =
            |weight: f64| Self { probability: self.probability * weight / (customers + b), ..self.clone() };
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
        let side =
            earlier.iter().filter(|table| std::mem::discriminant(&table.0) == std::mem::discriminant(&place));
        let (all, same) = (side.clone().count() as f64, side.filter(|table| table.1 == dish).count() as f64);
        let share = |each: f32| (same + f64::from(each)) / (all + f64::from(each) * outcomes as f64);
        self.probability *= smoothing.map_or(1.0 / outcomes as f64, share);
        self
    }

    fn emit(&self, priors: &Priors, level: usize, topic: usize, dish: usize) -> Vec<Self> {
        let Level { discount, strengths } = &priors.levels[level];
        let ways = self.seat(Place::Topic { level, topic }, dish, *discount, strengths[topic]);
        let go_on = |(mut world, opened): (Self, bool)| match (opened, level) {
            (true, 0) if priors.levels.len() > 1 && dish < 2 => {
                // Two of the three words have a parent, and they halve its probability.
                world.probability *= 2.0 / 3.0 / 2.0;
                world.emit(priors, 1, topic, 0)
            }
            (true, 0) => vec![world.draw_dish(priors.background, WORDS.len())],
            _ => vec![world],
        };
        ways.into_iter().flat_map(go_on).collect()
    }

    fn add_token(&self, priors: &Priors, document: usize, word: usize) -> Vec<Self> {
        let (Process { discount, strength }, mut worlds) = (priors.documents, Vec::new());
        for topic in 0..priors.topics() {
            for (mut world, opened) in self.seat(Place::Document(document), topic, discount, strength) {
                world.topics.push(topic);
                let world = if opened { world.draw_dish(priors.root, priors.topics()) } else { world };
                worlds.extend(world.emit(priors, 0, topic, word));
            }
        }
        worlds
    }
}

fn settings(topics: usize, hierarchical: bool, backoff: Backoff) -> TopicsSettings {
    let defaults = "sweeps = 1\nholdout = 0\nwarm_up = 0\nsamples = 1\nresample_every = 0\nbinary = false";
    let all = format!("topics = {topics}\nhierarchical = {hierarchical}\nbackoff = 'none'\n{defaults}");
    TopicsSettings { backoff, ..toml::from_str(&all).unwrap() }
}

fn uneven_priors(settings: &TopicsSettings) -> Priors {
    let strengths = || (0..settings.topics).map(|topic| 0.3 + (topic % 7) as f32).collect();
    let levels = [0.6, 0.3].map(|discount| Level { discount, strengths: strengths() });
    Priors {
        documents: Process { discount: 0.4, strength: 0.7 },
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

/// Runs `test` on a seated chain with one worker.
fn with_chain<T: Send>(
    settings: &TopicsSettings,
    sampler: Sampler,
    documents: &[&[u32]],
    test: impl FnOnce(Chain) -> T + Send,
) -> T {
    let words = documents.concat().into_iter().max().unwrap() as usize + 1;
    let tree = Tree::new(WORDS.into_iter().cycle().take(words.max(WORDS.len())), settings.backoff);
    let terms = |words: &&[u32]| words.iter().map(|&word| Term { word, count: 1 }).collect_vec();
    let documents = documents.iter().map(terms).collect_vec();
    let bags = (0..).zip(documents.iter().map(|terms| Bag::new(terms, settings)));
    let blocks = tree.blocks(&vec![1; tree.words], 1);
    let shard = Shard::new(bags, &blocks, settings.topics, sampler == Sampler::Dense, CounterRng::new(1));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    pool.install(|| {
        let mut chain = Chain::new(&pool, tree, uneven_priors(settings), vec![shard]);
        chain.sweep(&Cluster::single_process(), Pass::Seat, CounterRng::new(2));
        test(chain)
    })
}

/// `outcome` sees the tokens' topics, by word and then by document, and the tables on each side.
fn assert_exact(
    settings: &TopicsSettings,
    sampler: Sampler,
    documents: &[&[u32]],
    outcome: fn(&[usize], [usize; 2]) -> Vec<usize>,
) {
    const SWEEPS: u64 = 200_000;
    let (priors, mut exact, mut seen) = (uneven_priors(settings), HashMap::new(), HashMap::new());
    let tokens =
        documents.iter().enumerate().flat_map(|(at, words)| words.iter().map(move |&w| (w as usize, at)));
    let mut worlds = vec![World { probability: 1.0, ..World::default() }];
    // The order of the sampler's tokens: with back-off, the word without a parent is first.
    for (word, document) in tokens.sorted_by_key(|&token| (priors.levels.len() > 1 && token.0 < 2, token)) {
        worlds = worlds.iter().flat_map(|world| world.add_token(&priors, document, word)).collect();
    }
    let total: f64 = worlds.iter().map(|world| world.probability).sum();
    for world in worlds {
        let in_documents = world.tables.iter().filter(|table| matches!(table.0, Place::Document(_))).count();
        let key = outcome(&world.topics, [in_documents, world.tables.len() - in_documents]);
        *exact.entry(key).or_insert(0.0) += world.probability / total;
    }

    with_chain(settings, sampler, documents, |mut chain| {
        for sweep in 0..SWEEPS {
            chain.sweep(&Cluster::single_process(), Pass::Sample, CounterRng::new(3).split(sweep));
            let topics = chain.shards[0].topics.iter().copied().map_into().collect_vec();
            let in_topics: i64 = chain.totals.seats.iter().map(|seats| seats.tables).sum();
            let tables = [chain.totals.root.iter().sum::<i64>() as usize, in_topics as usize];
            *seen.entry(outcome(&topics, tables)).or_insert(0.0) += 1.0 / SWEEPS as f64;
        }
    });
    for key in exact.keys().chain(seen.keys()) {
        let [exact, seen] = [&exact, &seen].map(|shares| shares.get(key).copied().unwrap_or(0.0));
        // Successive sweeps are correlated, hence so many standard errors.
        let allowed = 8.0 * (exact * (1.0 - exact) / SWEEPS as f64).sqrt();
        assert!(
            (seen - exact).abs() <= allowed,
            "{key:?}: {seen} for {exact} by {sampler:?} with {settings:?}"
        );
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
fn so_they_are_when_topics_fill_several_vectors() {
    let outcome = |topics: &[usize], _| vec![topics[0], topics.iter().unique().count()];
    for sampler in [Sampler::Dense, Sampler::Sparse] {
        assert_exact(&settings(35, true, Backoff::Background), sampler, &[&[0, 1], &[0]], outcome);
    }
}

#[test]
fn words_abreast_keep_the_counts_and_match_words_one_by_one() {
    const SWEEPS: u64 = 1500;
    let mut random = fastrand::Rng::with_seed(1);
    let mut word = || random.u32(..20) * random.u32(..20);
    let documents = (0..1000).map(|_| [word(), word(), word(), word(), word()]).collect_vec();
    let documents = documents.iter().map(|words| &words[..]).collect_vec();
    let [dense, sparse] = [Sampler::Dense, Sampler::Sparse].map(|sampler| {
        with_chain(&settings(20, false, Backoff::Background), sampler, &documents, |mut chain| {
            let mut sums = [0.0; 2];
            for sweep in 0..SWEEPS {
                let swept =
                    chain.sweep(&Cluster::single_process(), Pass::Sample, CounterRng::new(3).split(sweep));
                sums[0] += swept.log_likelihood;
                sums[1] += chain.totals.root.iter().sum::<i64>() as f64;
            }
            let (tree, mut root) = (&chain.shared.tree, vec![0; 20]);
            for dish in chain.shards[0].documents().flatten() {
                root[dish.topic as usize] += i64::from(dish.tables);
            }
            let rows = (0..tree.words as u32).map(|word| chain.shared.rows.get(word).clone()).collect_vec();
            assert_eq!(chain.totals, Totals::of(tree, &rows, root));
            sums
        })
    });
    assert!(dense.iter().zip(sparse).all(|(a, b)| (a / b - 1.0).abs() < 0.01), "{dense:?} for {sparse:?}");
}

#[test]
fn a_models_probabilities_sum_to_one() {
    for backoff in [Backoff::None, Backoff::Background, Backoff::Simple] {
        with_chain(
            &settings(3, true, backoff),
            Sampler::Sparse,
            &[&[0, 0, 0, 2, 1, 1], &[0, 1, 2, 2]],
            |mut chain| {
                (0..2).for_each(|_| chain.add_sample());
                let (model, documents) = chain.finish(2, WORDS.map(String::from).into());
                for topic in 0..3 {
                    let total: f32 = (0..3).map(|word| floats(&model.word_probabilities(word))[topic]).sum();
                    assert!((total - 1.0).abs() < 1e-5, "{total} with {backoff:?}");
                }
                for mixture in [model.infer(&[0, 2, 2]), model.mixture(&documents[0])] {
                    assert!((floats(&mixture).iter().sum::<f32>() - 1.0).abs() < 1e-5);
                }
            },
        );
    }
}
