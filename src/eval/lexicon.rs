//! The words that the sets use, with case folded, and where they stand in a vocabulary.

use foldhash::HashMap;

/// A word, whatever its case.
pub type Form = usize;

#[derive(Debug, Default)]
pub struct Lexicon(HashMap<String, Form>);

/// A lexicon laid over the rows that take part.
pub struct Known {
    /// By row; `None` for a word that no set uses.
    pub form_of_row: Vec<Option<Form>>,
    first_row_of_form: Vec<Option<usize>>,
}

impl Lexicon {
    pub fn intern(&mut self, word: &str) -> Form {
        let next = self.0.len();
        *self.0.entry(word.to_uppercase()).or_insert(next)
    }

    pub fn locate(&self, words: &[String]) -> Known {
        let form_of_row: Vec<_> =
            words.iter().map(|word| self.0.get(&word.to_uppercase()).copied()).collect();
        let mut first_row_of_form = vec![None; self.0.len()];
        for (row, form) in form_of_row.iter().enumerate() {
            if let Some(form) = *form {
                first_row_of_form[form].get_or_insert(row);
            }
        }
        Known { form_of_row, first_row_of_form }
    }
}

impl Known {
    /// The row that supplies each form's vector, if all have one.
    pub fn rows<const N: usize>(&self, forms: [Form; N]) -> Option<[usize; N]> {
        let rows = forms.map(|form| self.first_row_of_form[form]);
        rows.iter().all(Option::is_some).then(|| rows.map(Option::unwrap_or_default))
    }
}
