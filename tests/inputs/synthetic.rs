use std::collections::HashSet;

use vecsweep::corpus::synthetic::{analogies, group_of, groups, similarities};

use super::*;

fn generated(words: usize, vocabulary: usize) -> Corpus {
    let words = format!("{words} words");
    let pairs = [("corpus.synthetic", &*words), ("corpus.synthetic_vocabulary", &vocabulary.to_string())];
    Sandbox::new().prepare(&[], &pairs).unwrap()
}

#[test]
fn it_has_the_words_asked_for_and_all_that_its_sets_use() {
    for (words, size) in [(1001, 16), (1000, 19), (5000, 2000), (100_003, 50_000)] {
        let corpus = generated(words, size);
        let vocabulary: HashSet<_> = corpus.vocabulary().words().collect();
        assert_eq!((corpus.tokens().len(), vocabulary.len()), (words, size));
        assert_eq!(vocabulary.iter().map(|word| group_of(word).unwrap()).unique().count(), groups(size));
        let [analogies, similarities] = [analogies, similarities].map(|set| set(size));
        let questions =
            analogies.lines().filter(|line| !line.starts_with(':')).flat_map(|line| line.split(' '));
        let pairs = similarities.lines().flat_map(|line| line.split('\t').take(2));
        let asked = questions.chain(pairs).collect_vec();
        assert!(asked.len() > 100 && asked.iter().all(|word| vocabulary.contains(word)));
    }
    assert_eq!([group_of("ocean"), group_of("ocean1x"), group_of("</s>")], [None; 3]);
}

#[test]
fn lines_keep_to_a_group_and_counts_are_skewed() {
    let corpus = generated(100_000, 2000);
    let largest_group = |line: Vec<&str>| line.into_iter().counts_by(group_of).into_values().max().unwrap();
    assert!((90_000..99_000).contains(&lines(&corpus).map(largest_group).sum::<usize>()));
    let counts = corpus.vocabulary().counts();
    assert!(counts[100] > 5 * counts[1500]);
    assert_eq!(corpus.digest(), "cb6b45a3c7cc6b886");
}
