//! Finds the phrases of a token file and joins them in place, as often as `corpus.phrases` says.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::dictionary::DictionaryBuilder;
use super::joiner::{Joiner, Pair};
use super::list::{Phrase, Phrases};
use super::pairs;
use super::score::Scorer;
use super::spelling::fits_a_token;
use super::token_file::TokenFile;
use crate::corpus::first_pass::{ChunkSpan, FirstPass, WorkSizes};
use crate::corpus::renumber::renumber;
use crate::corpus::sources::Preparation;
use crate::corpus::spill::Spill;
use crate::corpus::tokenise::DROPPED;

/// Leaves `file` and `counted` as if the text had been written with its phrases joined.
pub fn join_phrases(
    from: &Preparation,
    counted: &mut FirstPass,
    file: &File,
    folder: &Path,
    sizes: WorkSizes,
) -> Result<Phrases> {
    let observer = from.observer;
    let words = DictionaryBuilder::new();
    renumber(counted, |spill, counter| words.add(spill, counter), file, sizes, observer)?;
    let words = words.finish();
    // The other half of the ids is left for the phrases.
    ensure!(words.id_limit() < DROPPED as usize / 2, "there are too many distinct words for corpus.phrases");
    let mut tokens = TokenFile { file, length: counted.tokens, words, folder, sizes, observer };

    let mut phrases = Vec::new();
    for pass in 1..=from.settings.phrases {
        let found = find(&tokens, pass, &Scorer::new(from.settings, pass, tokens.length))?;
        let joiner = Joiner::new(&found, |word| tokens.words.find_or_add(word));
        tokens.join(&joiner)?;
        phrases.extend(found);
    }

    let span =
        |block: Range<u64>| ChunkSpan { start: block.start, tokens: block.count(), lane: 0, counter: 0 };
    counted.spans = tokens.blocks().map(span).collect();
    counted.tokens = tokens.length;
    counted.spills = vec![Spill::new(folder)?];
    counted.spills[0].save_words(tokens.words.words(), tokens.words.id_limit())?;
    Ok(Phrases(phrases))
}

