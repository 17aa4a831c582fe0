//! The width of text, and breaking it into lines. No font is at hand, and the reader's is not known.

const FONT_SIZE: f64 = 12.0;

/// For each printable ASCII character, the wider of DejaVu Sans and Helvetica, in hundredths of the font's size.
/// DejaVu Sans is what Linux draws where Helvetica is asked for.
const WIDTHS: [u8; 95] = [
    32, 41, 46, 84, 64, 96, 78, 28, 40, 40, 50, 84, 32, 37, 32, 34, 64, 64, 64, 64, 64, 64, 64, 64, 64, 64,
    34, 34, 84, 84, 84, 56, 102, 69, 69, 73, 78, 67, 62, 78, 76, 30, 50, 67, 56, 87, 75, 79, 67, 79, 73, 67,
    62, 74, 69, 99, 69, 67, 69, 40, 34, 40, 84, 56, 50, 62, 64, 55, 64, 62, 36, 64, 64, 28, 28, 58, 28, 98,
    64, 62, 64, 64, 42, 53, 40, 64, 60, 82, 60, 60, 53, 64, 34, 64, 84,
];
const OTHER_WIDTH: u8 = 100;

pub fn text_width(text: &str) -> f64 {
    let width = |c: char| WIDTHS.get((c as usize).wrapping_sub(32)).copied().unwrap_or(OTHER_WIDTH);
    text.chars().map(|c| f64::from(width(c))).sum::<f64>() * FONT_SIZE / 100.0
}

/// Breaks after a comma if it can, else after a space, and else anywhere. Empty text has no lines.
pub fn wrap(text: &str, room: f64) -> Vec<String> {
    let fits = |piece: &str| text_width(piece.trim_end()) <= room;
    let clauses = text.split_inclusive(", ");
    let words = clauses.flat_map(|clause| clause.split_inclusive(move |c| c == ' ' && !fits(clause)));
    let pieces = words.flat_map(|word| word.split_inclusive(move |_| !fits(word)));
    let mut lines: Vec<String> = Vec::new();
    for piece in pieces {
        match lines.last_mut().filter(|line| fits(&format!("{line}{piece}"))) {
            Some(line) => line.push_str(piece),
            None => lines.push(piece.into()),
        }
    }
    lines.iter().map(|line| line.trim_end().to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_fit_and_lose_nothing() {
        assert_eq!(wrap("dim = 100, window = 5", 130.0), ["dim = 100,", "window = 5"]);
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let text: String = (0..random.usize(..80))
                .filter_map(|_| random.choice("Wil, 한".chars().collect::<Vec<_>>()))
                .collect();
            let room = f64::from(random.u8(15..));
            let lines = wrap(&text, room);
            assert!(lines.iter().all(|line| text_width(line) <= room), "{lines:?}");
            assert_eq!(lines.concat().replace(' ', ""), text.replace(' ', ""));
        }
    }
}
