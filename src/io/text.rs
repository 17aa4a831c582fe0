//! Text on its way in from files that people save, and on its way out to spreadsheets.

use std::borrow::Cow;
use std::io;
use std::path::Path;

/// Reads UTF-8, or whatever a byte-order mark announces, and drops the mark.
pub fn read(path: &Path) -> io::Result<String> {
    let bytes = super::input::read(path)?;
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let line = text.split('\u{fffd}').next().unwrap_or_default().matches('\n').count() + 1;
        let message = format!("line {line} is not valid {}; save the file as UTF-8", encoding.name());
        return Err(io::Error::new(io::ErrorKind::InvalidData, message));
    }
    Ok(text.into_owned())
}

/// Puts an apostrophe before a cell that a spreadsheet would run as a formula.
pub fn spreadsheet_safe(cell: &str) -> Cow<'_, str> {
    let formula = cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@']);
    let number = cell.parse().is_ok_and(f64::is_finite);
    if formula && !number { format!("'{cell}").into() } else { cell.into() }
}

/// Undoes [`spreadsheet_safe`].
pub fn unguard(cell: &str) -> String {
    cell.strip_prefix('\'').filter(|bare| spreadsheet_safe(bare) == cell).unwrap_or(cell).to_owned()
}
