//! How far a centre word's context reaches.

use anyhow::ensure;

use super::settings::{Window, Word2VecSettings};
use crate::corpus::LINE_START;

/// With `window = "all"` a line costs the square of its length. A longer one is a whole text, and would take hours.
pub const MAX_LINE_FOR_ALL: usize = 10_000;

#[derive(Clone, Copy)]
pub struct Reach {
    /// The farthest context word.
    pub most: u32,
    /// The same for an ordinary line. It is less than `most` if the window is the line.
    pub typical: u32,
    /// Whether each centre draws a radius up to `most`.
    pub shrinks: bool,
}

impl Reach {
    pub fn shrinking(most: u32) -> Self {
        Self { most, typical: most, shrinks: true }
    }

    pub fn of(settings: &Word2VecSettings, tokens: &[u32]) -> anyhow::Result<Self> {
        if let Window::Radius(most) = settings.window {
            return Ok(Self { shrinks: settings.shrink_window, ..Self::shrinking(most) });
        }
        let mut longest = 0;
        let mut pairs = 0;
        for line in tokens.chunk_by(|_, &next| next < LINE_START) {
            ensure!(
                line.len() <= MAX_LINE_FOR_ALL,
                "word2vec.window = \"all\" takes lines of up to {MAX_LINE_FOR_ALL} words, and the corpus has one \
                 of {}: cut its lines, or give the window a number",
                line.len()
            );
            longest = longest.max(line.len());
            pairs += line.len() * (line.len() - 1);
        }
        let typical = pairs.div_ceil(2 * tokens.len()).max(1);
        Ok(Self { most: (longest - 1).max(1) as u32, typical: typical as u32, shrinks: false })
    }

    /// The context words of an average centre, if no line's end is near.
    pub fn mean_context(self) -> u32 {
        if self.shrinks { self.typical + 1 } else { 2 * self.typical }
    }
}
