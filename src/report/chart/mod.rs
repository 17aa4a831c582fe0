//! Draws charts as SVG, sized for one column of a paper.
//!
//! | Part | Job |
//! | --- | --- |
//! | `canvas` | SVG elements, legends and the style of each series |
//! | `text` | The width of text, and breaking it into lines |
//! | `scale` | Maps values to positions along an axis, and chooses its ticks |
//! | `lines` | Lines, markers and error bars over two axes |
//! | `panels` | One or several such charts as a figure, with its legend |
//! | `bars` | Horizontal bars |

mod bars;
mod canvas;
mod lines;
mod panels;
mod scale;
mod text;

pub use bars::{share_bars, stacked_bars};
pub use canvas::{Canvas, MAX_SERIES, MUTED, STYLES, SeriesStyle, opening};
pub use lines::{Chart, Mark, Series, Strip, Stroke};
pub use panels::draw_panels;
pub use scale::{Scale, spans};
