//! How long an experiment's runs will still take, judged by those that have ended and by the logs of those that run.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::time::{Duration, SystemTime};

use itertools::Itertools;

use super::experiment::Experiment;
use super::folder::RunFolder;
use super::index::Budget;
use super::manifest::Status;
use super::state::RunState;
use crate::io::Progress;

/// More than two rows of `syncs.csv`.
const TAIL_BYTES: u64 = 4096;

/// How far a running run has come. It reads only the ends of the log, which can have millions of rows.
pub fn latest_progress(experiment: &Experiment, run_id: &str) -> Option<Progress> {
    let redo = experiment.redo_folder(run_id);
    last_sync(&if redo.0.exists() { redo } else { experiment.folder(run_id) })
}

fn last_sync(folder: &RunFolder) -> Option<Progress> {
    let mut log = BufReader::new(File::open(folder.syncs()).ok()?);
    let mut header = String::new();
    log.read_line(&mut header).ok()?;
    let length = log.get_ref().metadata().ok()?.len();
    log.seek(SeekFrom::Start(length.saturating_sub(TAIL_BYTES))).ok()?;
    let mut tail = String::new();
    log.read_to_string(&mut tail).ok()?;
    // The running job wrote these rows itself, and none of their cells needs quotes.
    let row = tail.rsplit_once('\n')?.0.lines().next_back()?;
    let number = |column: &str| {
        let mut cells = header.trim_end().split(',').zip(row.split(','));
        cells.find(|(name, _)| *name == column)?.1.parse::<f64>().ok()
    };
    Some(Progress {
        task: None,
        fraction: number("progress")?,
        elapsed_s: number("elapsed_s")?,
        words_per_s: number("mean_words_per_s"),
        measure: number("loss").map(|loss| ("loss".into(), loss)),
    })
}

/// It is `None` if nothing is running, or if nothing tells yet how long a run takes.
pub fn time_left(experiment: &Experiment, states: &[RunState]) -> Option<Duration> {
    let with_status = |wanted: &'static [Status]| states.iter().filter(|run| wanted.contains(&run.status));
    let ended = with_status(&[Status::Done, Status::Pruned, Status::Diverged]);
    let ended_s = ended.filter_map(|run| run.number("wall_s")).collect_vec();
    let running = with_status(&[Status::Running]).map(|run| latest_progress(experiment, &run.entry.run_id));
    let waiting = with_status(&[Status::Pending, Status::Interrupted]).count();
    let running = running.collect_vec();
    let with_more = |undrawn: usize| seconds_left(&ended_s, &running, waiting.saturating_add(undrawn));
    let seconds = match experiment.budget() {
        None => with_more(0)?,
        Some(Budget { undrawn_runs, deadline }) => {
            let until = |deadline: SystemTime| deadline.duration_since(SystemTime::now()).unwrap_or_default();
            let by_time = deadline.map(|deadline| until(deadline).as_secs_f64());
            let by_trials = undrawn_runs.and_then(with_more);
            // Trials that have been drawn are finished, whatever the time.
            by_time.into_iter().chain(by_trials).reduce(f64::min)?.max(with_more(0)?)
        }
    };
    Duration::try_from_secs_f64(seconds.ceil()).ok()
}

fn seconds_left(ended_s: &[f64], running: &[Option<Progress>], waiting: usize) -> Option<f64> {
    let whole_s =
        |progress: &Progress| Some(progress.elapsed_s / progress.fraction).filter(|s| s.is_finite());
    let known_s = ended_s.iter().copied().chain(running.iter().flatten().filter_map(whole_s)).collect_vec();
    let mean_s = (!known_s.is_empty()).then(|| known_s.iter().sum::<f64>() / known_s.len() as f64)?;
    let rest_s = |progress: &Option<Progress>| {
        progress.as_ref().and_then(|progress| Some(whole_s(progress)? - progress.elapsed_s)).unwrap_or(mean_s)
    };
    let longest_s = running.iter().map(rest_s).reduce(f64::max)?;
    let work_s = running.iter().map(rest_s).sum::<f64>() + mean_s * waiting as f64;
    Some(longest_s.max(work_s / running.len() as f64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_work_that_is_left_is_divided_among_the_running_jobs() {
        let at = |fraction, elapsed_s| Some(Progress { fraction, elapsed_s, ..Progress::default() });
        assert_eq!(seconds_left(&[], &[at(0.25, 10.0)], 2), Some(110.0));
        assert_eq!(seconds_left(&[30.0, 50.0], &[at(0.5, 20.0), None], 4), Some(110.0));
        assert_eq!(seconds_left(&[1.0], &[at(0.1, 10.0), at(0.9, 9.0)], 0), Some(90.0));
        assert_eq!(seconds_left(&[], &[None], 3), None);
        assert_eq!(seconds_left(&[5.0], &[], 3), None);
    }
}
