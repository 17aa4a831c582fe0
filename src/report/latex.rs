//! A table as LaTeX, cut into as many tabulars as it takes for each to fit a page.

use std::ops::Range;

use itertools::Itertools;

/// In points of a 10-point font. It fits the text of the standard classes at 10, 11 and 12 points.
const PAGE_WIDTH: f64 = 330.0;
const PAGE_LINES: usize = 34;
const COLUMN_GAP: f64 = 12.0;
/// A longer cell is broken into lines.
const WIDEST_CELL: f64 = 110.0;
/// A heading of this width is never broken.
const NARROWEST_HEADING: f64 = 25.0;
/// Labels that are wider than this in all are not repeated, and the rows are numbered instead.
const WIDEST_LABELS: f64 = 200.0;

struct Column {
    /// The heading and then the cells, each as its lines.
    cells: Vec<Vec<String>>,
    alignment: char,
    /// With the gap that follows it.
    width: f64,
}

impl Column {
    fn new(heading: &str, cells: impl Iterator<Item = String>, alignment: char) -> Self {
        let mut cells = cells.map(|cell| wrap(&cell, WIDEST_CELL)).collect_vec();
        let widest =
            |cells: &[Vec<String>]| cells.iter().flatten().map(|line| width(line)).fold(0.0, f64::max);
        let longest_word = heading.split_inclusive([' ', '.']).map(width).fold(NARROWEST_HEADING, f64::max);
        cells.insert(0, wrap(heading, widest(&cells).max(longest_word).min(WIDEST_CELL)));
        Self { width: widest(&cells) + COLUMN_GAP, cells, alignment }
    }

    fn cell(&self, row: usize) -> String {
        match &self.cells[row][..] {
            [line] => escape(line),
            lines => {
                // A heading stands on the rule below it, and a cell hangs from the first line of its row.
                let anchor = if row == 0 { 'b' } else { 't' };
                let lines = lines.iter().map(|line| escape(line)).join("\\\\");
                format!("\\begin{{tabular}}[{anchor}]{{@{{}}{}@{{}}}}{lines}\\end{{tabular}}", self.alignment)
            }
        }
    }
}

/// Every part repeats the heading and the `label_columns`. The cells must be free of control characters.
pub fn tabulars(header: &[String], rows: &[Vec<String>], label_columns: usize) -> String {
    let column = |(index, heading): (usize, &String)| {
        let is_label = index < label_columns;
        let heading = if is_label { short_key(heading, header) } else { heading };
        let alignment = if is_label { 'l' } else { 'r' };
        Column::new(heading, rows.iter().map(|row| row[index].clone()), alignment)
    };
    let mut columns = header.iter().enumerate().map(column).collect_vec();
    let total = |columns: &[Column]| columns.iter().map(|column| column.width).sum::<f64>();
    let mut repeated = label_columns;
    if total(&columns) - COLUMN_GAP > PAGE_WIDTH && total(&columns[..repeated]) > WIDEST_LABELS {
        columns.insert(0, Column::new("Row", (1..=rows.len()).map(|row| row.to_string()), 'r'));
        repeated = 1;
    }
    let (labels, others) = columns.split_at(repeated);
    let room = PAGE_WIDTH + COLUMN_GAP - total(labels);
    let across = pack(others.iter().map(|column| column.width), room);
    let lines = |row: usize| columns.iter().map(|column| column.cells[row].len()).max().unwrap_or(1) as f64;
    let down = pack((1..=rows.len()).map(lines), PAGE_LINES as f64 - lines(0));
    let parts = down.into_iter().cartesian_product(across);
    let parts = parts.map(|(rows, part)| tabular(&labels.iter().chain(&others[part]).collect_vec(), rows));
    parts.collect_vec().join("\n\\medskip\n")
}

/// A key without its table, unless another heading would then look the same.
fn short_key<'a>(key: &'a str, header: &[String]) -> &'a str {
    let name = key.rsplit('.').next().unwrap_or(key);
    let alike = header.iter().filter(|other| other.rsplit('.').next() == Some(name));
    if alike.count() == 1 { name } else { key }
}

fn tabular(columns: &[&Column], rows: Range<usize>) -> String {
    let line = |row: usize| format!("{} \\\\\n", columns.iter().map(|column| column.cell(row)).join(" & "));
    format!(
        "\\noindent\\begin{{tabular}}{{@{{}}{}@{{}}}}\n\\toprule\n{}\\midrule\n{}\\bottomrule\n\\end{{tabular}}\n",
        columns.iter().map(|column| column.alignment).collect::<String>(),
        line(0),
        rows.map(|row| line(row + 1)).join(""),
    )
}

