//! The words that the sets use, with case folded, and where they stand in a vocabulary.

use foldhash::HashMap;

/// The number of a word, which is the same in any case.
pub type WordId = usize;

#[derive(Debug, Default)]
pub struct Lexicon {
    ids: HashMap<String, WordId>,
    /// Each word as a set first spelled it.
    pub spellings: Vec<String>,
}

/// Maps between a lexicon and the rows that take part.
pub struct WordRows {
    /// It holds `None` for a word that no set uses.
    pub id_of_row: Vec<Option<WordId>>,
    first_row_of_id: Vec<Option<usize>>,
}

impl Lexicon {
    pub fn intern(&mut self, word: &str) -> WordId {
        *self.ids.entry(word.to_uppercase()).or_insert_with(|| {
            self.spellings.push(word.into());
            self.spellings.len() - 1
        })
    }

    pub fn locate(&self, words: &[String]) -> WordRows {
        let id_of_row = Vec::from_iter(words.iter().map(|word| self.ids.get(&word.to_uppercase()).copied()));
        let mut first_row_of_id = vec![None; self.ids.len()];
        for (row, id) in id_of_row.iter().enumerate() {
            if let Some(id) = *id {
                first_row_of_id[id].get_or_insert(row);
            }
        }
        WordRows { id_of_row, first_row_of_id }
    }
}

impl WordRows {
    /// The row that supplies each word's vector, if all have one.
    pub fn rows<const N: usize>(&self, ids: [WordId; N]) -> Option<[usize; N]> {
        let rows = ids.map(|id| self.first_row_of_id[id]);
        rows.iter().all(Option::is_some).then(|| rows.map(Option::unwrap_or_default))
    }
}
