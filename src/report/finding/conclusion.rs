//! The finding in words.

use itertools::Itertools;
use serde::Serialize;

use super::cliff::Cliff;
use super::front::Front;
use super::importance::{Importance, SettingEffect, Verdict};
use super::ranking::Ranking;
use crate::report::design::{Design, Point};
use crate::report::inference::Estimate;
use crate::report::metric::ReportedMetric;

#[derive(Default, Serialize)]
pub struct Conclusion {
    pub headline: String,
    /// The best point's value of each key that varies.
    pub settings: Vec<String>,
    /// How sure the lead is.
    pub lead: Vec<String>,
    pub importance: Vec<String>,
    pub front: Vec<String>,
}

impl Conclusion {
    pub fn of(
        design: &Design,
        ranking: &Ranking,
        importance: Option<&Importance>,
        front: Option<&Front>,
    ) -> Self {
        let best = &design.points[ranking.best()];
        let settings = design.varying_keys().into_iter().filter(|key| !best.setting(key).is_empty());
        Self {
            headline: headline(design, ranking),
            settings: settings.map(|key| format!("{key} = {}", best.setting(key))).collect(),
            lead: [lead(design, ranking), against_trainers(design, ranking), caveats(design, ranking)]
                .concat(),
            importance: what_mattered(design, importance),
            front: front.iter().map(|front| trade_off(design, front)).collect(),
        }
    }

    /// The whole of it, for a terminal.
    pub fn lines(&self) -> Vec<String> {
        let settings = (!self.settings.is_empty()).then(|| format!("  {}", self.settings.join(", ")));
        let paragraphs = [&self.lead, &self.importance, &self.front].map(|sentences| sentences.join(" "));
        [self.headline.clone()]
            .into_iter()
            .chain(settings)
            .chain(paragraphs)
            .filter(|line| !line.is_empty())
            .collect()
    }
}

/// As in " (95% interval 0.2 to 1.4, paired by seed)". It is empty if there is no interval.
fn interval(estimate: &Estimate, format: impl Fn(f64) -> String) -> String {
    let pairing = if estimate.is_paired { ", paired by seed" } else { "" };
    let text =
        |[low, high]: [f64; 2]| format!(" (95% interval {} to {}{pairing})", format(low), format(high));
    estimate.interval.map(text).unwrap_or_default()
}

fn headline(design: &Design, ranking: &Ranking) -> String {
    let Ranking { objective, decimals, .. } = ranking;
    let best = &design.points[ranking.best()];
    let mean = best.sample(&objective.column).mean().map(|mean| {
        objective.amount(mean.value, *decimals) + &interval(&mean, |end| objective.number(end, *decimals))
    });
    let (name, mean) = (objective.name_in_a_sentence(), mean.unwrap_or_default());
    let trial = match best.trial() {
        Some(trial) => format!(", in trial {trial}"),
        None if design.runs.is_search() => ", in a plain run beside the search".into(),
        None => String::new(),
    };
    match ranking.order.len() {
        1 => format!("The {name} is {mean}{trial}."),
        count => format!("The best {name} of {count} finished {} is {mean}{trial}.", design.noun()),
    }
}

/// How far a point is behind the best, with its interval, and whether that is more than noise.
fn distance(ranking: &Ranking, gap: &Estimate) -> (String, Option<bool>) {
    let Ranking { objective, decimals, .. } = ranking;
    let interval_of =
        |[low, high]: [f64; 2]| if objective.higher_is_better { [-high, -low] } else { [low, high] };
    let behind = Estimate { value: gap.value.abs(), interval: gap.interval.map(interval_of), ..*gap };
    let interval = interval(&behind, |end| objective.number(end, *decimals));
    (objective.amount(behind.value, *decimals) + &interval, gap.differs_from_zero())
}

fn lead(design: &Design, ranking: &Ranking) -> Vec<String> {
    let gaps = ranking.order.iter().filter_map(|&index| ranking.gaps[index]).collect_vec();
    let Some(nearest) = gaps.first() else { return Vec::new() };
    let (distance, is_clear) = distance(ranking, nearest);
    let mut sentences = vec![match is_clear {
        _ if nearest.value == 0.0 => "It ties with the next.".into(),
        Some(true) => format!("It leads the next by {distance}."),
        Some(false) => format!("Its lead over the next, {distance}, is within noise."),
        None => format!(
            "It leads the next by {distance}, but there are too few runs to tell that from noise: \
             each needs two or more seeds."
        ),
    }];
    let close = gaps.iter().filter(|gap| gap.differs_from_zero() == Some(false)).count();
    if close > usize::from(is_clear == Some(false)) {
        sentences
            .push(format!("In all, {close} of the other {} cannot be told from the best.", design.noun()));
    }
    sentences
}

