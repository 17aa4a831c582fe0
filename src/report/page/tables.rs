//! The page's own tables: one of all points, and extracts of it for the finding.

use std::ops::Range;

use itertools::Itertools;
use serde::Serialize;

use crate::report::baseline::Baseline;
use crate::report::design::{Design, Point};
use crate::report::figures::setting_scale;
use crate::report::finding::{Finding, Front, Ranking};
use crate::report::metric::ReportedMetric;
use crate::report::summary;
use crate::report::table::Table;

const LEADERS: usize = 5;
const STATUS: &str = "Status";

/// The summary, with each point's rank, its gap to the best, its status and its run ids.
#[derive(Serialize)]
pub struct MainTable {
    /// Its rows are in the order of the design's points.
    table: Table,
    /// The rows in the order in which they are shown, the best first.
    order: Vec<usize>,
    /// Each row's outcome.
    outcomes: Vec<&'static str>,
    /// For each column, what the script cannot tell from its cells.
    hints: Vec<ColumnHint>,
    /// The columns of the objective, its gap and the gap's interval.
    #[serde(skip)]
    objective_columns: Range<usize>,
}

#[derive(Clone, Default, Serialize)]
struct ColumnHint {
    /// The column is at first the plot's `x`, `y` or `colour`.
    role: &'static str,
    is_logarithmic: bool,
    /// As JSON, the pairs of a cell and its amount, where cells have units.
    amounts: String,
}

impl MainTable {
    pub fn of(design: &Design, baseline: Option<&Baseline>, finding: Option<&Finding>) -> Self {
        let results = summary::results(design, baseline);
        let ranking = finding.map(|finding| &finding.ranking);
        let places = ranking.map_or(vec![None; design.points.len()], Ranking::places);
        let copy = |table: &mut Table, column: usize| {
            table.push_column(&results.header[column], results.rows.iter().map(|row| row[column].clone()));
        };

        // What a narrow window must show comes first.
        let mut table = Table { label_columns: results.label_columns + 2, ..Table::default() };
        table.push_column(
            "Rank",
            places.iter().map(|place| place.map(|place| place.to_string()).unwrap_or_default()),
        );
        table.push_column(STATUS, design.points.iter().map(status));
        (0..results.label_columns).for_each(|column| copy(&mut table, column));
        let objective = ranking.and_then(|ranking| column_of(&results, &ranking.objective));
        objective.into_iter().for_each(|column| copy(&mut table, column));
        if let Some(Ranking { objective, gaps, decimals, .. }) =
            ranking.filter(|ranking| ranking.order.len() > 1)
        {
            let number = |value: f64| objective.number(value, *decimals);
            table.push_column(
                "Gap (to best)",
                gaps.iter().map(|gap| gap.map(|gap| number(gap.value)).unwrap_or_default()),
            );
            summary::push_intervals(&mut table, gaps, number);
        }
        let objective_columns = table.label_columns..table.header.len();
        for column in
            (results.label_columns..results.header.len()).filter(|&column| Some(column) != objective)
        {
            copy(&mut table, column);
        }
        let ids = |point: &Point| point.runs.iter().map(|run| run.text("run_id")).join(" ");
        table.push_column("Runs", design.points.iter().map(ids));
        Self {
            order: (0..places.len()).sorted_by_key(|&row| places[row].unwrap_or(usize::MAX)).collect(),
            outcomes: design.points.iter().map(|point| point.outcome.name()).collect(),
            hints: table.header.iter().map(|heading| ColumnHint::of(design, finding, heading)).collect(),
            table,
            objective_columns,
        }
    }

    /// The first few points, and the best of each trainer.
    pub fn leaders(&self, design: &Design, ranking: &Ranking) -> Option<Table> {
        let first = ranking.order.iter().copied().take(LEADERS);
        let rows = first.chain(ranking.best_by_trainer(design)).unique().collect_vec();
        (rows.len() > 1).then(|| self.extract(&rows, self.objective_columns.clone()))
    }

    pub fn front(&self, front: &Front) -> Table {
        self.extract(
            &front.members,
            [&front.quality, &front.cost].into_iter().filter_map(|metric| column_of(&self.table, metric)),
        )
    }

    /// Some rows, with their labels and some of the other columns.
    fn extract(&self, rows: &[usize], columns: impl Iterator<Item = usize>) -> Table {
        let labels = (0..self.table.label_columns).filter(|&column| self.table.header[column] != STATUS);
        let columns = labels.clone().chain(columns).collect_vec();
        let cells = |row: &Vec<String>| columns.iter().map(|&column| row[column].clone()).collect();
        Table {
            header: cells(&self.table.header),
            rows: rows.iter().map(|&row| cells(&self.table.rows[row])).collect(),
            label_columns: labels.count(),
        }
    }
}

fn column_of(table: &Table, metric: &ReportedMetric) -> Option<usize> {
    table.header.iter().rposition(|heading| *heading == metric.heading())
}

fn status(point: &Point) -> String {
    match point.runs.iter().map(|run| run.text("status")).all_equal_value() {
        Ok(status) => status.to_owned(),
        Err(_) => summary::statuses(point.runs.iter().copied()),
    }
}

impl ColumnHint {
    fn of(design: &Design, finding: Option<&Finding>, heading: &str) -> Self {
        let Some(index) = design.axes.iter().position(|axis| axis.keys[0] == heading) else {
            let is_objective = finding.is_some_and(|finding| finding.ranking.objective.heading() == heading);
            return Self { role: if is_objective { "y" } else { "" }, ..Self::default() };
        };
        let main_axis = finding.and_then(|finding| finding.main_axis);
        let settings = finding
            .iter()
            .flat_map(|finding| &finding.importance)
            .flat_map(|importance| &importance.settings);
        let mut by_importance = settings.map(|setting| setting.axis).chain(0..design.axes.len());
        let role = match Some(index) {
            axis if axis == main_axis => "x",
            axis if axis == by_importance.find(|&axis| Some(axis) != main_axis) => "colour",
            _ => "",
        };
        let axis = &design.axes[index];
        let (scale, places) = setting_scale(axis);
        let has_units = !scale.categorical
            && axis.levels.iter().any(|level| !level.is_empty() && level.parse::<f64>().is_err());
        let amounts =
            has_units.then(|| serde_json::json!(axis.levels.iter().zip(places).collect_vec()).to_string());
        Self { role, is_logarithmic: scale.logarithmic, amounts: amounts.unwrap_or_default() }
    }
}
