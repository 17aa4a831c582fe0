//! `vecsweep status --watch`: a live table of the runs in progress.

use std::io::{IsTerminal, Write, stdout};
use std::time::{Duration, Instant};

use comfy_table::{Table, presets};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use itertools::Itertools;

use super::output::outlook;
use crate::record::{self, Experiment, RunEntry, RunState, SearchRecord, Status, to_cell};
use crate::report::one_line;
use crate::runner::slurm;

const BETWEEN_FRAMES: Duration = Duration::from_secs(1);
/// Watching thousands of runs must not take a core from them.
const PAUSE_OVER_WORK: u32 = 20;
/// Slurm's controller serves a whole cluster, so it is asked less often.
const BETWEEN_QUEUE_CHECKS: Duration = Duration::from_secs(30);
const MOST_ROWS: usize = 20;

/// Shows the experiments until no command or Slurm job works on them. It writes nothing to their folders.
pub fn watch(experiments: &[Experiment]) -> anyhow::Result<()> {
    // A bar's message is redrawn in place, and cut to the terminal's height.
    let style = ProgressStyle::with_template("{msg}").expect("the template is valid");
    let screen = ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout());
    let screen = screen.with_style(style).with_finish(ProgressFinish::AndClear);
    let mut queue_seen_at: Option<Instant> = None;
    loop {
        let start = Instant::now();
        if experiments.iter().all(|experiment| experiment.leased().is_empty())
            && queue_seen_at.is_none_or(|seen_at| seen_at.elapsed() > BETWEEN_QUEUE_CHECKS)
        {
            if !experiments.iter().any(has_queued_jobs) {
                return Ok(());
            }
            queue_seen_at = Some(start);
        }
        let frames: Vec<_> = experiments.iter().map(frame).try_collect()?;
        if stdout().is_terminal() {
            screen.set_message(frames.join("\n"));
        } else {
            writeln!(stdout(), "{}\n", frames.join("\n"))?;
        }
        std::thread::sleep(BETWEEN_FRAMES.max(PAUSE_OVER_WORK * start.elapsed()));
    }
}

fn has_queued_jobs(experiment: &Experiment) -> bool {
    slurm::jobs(experiment).is_ok_and(|jobs| jobs.values().any(|job| job.is_in_queue))
}

fn frame(experiment: &Experiment) -> anyhow::Result<String> {
    let states = experiment.current_states()?;
    let running = states.iter().filter(|state| state.status == Status::Running).collect_vec();
    let mut lines = vec![format!("{}: {}", experiment.0.display(), outlook(experiment, &states))];
    if !running.is_empty() {
        let mut table = Table::new();
        table.load_style(presets::NOTHING);
        table.set_header(["run", "progress", "settings"]);
        let has_unlisted = running.iter().any(|state| state.entry.label.is_empty());
        let search = if has_unlisted { SearchRecord::read(&experiment.0)? } else { None };
        let searched =
            search.iter().flat_map(|search| &search.space).map(|searched| &*searched.key).collect_vec();
        table.add_rows(running.iter().take(MOST_ROWS).map(|state| row(experiment, state, &searched)));
        lines.push(table.trim_fmt());
    }
    if running.len() > MOST_ROWS {
        lines.push(format!(" and {} more", running.len() - MOST_ROWS));
    }
    Ok(lines.join("\n"))
}

fn row(experiment: &Experiment, RunState { entry, .. }: &RunState, searched: &[&str]) -> [String; 3] {
    let progress = record::latest_progress(experiment, &entry.run_id);
    let progress = progress.map_or("starting".into(), |progress| progress.to_string());
    [entry.run_id.clone(), progress, one_line(&label(entry, searched))]
}

/// A search lists its new trials only now and then. Until that, their own settings stand in for a label.
fn label(entry: &RunEntry, searched: &[&str]) -> String {
    if !entry.label.is_empty() {
        return entry.label.clone();
    }
    searched.iter().filter_map(|&key| Some(format!("{key}={}", to_cell(entry.settings.get(key)?)))).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trial_that_is_not_yet_listed_shows_its_searched_settings() {
        let settings = record::columns(serde_json::json!({ "m.rate": "0.1", "m.dim": "8" }));
        let entry = RunEntry { settings, ..RunEntry::default() };
        assert_eq!(label(&entry, &["m.rate", "other.rate"]), "m.rate=0.1");
    }
}
