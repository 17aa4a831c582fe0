//! Which columns of a table hold the ids and the coordinates. What its first lines leave in doubt is refused.

use anyhow::{Context, bail, ensure};
use itertools::Itertools;

use super::points_file::Hints;
use crate::io::table::{
    Column, Coordinates, Row, Table, has_names, integer, is_id_name, is_label, is_number, is_text,
};
use crate::vectors::MAX_DIM;

/// A column with such a header holds the answer, and is no coordinate.
const LABEL_NAMES: &[&str] = &["label", "class", "target", "cluster"];

pub struct TableFormat {
    pub ids: Option<usize>,
    pub coordinates: Coordinates,
}

impl TableFormat {
    /// Passes over the table's headings.
    pub fn of(table: &mut Table, hints: Hints) -> anyhow::Result<Self> {
        ensure!(!table.sample.is_empty(), "it is empty");
        let header = take_header(table, hints)?.unwrap_or_default();
        let first = table.filled().find(|row| row.cells().any(is_number));
        let first = first.context(
            "it has no row of numbers; separate the coordinates by commas, semicolons, tabs or spaces",
        )?;
        let place = |column: &Column| match column {
            Column::Name(_) if header.is_blank() => {
                bail!("no header names {column}; give its number, or set kmeans.header")
            }
            Column::Name(_) => column.find(&header),
            Column::Number(_) => column.find(first),
        };
        let places = |columns: &[Column]| columns.iter().map(place).collect::<anyhow::Result<Vec<_>>>();
        let chosen = places(hints.columns).context("kmeans.columns")?;
        let skipped = places(hints.skip_columns).context("kmeans.skip_columns")?;

        let columns = table.columns(&header);
        let width = columns.len();
        let id_names =
            header.texts().take(width.min(header.width())).positions(|name| is_id_name(&name)).collect_vec();
        let headed = id_names.first().copied();
        let ids = match hints.id_column {
            Some(ids) => ids.then_some(0),
            None if width == 1 || hints.dim == Some(width) => None,
            None if !chosen.is_empty() || skipped.contains(&0) => {
                headed.or(has_names(&columns[0]).then_some(0)).filter(|place| !chosen.contains(place))
            }
            None => id_column(&columns, headed, !header.is_blank(), hints)?,
        };
        let is_extra = |place: usize| {
            let is_whole = columns[place].iter().all(|cell| integer(cell).is_some());
            let is_named =
                header.column(LABEL_NAMES) == Some(place) || (ids.is_some() && id_names.contains(&place));
            is_label(&columns[place]) || (is_whole && is_named)
        };
        let is_used = |place: usize| match chosen.is_empty() {
            true => Some(place) != ids && !is_extra(place),
            false => chosen.contains(&place),
        };
        let used = (0..width).map(|place| is_used(place) && !skipped.contains(&place)).collect_vec();
        let coordinates = Coordinates::new(used, &table.sample)?;
        let dim = coordinates.dim;
        ensure!(
            (1..=MAX_DIM).contains(&dim),
            "its rows have {dim} coordinates, and must have 1 to {MAX_DIM}"
        );
        Ok(Self { ids, coordinates })
    }
}

fn take_header(table: &mut Table, hints: Hints) -> anyhow::Result<Option<Row>> {
    let header = table.skip_headings(hints.header != Some(false));
    if header.is_some() || hints.header == Some(false) || table.sample.len() < 2 {
        return Ok(header);
    }
    if hints.header == Some(true) {
        return Ok(table.skip(1));
    }
    let integers = |row: &Row| -> Option<Vec<_>> {
        row.cells().take(row.width()).skip(is_text(row.cell(0)).into()).map(integer).collect()
    };
    // Years, wavelengths and pandas' 0, 1, 2 are whole numbers in order.
    let names = integers(&table.sample[0]).unwrap_or_default();
    let in_order = names.len() > 1 && (names.is_sorted_by(|a, b| a < b) || names.is_sorted_by(|a, b| a > b));
    let counts = names.len() > 2 && names.iter().zip(0..).all(|(&name, index)| name == index);
    let is_year = |name: &i128| (1900..2100).contains(name);
    let are_years = |row: &Row| integers(row).is_some_and(|cells| cells.iter().all(is_year));
    let stands_out = table.sample[1..].iter().all(|row| integers(row).is_none() || row.is_blank())
        || (are_years(&table.sample[0]) && !are_years(&table.sample[1]));
    ensure!(
        hints.dim.is_some() || !(in_order && (stands_out || counts)),
        "line {} may name the columns or be a point; set kmeans.header = true or false",
        table.sample[0].line
    );
    Ok(None)
}

fn id_column(
    columns: &[Vec<&[u8]>],
    headed: Option<usize>,
    has_header: bool,
    hints: Hints,
) -> anyhow::Result<Option<usize>> {
    const REMEDY: &str = "set kmeans.id_column = true or false";
    let is_fraction = |cell: &&[u8]| integer(cell).is_none() && is_number(cell);
    if let Some(place) = headed {
        let has_fractions = !has_names(&columns[place]) && columns[place].iter().any(is_fraction);
        ensure!(!has_fractions, "column {} is headed as ids are, but holds fractions; {REMEDY}", place + 1);
        return Ok(headed);
    }
    let Some(integers) = columns[0].iter().map(|cell| integer(cell)).collect::<Option<Vec<_>>>() else {
        return Ok(has_names(&columns[0]).then_some(0));
    };
    let counts = integers.iter().zip(integers[0].clamp(0, 1)..).all(|(&id, count)| id == count);
    if counts && (hints.dim.is_some() || (!has_header && columns[1..].iter().flatten().any(is_fraction))) {
        return Ok(Some(0));
    }
    // Ids can repeat by mistake.
    let distinct = 10 * integers.iter().unique().count() > 9 * integers.len();
    ensure!(
        hints.dim.is_some() || !distinct,
        "its first column has distinct whole numbers, which may be ids or coordinates; {REMEDY}"
    );
    Ok(None)
}