/// A sentence on the best point of each other trainer.
fn against_trainers(design: &Design, ranking: &Ranking) -> Vec<String> {
    let best = &design.points[ranking.best()];
    let sentence = |&index: &usize| {
        let point = &design.points[index];
        let (distance, is_clear) = distance(ranking, &ranking.gaps[index]?);
        let verdict = match is_clear {
            Some(true) => "",
            Some(false) => ", which is within noise",
            None => ", on too few runs to tell",
        };
        let ratio = point.sample("train_s").over(&best.sample("train_s"));
        let time = ratio.map(|ratio| {
            format!(
                " It trains {:.2} times as long{}.",
                ratio.value,
                interval(&ratio, |end| format!("{end:.2}"))
            )
        });
        let name = match point.trial() {
            _ if point.trainer() != best.trainer() => format!("of {}", point.trainer()),
            Some(_) => "trial".into(),
            None => "plain run beside the search".into(),
        };
        Some(format!("The best {name} is behind by {distance}{verdict}.{}", time.unwrap_or_default()))
    };
    ranking.best_by_trainer(design).iter().filter_map(sentence).collect()
}

fn caveats(design: &Design, ranking: &Ranking) -> Vec<String> {
    const MANY: usize = 10;
    let ranked = || ranking.order.iter().map(|&index| &design.points[index]);
    let differs = |column: &str| {
        !ranked().map(|point| point.setting(column)).filter(|cell| !cell.is_empty()).all_equal()
    };
    let coverage = ranking.objective.coverage();
    let is_unlike = coverage.is_some_and(|coverage| differs(&coverage.column) || differs("eval_digest"));
    let is_under_way =
        design.runs.rows.iter().any(|run| ["pending", "running"].contains(&run.text("status")));
    let caveats = [
        (
            is_unlike,
            "These scores do not all rest on the same questions, so they are not strictly comparable.",
        ),
        (
            ranking.order.len() >= MANY,
            "The best of so many is partly lucky, so expect it to do a little worse with new seeds.",
        ),
        (is_under_way, "Some runs are still to come."),
    ];
    caveats.into_iter().filter(|(applies, _)| *applies).map(|(_, caveat)| caveat.into()).collect()
}

/// As in "a, b and c".
fn listed(mut names: Vec<String>) -> String {
    let last = names.pop().unwrap_or_default();
    if names.is_empty() { last } else { format!("{} and {last}", names.join(", ")) }
}

fn what_mattered(design: &Design, importance: Option<&Importance>) -> Vec<String> {
    if design.axes.len() < 2 {
        return Vec::new();
    }
    let Some(importance) = importance else {
        return vec![
            "There are too few runs, or too little variation, to tell which settings mattered.".into(),
        ];
    };
    let key = |setting: &SettingEffect| design.axes[setting.axis].keys[0].to_owned();
    let with_share = |setting: &SettingEffect| format!("{} ({:.0}%)", key(setting), 100.0 * setting.share);
    let sentence = |verdict: Verdict| {
        let settings = importance.settings.iter().filter(|setting| setting.verdict == verdict);
        // A setting that makes training diverge matters, whatever it does among the finished points.
        let settings = settings.filter(|setting| verdict == Verdict::Clear || setting.cliff.is_none());
        let names = settings
            .map(|setting| if verdict == Verdict::Clear { with_share(setting) } else { key(setting) });
        let names = Some(listed(names.collect())).filter(|names| !names.is_empty())?;
        Some(match verdict {
            Verdict::Clear => format!("What mattered, by its share of the variance, was {names}."),
            Verdict::Slight => format!("These runs show little or no effect of {names}."),
            Verdict::Uncertain => format!("There are too few runs to tell whether {names} mattered."),
            Verdict::Confounded => {
                format!("Nothing can be said of {names}, which did not vary apart from the rest.")
            }
        })
    };
    let cliffs = importance.settings.iter().filter_map(|setting| {
        let &Cliff { level, is_above, beyond, diverged } = setting.cliff.as_ref()?;
        let side = if is_above { "above" } else { "below" };
        let value = design.axes[setting.axis].levels[level];
        Some(format!(
            "Nothing finished with {} {side} {value}, where {beyond} of the {diverged} diverged {} lie.",
            key(setting),
            design.noun()
        ))
    });
    let rest = 1.0 - importance.settings.iter().map(|setting| setting.share).sum::<f64>();
    let rest = (rest >= 0.25)
        .then(|| format!("Noise, and settings that act together, account for {:.0}%.", 100.0 * rest));
    let verdicts = [Verdict::Clear, Verdict::Uncertain, Verdict::Slight, Verdict::Confounded];
    verdicts.into_iter().filter_map(sentence).chain(cliffs).chain(rest).collect()
}

fn trade_off(design: &Design, front: &Front) -> String {
    let amount = |metric: &ReportedMetric, point: &Point| {
        let stat = point.stat(&metric.column);
        stat.map(|stat| metric.amount(stat.mean, metric.decimals([stat].into_iter()))).unwrap_or_default()
    };
    let place = |&index: &usize| {
        let point = &design.points[index];
        format!("{} at {}", amount(&front.quality, point), amount(&front.cost, point))
    };
    let [quality, cost] = [&front.quality, &front.cost].map(ReportedMetric::name_in_a_sentence);
    let among = format!("of {} {}", front.candidates.len(), design.noun());
    match &front.members[..] {
        [first, .., last] => format!(
            "{} {among} are unbeaten in {quality} for their {cost}, from {} to {}.",
            front.members.len(),
            place(first),
            place(last)
        ),
        only => {
            format!("One {among} is best in both {quality} and {cost}: {}.", only.iter().map(place).join(""))
        }
    }
}
