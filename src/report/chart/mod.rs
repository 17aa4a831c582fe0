//! Draws charts as SVG, sized for one column of a paper.

mod bars;
mod canvas;
mod lines;
mod scale;

pub use bars::stacked_shares;
pub use canvas::{MAX_SERIES, opening};
pub use lines::{Chart, Mark, Series, Stroke};
pub use scale::Scale;
