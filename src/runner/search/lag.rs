//! Which earlier trials a trial may learn from.
//!
//! If a trial used whatever had ended when it was drawn, the search would depend on timing. So it waits for a number of
//! leading trials that depends only on its own index, and ignores the results of all later ones.

/// `at_once` is the number of the study's trials that can run together.
pub fn trials_seen_by(index: usize, at_once: usize) -> usize {
    let others = at_once - 1;
    // The wider the gap, the less often cores wait for a slow trial. A long search loses little by a wide one.
    let gap = (index / 3).clamp(3 * others, 24 * others);
    index.saturating_sub(gap)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The part of the time for which the jobs are busy. Trials differ up to fourfold in size, and half are pruned.
    fn busy_fraction(trials: usize, jobs: usize) -> f64 {
        let mut random = fastrand::Rng::with_seed(1);
        let mut free_at = vec![0.0f64; jobs];
        let mut all_ended_by = vec![0.0f64];
        let mut work = 0.0;
        for index in 0..trials {
            let duration = (1.0 + 3.0 * random.f64()) * if random.bool() { 0.125 } else { 1.0 };
            free_at.sort_by(f64::total_cmp);
            free_at[0] = free_at[0].max(all_ended_by[trials_seen_by(index, jobs)]) + duration;
            all_ended_by.push(all_ended_by[index].max(free_at[0]));
            work += duration;
        }
        work / all_ended_by[trials] / jobs as f64
    }

    #[test]
    fn one_job_sees_all_trials_and_many_jobs_seldom_wait() {
        assert!((0..100).all(|index| trials_seen_by(index, 1) == index));
        for (trials, jobs) in [(60, 2), (300, 8), (3000, 64)] {
            assert!(busy_fraction(trials, jobs) > 0.9, "{jobs}: {}", busy_fraction(trials, jobs));
        }
    }
}