/// The best come first.
fn find(tokens: &TokenFile, pass: usize, scorer: &Scorer) -> Result<Vec<Phrase>> {
    let counts = pairs::count(tokens, scorer)?;
    let count_of = |id| counts.compounds.get(&id).copied().unwrap_or_else(|| tokens.words.count(id));
    let phrase = |&(pair, count): &(Pair, u64)| {
        let score = scorer.score(count, pair.ids().map(count_of), counts.types)?;
        let words = pair.ids().map(|id| tokens.words.word(id));
        fits_a_token(words[0], words[1]).then(|| {
            let words = words.map(|word| String::from_utf8_lossy(word).into_owned());
            Phrase { pass, words, count, score }
        })
    };
    let mut phrases: Vec<_> = counts.candidates.par_iter().filter_map(phrase).collect();
    phrases.par_sort_unstable_by(|a, b| b.score.total_cmp(&a.score).then_with(|| a.words.cmp(&b.words)));
    Ok(phrases)
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::io::Read;

    use fastrand::Rng;
    use itertools::Itertools;

    use super::*;
    use crate::corpus::encode::encode_tokens;
    use crate::corpus::{LINE_START, StoredBytes, read_lines};
    use crate::spec::{CorpusSettings, PhraseScore, RunSpec};

    /// One pass as gensim makes it, on strings. It gives the lines that `phrases.txt` should have, in any order.
    fn naive_pass(lines: &mut [Vec<String>], pass: usize, settings: &CorpusSettings) -> Vec<String> {
        let pairs = lines.iter().flat_map(|line| line.iter().cloned().tuple_windows()).collect_vec();
        let spelled = pairs.iter().map(|(first, second)| format!("{first}_{second}"));
        let counts = lines.iter().flatten().cloned().chain(spelled).counts();
        let tokens = lines.iter().flatten().count() as f64;
        let least = settings.phrase_min_count.unwrap() as f64;
        let mut phrases = HashMap::new();
        for (first, second) in pairs {
            let [a, b, ab] = [&first, &second, &format!("{first}_{second}")].map(|key| counts[key] as f64);
            let score = match settings.phrase_score {
                PhraseScore::Word2phrase => (ab - least) / (a * b) * counts.len() as f64,
                PhraseScore::Npmi => {
                    libm::log(ab / tokens / (a / tokens * (b / tokens))) / -libm::log(ab / tokens)
                }
            };
            if ab >= least && score > settings.phrase_threshold[(pass - 1).min(1)] {
                phrases
                    .insert((first.clone(), second.clone()), format!("{pass} {first} {second} {ab} {score}"));
            }
        }
        for line in lines {
            let mut words = std::mem::take(line).into_iter().peekable();
            while let Some(word) = words.next() {
                let next = words.next_if(|next| phrases.contains_key(&(word.clone(), next.clone())));
                line.push([word].into_iter().chain(next).join("_"));
            }
        }
        phrases.into_values().collect()
    }

    #[test]
    fn any_division_of_the_work_gives_the_naive_phrases_and_new_text_is_joined_alike() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("text");
        let pairs = [("corpus.path", path.to_str().unwrap()), ("corpus.min_count", "1")];
        let run = RunSpec::from_pairs(&crate::models::CATALOG, "word2vec", &pairs).unwrap();
        let pieces =
            ["a", "b", "c", "a b", "a a a", "b c d", "a_b", "b_c", "a_b_c", "_", "é_", "fifteen.letters a"];
        let mut later_phrases = 0;
        for seed in 0..60 {
            let mut rng = Rng::with_seed(seed);
            let pieces = rng.choose_multiple(pieces, 7);
            let line = |_| (0..rng.usize(1..12)).map(|_| rng.choice(&pieces).unwrap()).join(" ");
            let text = (0..15).map(line).join("\n");
            std::fs::write(&path, &text).unwrap();
            let settings = CorpusSettings {
                phrases: rng.usize(1..4),
                phrase_score: if rng.bool() { PhraseScore::Npmi } else { PhraseScore::Word2phrase },
                phrase_threshold: vec![rng.f64() / 2.0, rng.f64() / 2.0],
                phrase_min_count: Some(rng.u64(1..4)),
                ..run.settings().corpus.clone()
            };
            let mut lines = text.lines().map(|line| line.split(' ').map_into().collect_vec()).collect_vec();
            let listed = (1..=settings.phrases).flat_map(|pass| naive_pass(&mut lines, pass, &settings));
            let listed = listed.sorted().collect_vec();
            later_phrases += listed.iter().filter(|line| !line.starts_with('1')).count();

            let sizes =
                WorkSizes { lanes: rng.usize(1..5), chunk_bytes: rng.usize(1..60), counter_bytes: 200 };
            let mut file = tempfile::tempfile().unwrap();
            let preparation = Preparation::new(&settings, &crate::io::Silent).unwrap();
            let encoded = encode_tokens(&preparation, &file, folder.path(), sizes).unwrap();
            assert_eq!(encoded.phrases.lines().skip(1).sorted().collect_vec(), listed, "seed {seed}");
            let mut tokens = vec![0u32; encoded.tokens as usize];
            file.read_exact(bytemuck::cast_slice_mut(&mut tokens)).unwrap();
            let vocabulary = &encoded.vocabulary;
            let word = |token: &u32| vocabulary.word((token & !LINE_START) as usize);
            let found = tokens.chunk_by(|_, next| next & LINE_START == 0);
            assert_eq!(
                found.map(|line| line.iter().map(word).collect_vec()).collect_vec(),
                lines,
                "seed {seed}"
            );
            let counts = vocabulary.words().zip(vocabulary.counts().iter().map(|&count| count as usize));
            assert_eq!(HashMap::from_iter(counts), lines.iter().flatten().map(String::as_str).counts());

            std::fs::write(folder.path().join("phrases.txt"), &encoded.phrases).unwrap();
            let phrases = Phrases::of_run(folder.path(), &settings).unwrap();
            let source = ("new".to_owned(), StoredBytes::of_file(&path));
            let compare = |_: &str, line: u64, words: &[&str]| {
                assert_eq!(words, lines[line as usize - 1], "seed {seed}");
                Ok(())
            };
            read_lines([source].into_iter(), &settings, &phrases, compare).unwrap();
        }
        assert!(later_phrases > 100);
    }
}
