//! Recognises the row of totals that people add below a table.

const NAMES: [&str; 6] = ["total", "totals", "grand total", "sum", "mean", "average"];

pub fn is_total_name(name: &str) -> bool {
    NAMES.iter().any(|known| name.trim_end_matches(':').eq_ignore_ascii_case(known))
}

/// The name does not settle it, since "total" is also a word. Spreadsheets round what they save.
pub fn is_total(values: &[f64], sums: &[f64], rows: usize) -> bool {
    let size: f64 = values.iter().map(|value| value.abs()).sum();
    let error = |divisor: f64| values.iter().zip(sums).map(move |(value, sum)| (value - sum / divisor).abs());
    let fits = |divisor| error(divisor).sum::<f64>() < 0.02 * size;
    // A single number may be near the mean by chance.
    rows > 1 && (fits(1.0) || (values.len() > 1 && fits(rows as f64)))
}
