//! What only a program knows of its training. It may print that in lines such as `@vecsweep train_s=12.5 epochs=5`.

use anyhow::{Context, bail};

const MARK: &str = "@vecsweep ";

#[derive(Debug, Default, PartialEq)]
pub struct Statement {
    /// The time without starting up, counting words and saving, which is what our own `train_s` measures.
    pub train_s: Option<f64>,
    pub epochs: Option<u64>,
    pub version: Option<String>,
    pub diverged: bool,
}

impl Statement {
    pub fn find_in(output: &str) -> anyhow::Result<Self> {
        let mut statement = Self::default();
        // A progress bar may have left its line unfinished.
        let lines = output.lines().filter_map(|line| Some(line.split_once(MARK)?.1));
        for field in lines.flat_map(str::split_whitespace) {
            let invalid = || {
                format!(
                    "the program printed `{MARK}{field:.60}`; use train_s=SECONDS, epochs=COUNT, version=TEXT or diverged"
                )
            };
            match field.split_once('=') {
                Some(("train_s", text)) => {
                    let seconds =
                        text.parse().ok().filter(|seconds: &f64| seconds.is_finite() && *seconds > 0.0);
                    statement.train_s = Some(seconds.with_context(invalid)?);
                }
                Some(("epochs", text)) => statement.epochs = Some(text.parse().with_context(invalid)?),
                Some(("version", text)) => statement.version = Some(text.into()),
                None if field == "diverged" => statement.diverged = true,
                _ => bail!(invalid()),
            }
        }
        Ok(statement)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_found_among_other_output_and_nonsense_is_refused() {
        let found =
            Statement::find_in("epochs=9\n\r99%@vecsweep train_s=1.5\r\n@vecsweep epochs=3 version=4.4");
        let expected =
            Statement { train_s: Some(1.5), epochs: Some(3), version: Some("4.4".into()), diverged: false };
        assert_eq!(found.unwrap(), expected);
        for field in ["train_s=nan", "train_s=0", "train_s=1,5", "epochs=-1", "epoch=3"] {
            assert!(Statement::find_in(&format!("{MARK}{field}")).is_err(), "{field}");
        }
    }
}
