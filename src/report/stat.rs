//! A mean with its standard deviation, and numbers as labels show them.

use itertools::Itertools;

#[derive(Clone, Copy, Debug)]
pub struct Stat {
    pub mean: f64,
    /// The sample standard deviation, which one value does not have.
    pub std_dev: Option<f64>,
}

impl Stat {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let values = values.into_iter().filter(|value| value.is_finite()).collect_vec();
        let first = *values.first()?;
        let count = values.len() as f64;
        // Summing the differences keeps the mean of equal values exact.
        let mean = first + values.iter().map(|value| value - first).sum::<f64>() / count;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        let std_dev = Some((squares / (count - 1.0)).sqrt()).filter(|root| root.is_finite());
        mean.is_finite().then_some(Self { mean, std_dev })
    }

    pub fn exact(mean: f64) -> Self {
        Self { mean, std_dev: None }
    }

    pub fn divided_by(self, divisor: f64) -> Self {
        Self { mean: self.mean / divisor, std_dev: self.std_dev.map(|std_dev| std_dev / divisor) }
    }
}

/// Drops the noise that arithmetic leaves in the last digits.
pub fn rounded(number: f64) -> f64 {
    format!("{number:.9e}").parse().unwrap_or(number)
}

/// `200k` for 200,000.
pub fn abbreviated(number: f64) -> String {
    let suffixes = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let (scale, suffix) = suffixes.into_iter().find(|&(scale, _)| number.abs() >= scale).unwrap_or((1.0, ""));
    // Adding zero turns -0.0 into 0.0.
    let number = rounded(number / scale) + 0.0;
    let extreme = number != 0.0 && !(1e-4..1e4).contains(&number.abs());
    if extreme { format!("{:e}", rounded(number * scale)) } else { format!("{number}{suffix}") }
}
