//! Joins words that often stand side by side, as in `new_york`. The phrases are those of gensim's `Phrases`.
//!
//! | Part | Job |
//! | --- | --- |
//! | `passes` | Finding the phrases and joining them, pass by pass |
//! | `token_file`, `dictionary` | The tokens and the words between the passes |
//! | `pairs` | Counting pairs of neighbours in bounded memory |
//! | `score` | word2phrase's score and NPMI |
//! | `joiner` | Replacing the pairs among tokens by their phrases |
//! | `list`, `spelling` | The file of phrases, and how one is written |

mod dictionary;
mod joiner;
mod list;
mod pairs;
mod passes;
mod score;
mod spelling;
mod token_file;

pub use joiner::Joiner;
pub use list::{PHRASES, Phrases, phrases_output};
pub use passes::join_phrases;
pub use score::check_settings;
