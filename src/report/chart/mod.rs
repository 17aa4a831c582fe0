//! Draws charts as SVG, sized for one column of a paper.
//!
//! | Part | Job |
//! | --- | --- |
//! | `canvas` | SVG elements, legends and the style of each series |
//! | `scale` | Maps values to positions along an axis, and chooses its ticks |
//! | `lines` | Lines, markers and error bars over two axes |
//! | `bars` | Stacked horizontal bars |

mod bars;
mod canvas;
mod lines;
mod scale;

pub use bars::stacked_bars;
pub use canvas::{Canvas, MAX_SERIES, opening};
pub use lines::{Chart, Mark, Series, Stroke};
pub use scale::{Scale, spans};