/// Divides a sequence of sizes into one or more ranges, each as long as fits into `room`.
fn pack(sizes: impl Iterator<Item = f64>, room: f64) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let (mut current, mut used) = (0..0, 0.0);
    for size in sizes {
        if used + size > room && !current.is_empty() {
            ranges.push(current.clone());
            (current.start, used) = (current.end, 0.0);
        }
        current.end += 1;
        used += size;
    }
    ranges.push(current);
    ranges
}

/// Breaks a line after a space, a dot or a slash, and elsewhere only if a word is too wide.
fn wrap(text: &str, room: f64) -> Vec<String> {
    let pieces = text.split_inclusive([' ', '.', '/']).flat_map(|word| match width(word) > room {
        true => word.split_inclusive(|_| true).collect(),
        false => vec![word],
    });
    let pieces = pieces.collect_vec();
    let lines = pack(pieces.iter().map(|piece| width(piece)), room);
    lines.into_iter().map(|line| pieces[line].concat().trim_end().to_owned()).collect()
}

/// At least the width in Computer Modern at 10 points.
fn width(text: &str) -> f64 {
    let width = |c| match c {
        '.' | ',' | ':' | ';' | 'i' | 'l' => 3.0,
        ' ' | '-' | '_' | '(' | ')' | '[' | ']' | 'f' | 'j' | 'r' | 's' | 't' => 4.0,
        '0'..='9' | '/' | 'a' | 'c' | 'e' | 'g' | 'o' | 'z' => 5.0,
        'm' | 'w' | '%' | '#' => 8.5,
        'a'..='z' => 5.75,
        'M' | 'W' | '\u{100}'.. => 10.5,
        _ => 8.0,
    };
    text.chars().map(width).sum()
}

fn escape(text: &str) -> String {
    let escape = |c| match c {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{c}"),
        // At the start of a row, the `\\` before would take these as its argument.
        '[' | '*' => format!("{{{c}}}"),
        '\\' => "\\textbackslash{}".into(),
        '~' => "\\textasciitilde{}".into(),
        '^' => "\\textasciicircum{}".into(),
        '<' => "\\textless{}".into(),
        '>' => "\\textgreater{}".into(),
        '|' => "\\textbar{}".into(),
        // The default fonts would curl these, or join them with their neighbours.
        '`' => "\\textasciigrave{}".into(),
        '"' => "\\texttt{\"}".into(),
        '±' => "$\\pm$".into(),
        _ => c.to_string(),
    };
    let escaped: String = text.chars().map(escape).collect();
    // Two or three hyphens would become one dash.
    escaped.replace("--", "-{}-").replace("--", "-{}-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_of_any_shape_keeps_every_cell_and_fits_the_page() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let (columns, rows) = (random.usize(1..16), random.usize(0..80));
            let labels = random.usize(0..=columns);
            let header = (0..columns).map(|column| format!("h{column}")).collect_vec();
            let cell =
                |row: usize, column: usize| format!("x{row:02}x{column:02}{}x", "0".repeat(column % 9));
            let cells =
                (0..rows).map(|row| (0..columns).map(|column| cell(row, column)).collect_vec()).collect_vec();
            let text = tabulars(&header, &cells, labels);
            assert!(cells.iter().flatten().all(|cell| text.contains(cell)));
            for part in text.split("\\medskip") {
                let lines = part.lines().filter_map(|line| line.strip_suffix(" \\\\")).collect_vec();
                let needed =
                    |line: &&str| line.split(" & ").map(|cell| width(cell) + COLUMN_GAP).sum::<f64>();
                assert!(lines.len() <= PAGE_LINES, "{part}");
                assert!(lines.iter().all(|line| needed(line) - COLUMN_GAP <= PAGE_WIDTH), "{part}");
            }
        }
    }

    #[test]
    fn long_text_is_broken_where_a_reader_would() {
        assert_eq!(wrap("word2vec.learning_rate", 60.0), ["word2vec.", "learning_rate"]);
        assert_eq!(wrap("0123456789", 20.0), ["0123", "4567", "89"]);
        assert_eq!(wrap("", 20.0), [""]);
    }
}
