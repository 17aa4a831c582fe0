//! Proposes the values of a study's next trial.

use itertools::Itertools;

use super::observation::{Observation, Point};
use super::tpe::{self, uniform};
use crate::math::random::CounterRng;
use crate::spec::{Domain, Sampler};

/// TPE starts with this many trials that are spread evenly, or one more than there are keys.
const LEAST_SPREAD_TRIALS: usize = 6;
/// With several jobs, it also waits for this many results.
const LEAST_RESULTS: usize = 4;
/// If this many random points have all been tried or are ruled out, few others are left.
const RANDOM_PROPOSALS: usize = 2000;
/// A space of choices and whole numbers is then walked through, up to this many points.
const MOST_WALKED: u64 = 200_000;

pub struct Proposer<'a> {
    pub sampler: Sampler,
    pub domains: Vec<&'a Domain>,
    pub seed: u64,
}

impl Proposer<'_> {
    pub fn spread_trials(&self) -> usize {
        LEAST_SPREAD_TRIALS.max(self.domains.len() + 1)
    }

    /// Positions for the trial after `history` and `pending`, the preferred ones first. The caller takes the first that
    /// is new and allowed. If there is none, the space is used up.
    pub fn proposals(
        &self,
        history: &[&Observation],
        pending: &[&Point],
        snap: impl Fn(&[f64]) -> Point,
    ) -> impl Iterator<Item = Vec<f64>> {
        let index = history.len() + pending.len();
        // A stream for each trial lets a resumed search draw as an unbroken one would.
        let mut random = CounterRng::new(self.seed).split(0).split(index as u64);
        let has_model =
            self.sampler == Sampler::Tpe && index >= self.spread_trials() && history.len() >= LEAST_RESULTS;
        let preferred = match has_model {
            true => tpe::candidates(&self.domains, history, pending, snap, &mut random),
            false => vec![self.latin_hypercube(index, &mut random)],
        };
        let anywhere =
            (0..RANDOM_PROPOSALS).map(move |_| self.domains.iter().map(|_| uniform(&mut random)).collect());
        preferred.into_iter().chain(anywhere).chain(self.every_point())
    }

    /// Each key's range is cut into as many parts as a block has trials, and each part gets one of them.
    fn latin_hypercube(&self, index: usize, random: &mut CounterRng) -> Vec<f64> {
        let size = self.spread_trials() as u64;
        let block = CounterRng::new(self.seed).split(1).split(index as u64 / size);
        let part = |key| block.split(key as u64).shuffled(index as u64 % size, size) as f64;
        (0..self.domains.len()).map(|key| (part(key) + uniform(random)) / size as f64).collect()
    }

    /// A range of real numbers takes part with its middle alone.
    fn every_point(&self) -> impl Iterator<Item = Vec<f64>> {
        let positions = |domain: &&'_ Domain| match domain.count() {
            Some(count) => (0..count.min(MOST_WALKED)).map(|index| domain.position_at(index)).collect(),
            None => vec![0.5],
        };
        let walk = move || self.domains.iter().map(positions).multi_cartesian_product();
        std::iter::once_with(walk).flatten().take(MOST_WALKED as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::super::observation::Outcome;
    use super::*;
    use crate::spec::Range;

    const UNIT: Domain = Domain::Range(Range { min: 0.0, max: 1.0, log: false, integer: false });

    /// The median over seeds of the least loss in 40 trials. `snap` may leave keys out.
    fn median_loss(
        sampler: Sampler,
        domains: &[Domain],
        snap: fn(Point) -> Point,
        loss: fn(&Point) -> Option<f64>,
    ) -> f64 {
        let least = |seed| {
            let proposer = Proposer { sampler, domains: domains.iter().collect(), seed };
            let snap = |at: &[f64]| {
                snap(domains.iter().zip(at).map(|(domain, &at)| Some(domain.snap(at).1)).collect())
            };
            let mut history: Vec<Observation> = Vec::new();
            for _ in 0..40 {
                let point =
                    snap(&proposer.proposals(&history.iter().collect_vec(), &[], snap).next().unwrap());
                let outcome = loss(&point).map_or(Outcome::Diverged, |loss| Outcome::Finished(-loss));
                history.push(Observation { point, curve: Vec::new(), outcome });
            }
            -history.iter().filter_map(Observation::value).fold(f64::MIN, f64::max)
        };
        (0..15).map(least).sorted_by(f64::total_cmp).nth(7).unwrap()
    }

    fn assert_beats_random(domains: &[Domain], snap: fn(Point) -> Point, loss: fn(&Point) -> Option<f64>) {
        let [tpe, random] =
            [Sampler::Tpe, Sampler::Random].map(|sampler| median_loss(sampler, domains, snap, loss));
        assert!(tpe < random / 3.0, "{tpe} against {random}");
    }

    #[test]
    fn tpe_follows_a_slanted_valley_beside_a_cliff() {
        assert_beats_random(
            &[UNIT; 5],
            |point| point,
            |point| {
                let offsets = point
                    .iter()
                    .zip([0.7, 0.2, 0.55, 0.9, 0.4])
                    .map(|(at, best)| at.unwrap() - best)
                    .collect_vec();
                let slanted = offsets.iter().circular_tuple_windows().map(|(a, b)| (a + 0.6 * b).powi(2));
                (offsets[0] < 0.1).then(|| slanted.sum())
            },
        );
    }

    #[test]
    fn tpe_finds_the_right_choice_and_tunes_the_keys_below_it() {
        let choice = Domain::Choice(["a", "b", "c"].map(Into::into).into());
        let only_for_b = |mut point: Point| {
            if point[0] != Some(0.5) {
                point[2..].fill(None);
            }
            point
        };
        assert_beats_random(&[choice, UNIT, UNIT, UNIT], only_for_b, |point| {
            Some(point[1..].iter().map(|at| at.map_or(0.25, |at| (at - 0.3).powi(2))).sum())
        });
    }

    #[test]
    fn any_history_gives_the_same_proposals_twice_and_all_lie_in_the_space() {
        let mut random = fastrand::Rng::with_seed(1);
        let whole = Domain::Range(Range { min: 1.0, max: 3.0, log: true, integer: true });
        let kinds = [UNIT, whole, Domain::Choice(vec![1.into()]), Domain::Choice(vec![1.into(), 2.into()])];
        for seed in 0..100 {
            let domains = (0..random.usize(1..6)).map(|_| &kinds[random.usize(..4)]).collect_vec();
            let trial = |_| Observation {
                point: domains
                    .iter()
                    .map(|domain| Some(domain.snap(random.f64()).1).filter(|_| random.u8(..5) > 0))
                    .collect(),
                curve: (0..random.usize(..3)).map(|_| random.f64()).collect(),
                outcome: [Outcome::Finished(random.u8(..3).into()), Outcome::Pruned, Outcome::Diverged]
                    [random.usize(seed % 3..3)],
            };
            let trials = (0..seed / 2).map(trial).collect_vec();
            let (history, pending) = trials.split_at(random.usize(..=trials.len()));
            let pending = pending.iter().map(|trial| &trial.point).collect_vec();
            let proposer = Proposer { sampler: Sampler::Tpe, domains: domains.clone(), seed: seed as u64 };
            let snap = |at: &[f64]| at.iter().copied().map(Some).collect();
            let propose =
                || proposer.proposals(&history.iter().collect_vec(), &pending, snap).take(40).collect_vec();
            assert_eq!(propose(), propose());
            assert!(
                propose()
                    .iter()
                    .all(|at| at.len() == domains.len() && at.iter().all(|at| (0.0..=1.0).contains(at)))
            );
        }
    }

    #[test]
    fn the_first_trials_cover_every_part_of_every_range() {
        let proposer = Proposer { sampler: Sampler::Tpe, domains: vec![&UNIT; 3], seed: 1 };
        let trials = (0..6)
            .map(|index| proposer.latin_hypercube(index, &mut CounterRng::new(index as u64)))
            .collect_vec();
        assert!((0..3).all(|key| trials.iter().map(|at| (at[key] * 6.0) as usize).sorted().eq(0..6)));
    }
}
