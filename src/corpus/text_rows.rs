//! Some rows of a structured source, on their way from the thread that read them to the one that parses them.

use anyhow::{Context, Result, ensure};

use super::decode::Tally;
use super::structured::Batch;
use crate::spec::OnInvalid;

pub struct TextRows {
    pub batch: Batch,
    /// The source's name.
    pub name: String,
    pub tally: Tally,
    pub on_invalid: OnInvalid,
}

impl TextRows {
    /// Visits each row's text, with its number if that is not simply the next.
    pub fn for_each(self, mut visit: impl FnMut(Option<u64>, &str) -> Result<()>) -> Result<()> {
        let Self { batch, name, tally, on_invalid } = self;
        let mut visited = Ok(());
        let parsed = batch(&mut |number, bytes| {
            // Parquet's bytes and JSON's escapes have not been checked by a decoder.
            visited = match simdutf8::basic::from_utf8(bytes) {
                Ok(text) => visit(number, text),
                Err(_) => visit(number, &repaired(bytes, number, on_invalid, &tally)?),
            };
            ensure!(visited.is_ok());
            Ok(())
        });
        // The visitor's own error is not about this source.
        visited?;
        parsed.context(name)
    }
}

fn repaired(bytes: &[u8], row: Option<u64>, policy: OnInvalid, tally: &Tally) -> Result<String> {
    let row = row.map_or("a row".into(), |number| format!("row {number}"));
    ensure!(
        policy != OnInvalid::Error,
        "the text of {row} is not valid Unicode; set corpus.on_invalid to \"replace\" or \"skip\""
    );
    let mut text = String::new();
    for part in bytes.utf8_chunks() {
        text.push_str(part.valid());
        if !part.invalid().is_empty() {
            tally.add_invalid(policy, &mut text);
        }
    }
    Ok(text)
}
