//! A table of text, rendered for a terminal, CSV, Markdown or LaTeX with its cells kept as text.

use comfy_table::{CellAlignment, presets};
use itertools::Itertools;
use serde::Serialize;

use super::latex;
use crate::io::text::spreadsheet_safe;

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Style {
    #[default]
    Terminal,
    Csv,
    Markdown,
    Latex,
}

impl Style {
    /// A line that names the table below it.
    pub fn heading(self, name: &str) -> String {
        match self {
            Self::Terminal | Self::Csv => format!("{}\n", one_line(name)),
            Self::Markdown => format!("## {}\n\n", markdown(name)),
            Self::Latex => format!("% {}\n", one_line(name)),
        }
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Table {
    pub header: Vec<String>,
    /// An empty cell is unknown.
    pub rows: Vec<Vec<String>>,
    /// The leading columns that hold names. The others hold numbers, and are aligned right.
    pub label_columns: usize,
}

impl Table {
    pub fn new(header: &[&str], label_columns: usize) -> Self {
        Self { header: header.iter().map(|&name| name.to_owned()).collect(), rows: Vec::new(), label_columns }
    }

    pub(super) fn push_column(&mut self, name: &str, cells: impl Iterator<Item = String>) {
        self.header.push(name.to_owned());
        for (row, cell) in cells.enumerate() {
            self.rows.resize_with(self.rows.len().max(row + 1), Vec::new);
            self.rows[row].push(cell);
        }
    }

    pub(super) fn push_numbers(&mut self, name: &str, numbers: Vec<Option<f64>>, format: fn(f64) -> String) {
        self.push_column(name, numbers.iter().map(|number| number.map(format).unwrap_or_default()));
    }

    pub fn render(&self, style: Style) -> String {
        match style {
            Style::Terminal => self.terminal(),
            Style::Csv => self.csv(),
            Style::Markdown => self.markdown(),
            Style::Latex => self.latex(),
        }
    }

    fn alignments<T: Copy>(&self, label: T, number: T) -> impl Iterator<Item = T> {
        (0..self.header.len()).map(move |column| if column < self.label_columns { label } else { number })
    }

    fn terminal(&self) -> String {
        let mut table = comfy_table::Table::new();
        let cells = |row: &[String]| row.iter().map(|cell| one_line(cell)).collect_vec();
        table.load_style(presets::NOTHING);
        table.set_header(cells(&self.header).iter().map(|name| name.replace(" (", "\n(")));
        table.add_rows(self.rows.iter().map(|row| cells(row)));
        let sides = self.alignments(CellAlignment::Left, CellAlignment::Right);
        for (column, side) in table.column_iter_mut().zip(sides) {
            column.set_padding((0, 2)).set_cell_alignment(side);
        }
        table.trim_fmt() + "\n"
    }

    fn csv(&self) -> String {
        let mut writer = csv::Writer::from_writer(Vec::new());
        for row in [&self.header].into_iter().chain(&self.rows) {
            let cells = row.iter().map(|cell| spreadsheet_safe(cell).into_owned());
            writer.write_record(cells).expect("rows are as long as the header");
        }
        String::from_utf8_lossy(&writer.into_inner().expect("writing to memory")).into_owned()
    }

    fn markdown(&self) -> String {
        let line = |row: &Vec<String>| format!("| {} |\n", row.iter().map(|cell| markdown(cell)).join(" | "));
        let rule = format!("| {} |\n", self.alignments("---", "---:").join(" | "));
        [line(&self.header), rule].into_iter().chain(self.rows.iter().map(line)).collect()
    }

    fn latex(&self) -> String {
        let cells = |row: &Vec<String>| row.iter().map(|cell| one_line(cell)).collect_vec();
        latex::tabulars(&cells(&self.header), &self.rows.iter().map(cells).collect_vec(), self.label_columns)
    }
}

/// Control characters would break a row, steer a terminal or make an SVG invalid.
pub fn one_line(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ")
}

fn markdown(cell: &str) -> String {
    let escape = |c| "\\`*_[]<>|&~$".contains(c).then_some('\\').into_iter().chain([c]);
    one_line(cell).chars().flat_map(escape).collect()
}
