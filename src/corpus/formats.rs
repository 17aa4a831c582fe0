//! Parses a line of any `corpus.format` into its terms and their counts.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::counter::WordCounter;
use super::phrases::{Joiner, Phrases};
use super::tokenise::{LINE_START, MAX_TOKEN_BYTES, Tokeniser, Tokens, is_separator};
use super::vocab_format::whole_number;
use crate::spec::{CorpusFormat, CorpusSettings};

const MAX_DOCUMENT_TOKENS: u64 = 100_000_000;
const LDAC_HINT: &str = "corpus.format = \"ldac\" takes lines such as `2 17:1 40:3`";
const CONTEXTS_HINT: &str =
    "corpus.format = \"contexts\" takes lines such as `key<TAB>a <PHRASE> b ||| C=3 ||| …`";

#[derive(Default)]
pub struct LineParser {
    pub keeps_blank_lines: bool,
    pub counter: WordCounter,
    pub tokeniser: Tokeniser,
    /// The last line's terms, by their ids in `counter`. A term may be listed more than once.
    pub terms: Vec<(u32, u64)>,
    joiners: Vec<Joiner>,
    text: String,
    tokens: Tokens,
}

fn fields(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_separator).filter(|field| !field.is_empty())
}

/// Enough of a faulty field to find it by.
fn quoted(field: &str) -> String {
    format!("{:?}", field.chars().take(40).collect::<String>())
}

impl LineParser {
    pub fn new(phrases: &Phrases) -> Self {
        let mut parser = Self::default();
        parser.joiners = Joiner::of_each_pass(phrases, &mut parser.counter);
        parser
    }

    /// Gives the document's key, which only contexts have.
    pub fn parse<'a>(&mut self, line: &'a str, settings: &CorpusSettings) -> Result<&'a str> {
        self.terms.clear();
        let mut key = "";
        match settings.format {
            CorpusFormat::Lines | CorpusFormat::Jsonl | CorpusFormat::Table => {
                self.text.push_str(line);
                self.tokeniser.split(&mut self.text, settings.tokenize, &mut self.counter, &mut self.tokens);
                for joiner in &self.joiners {
                    joiner.join(&mut self.tokens.ids, |place| {
                        let (words, phrase) = joiner.ids(place);
                        words.into_iter().for_each(|word| *self.counter.count_mut(word) -= 1);
                        *self.counter.count_mut(phrase) += 1;
                    });
                }
                self.terms.extend(self.tokens.ids.iter().map(|id| (id & !LINE_START, 1)));
            }
            CorpusFormat::Ldac | CorpusFormat::Mm => self.parse_ldac(line).context(LDAC_HINT)?,
            CorpusFormat::Contexts => key = self.parse_contexts(line).context(CONTEXTS_HINT)?,
        }
        let tokens = self.terms.iter().fold(0, |sum, term| term.1.saturating_add(sum));
        let fits = tokens <= MAX_DOCUMENT_TOKENS;
        ensure!(fits, "a document may have {MAX_DOCUMENT_TOKENS} tokens; divide this one");
        Ok(key)
    }

    fn parse_ldac(&mut self, line: &str) -> Result<()> {
        let mut fields = fields(line).peekable();
        // The number of pairs is not needed.
        fields.next_if(|first| first.parse::<u64>().is_ok());
        for field in fields {
            let fault = || format!("{} is not `id:count` in whole numbers", quoted(field));
            let (id, count) = field.split_once(':').with_context(fault)?;
            let (id, count) = id.parse::<u64>().ok().zip(whole_number(count)).with_context(fault)?;
            self.add(&id.to_string(), count);
        }
        Ok(())
    }

    fn parse_contexts<'a>(&mut self, line: &'a str) -> Result<&'a str> {
        let (key, rest) = line.split_once('\t').context("there is no tab after the key")?;
        let mut parts = rest.trim_end_matches(is_separator).trim_end_matches("|||").split("|||");
        while let Some(context) = parts.next() {
            let context = fields(context).join(" ");
            ensure!(!context.is_empty(), "a context is missing");
            let count = parts.next().with_context(|| format!("{} has no count", quoted(&context)))?.trim();
            let fault = || format!("{} is not `C=` and a whole number", quoted(count));
            self.add(&context, count.strip_prefix("C=").and_then(whole_number).with_context(fault)?);
        }
        Ok(key.trim_matches(is_separator))
    }

    fn add(&mut self, term: &str, count: u64) {
        if term.len() > MAX_TOKEN_BYTES {
            self.tokeniser.too_long.add(term.as_bytes());
        } else if count > 0 {
            // A larger count is about to be refused, and must not overflow the counter first.
            let id = self.counter.add(term.as_bytes(), count.min(MAX_DOCUMENT_TOKENS));
            self.terms.push((id, count));
        }
    }
}
