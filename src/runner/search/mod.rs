//! A search, as an agenda that draws its runs one trial at a time.
//!
//! | Part | Job |
//! | --- | --- |
//! | `searcher`, `session` | All studies' trials, and one command's work on them: the budget, the turns and the records |
//! | `trials`, `checks` | One study's trials, and what is checked of its space beforehand |
//! | `sampler`, `tpe` | The values to try next |
//! | `pruner` | The scores that a trial must reach early on |
//! | `lag` | Which earlier trials those two may use, so that timing decides nothing |
//! | `objective`, `observation` | What came of a trial |
//! | `best` | `best.toml` |

mod best;
mod checks;
mod lag;
mod objective;
mod observation;
mod pruner;
mod sampler;
mod searcher;
mod session;
mod tpe;
mod trials;

pub use searcher::Searcher;
