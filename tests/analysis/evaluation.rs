use std::path::Path;

use itertools::Itertools;
use proptest::prelude::*;
use tempfile::tempdir;
use vecsweep::eval::{Score, Sets};
use vecsweep::vectors::{Query, Vectors, cosine};

use crate::{mutate, seeded, stderr, stdout, utf16, vecsweep, write};

const VECTORS: &str = "man 1 0 0\nwoman 1 1 0\nKing 1 0 1\nqueen 1 1 1\napple -1 0 0.2\n";
const ANALOGIES: &str = ": royal\nman woman king queen\nman king woman apple\n: other\nman woman boy girl\n";
const PAIRS: &str = "king\tqueen\t8.5\nman\twoman\t9\nman\tapple\t1.25\nman\tpear\t2\n";

fn with_files() -> tempfile::TempDir {
    let folder = tempdir().unwrap();
    for (name, content) in [("v.txt", VECTORS), ("a.txt", ANALOGIES), ("p.txt", PAIRS)] {
        write(folder.path(), name, content);
    }
    folder
}

fn score(analogies: impl AsRef<[u8]>, pairs: impl AsRef<[u8]>) -> anyhow::Result<(Vec<Score>, usize)> {
    let folder = tempdir().unwrap();
    let sets =
        Sets::read(&[write(folder.path(), "a.txt", analogies)], &[write(folder.path(), "p.txt", pairs)])?;
    let vectors = Vectors::read(&write(folder.path(), "v.txt", VECTORS))?;
    Ok((sets.score(&vectors, 100), sets.warnings().len()))
}

#[test]
fn eval_prints_scores_with_coverage_and_limit() {
    let folder = with_files();
    let eval = |limit| {
        let sets =
            ["--analogies", "a.txt", "--similarity", "p.txt", "--format", "csv", "--restrict-vocab", limit];
        stdout(vecsweep(folder.path()).args(["eval", "v.txt"]).args(sets))
    };
    let expected = "set,section,score,pearson,coverage,covered,total,restrict_vocab\n\
        a,,50.00,,66.67,2,3,9\na,royal,50.00,,100.00,2,2,9\na,other,,,0.00,0,1,9\np,,50.00,99.37,75.00,3,4,9\n";
    assert_eq!(eval("9"), expected);
    assert!(eval("2").contains("\na,,,,0.00,0,3,2\n") && eval("2").ends_with("\np,,,,25.00,1,4,2\n"));
    stderr(vecsweep(folder.path()).args(["eval", "v.txt"]), 2);
}

#[test]
fn a_set_may_be_piped_in_but_nothing_endless_is_waited_for() {
    let folder = with_files();
    rustix::fs::mkfifoat(rustix::fs::CWD, folder.path().join("fifo"), 0o600.into()).unwrap();
    let eval = |vectors: &str, set: &str| {
        let mut command = vecsweep(folder.path());
        command.args(["eval", vectors, "--similarity", set]).timeout(std::time::Duration::from_secs(120));
        command
    };
    assert!(stdout(eval("v.txt", "/dev/stdin").write_stdin(PAIRS)).contains("99.37"));
    assert!(stderr(&mut eval("v.txt", "fifo"), 1).contains("fifo: it is a pipe that nothing writes to"));
    assert!(stderr(&mut eval("v.txt", "/dev/zero"), 1).contains("/dev/zero: it is a device"));
    assert!(stderr(&mut eval("/dev/zero", "p.txt"), 1).contains("/dev/zero: it is a device"));
}

#[test]
fn near_lists_neighbours_and_answers_analogies() {
    let folder = with_files();
    let query =
        ["near", "v.txt", "king", "--analogy", "man", "woman", "king", "--top", "1", "--format", "csv"];
    let expected = "query,word,cosine\nKing,queen,0.8165\nwoman - man + King,queen,0.9753\n";
    assert_eq!(stdout(vecsweep(folder.path()).args(query)), expected);
    let message = stderr(vecsweep(folder.path()).args(["near", "v.txt", "quen"]), 1);
    assert!(message.contains("did you mean \"queen\""));
}

#[test]
fn a_run_folder_stands_for_its_vectors() {
    let folder = with_files();
    let spec =
        "[corpus]\nsynthetic = \"2k words\"\nsynthetic_vocabulary = 16\n[word2vec]\ndim = 4\nepochs = 1\n";
    write(folder.path(), "s.toml", spec);
    let train = |format: &str| {
        let mut command = vecsweep(folder.path());
        command.env("VECSWEEP_CACHE", folder.path().join("cache"));
        stdout(command.args(["run", "s.toml", "--set", &format!("output.format={format}")]));
        let entries = std::fs::read_dir(folder.path().join("results/s")).unwrap();
        entries.map(|entry| entry.unwrap().path()).find(|path| path.is_dir()).unwrap()
    };
    let commands = |path: &Path| {
        [["near", "ocean0"], ["eval", "--similarity=p.txt"]].map(|[name, query]| {
            let mut command = vecsweep(folder.path());
            command.arg(name).arg(path).arg(query);
            command
        })
    };
    let run = train("none");
    for (path, remedy) in [(&*run, "output.format is \"none\""), (folder.path(), "the folder of one run")] {
        for mut command in commands(path) {
            let message = stderr(&mut command, 1);
            assert!(message.contains(remedy) && !message.contains("vectors.bin"), "{message}");
        }
    }
    train("npy");
    let printed = |path: &Path| commands(path).map(|mut command| stdout(&mut command));
    assert_eq!(printed(&run), printed(&run.join("vectors.npy")));
}

#[test]
fn eval_points_from_a_sense_file_to_the_vectors() {
    let folder = with_files();
    let binary = [b"1 2 2\nbank 2 ", bytemuck::cast_slice(&[0.5f32; 6]), b"\n"].concat();
    for (name, content) in
        [("senses.bin", &binary[..]), ("renamed.txt", b"1 2 2\nbank 2\n0.5 1 2\n0.5 3 4\n")]
    {
        write(folder.path(), name, content);
        let message = stderr(vecsweep(folder.path()).args(["eval", name, "--similarity=p.txt"]), 1);
        assert!(message.contains("is a sense file") && message.contains("vectors.bin"), "{message}");
    }
}

#[test]
fn neighbours_are_those_of_a_naive_search_and_ties_go_to_the_earlier_row() {
    let mut random = fastrand::Rng::with_seed(3);
    let (rows, distinct, dim) = (1300, 90, 21);
    let mut matrix = (0..distinct * dim).map(|_| random.f32() - 0.5).collect_vec();
    matrix[..dim].fill(0.0);
    matrix[dim..2 * dim].iter_mut().for_each(|value| *value *= 1e38);
    let vectors = Vectors::from_rows(rows, dim, |row| ("w", &matrix[row % distinct * dim..][..dim]));
    let queries = [1, 7, 1299].map(|row| Query { plus: vec![vectors.row(row)], minus: Vec::new() });
    for (threads, count) in [(1, 0), (1, 20), (3, 1), (3, 40), (2, usize::MAX)] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        for (query, found) in queries.iter().zip(pool.install(|| vectors.nearest_to_each(&queries, count))) {
            let closeness = |row: usize| cosine(query.plus[0], vectors.row(row));
            let others = 0..rows;
            let naive = others.sorted_by(|&a, &b| closeness(b).total_cmp(&closeness(a))).take(count);
            assert_eq!(found.iter().map(|near| near.row).collect_vec(), naive.collect_vec());
            assert!(found.iter().all(|near| (near.cosine - closeness(near.row)).abs() < 1e-6));
        }
    }
}

#[test]
fn sets_as_people_save_them_score_alike() {
    let score = |analogies, pairs| score(analogies, pairs).unwrap().0;
    let score_text = |analogies: String, pairs: String| score(analogies.into_bytes(), pairs.into_bytes());
    let clean = score(ANALOGIES.into(), PAIRS.into());
    let changes: [fn(&str) -> String; 10] = [
        |text| text.replace('\n', "\r\n"),
        |text| text.replace('\n', "\r"),
        |text| format!("\u{feff}{}", text.trim_end()),
        |text| text.replace("man", "MAN").replace('\t', "  "),
        |text| format!("My set\n# made in May\n\n{}", text.replace('\n', "\n\n")),
        |text| text.replace(['\t', ' '], ",").replace(":,", ": ").replace('\n', ",,\n,,,\n"),
        |text| text.replace(['\t', ' '], ";").replace(":;", ": ").replace('.', ","),
        |text| text.replace(' ', "\t"),
        |text| text.replace(' ', "\u{a0}"),
        |text| {
            format!("\"{}", text.replace(['\t', ' '], "\",\"").replace('\n', "\"\n\""))
                .replace(":\",\"", ": ")
                .strip_suffix('"')
                .unwrap()
                .to_owned()
        },
    ];
    for change in changes {
        assert_eq!(score_text(change(ANALOGIES), change(PAIRS)), clean, "{}", change(ANALOGIES));
    }
    assert_eq!(score(utf16(ANALOGIES), utf16(PAIRS)), clean);
    let rows = || PAIRS.lines().map(|line| line.split('\t').collect_vec());
    let titled = format!("Ratings of 2024\nWord 1\tWord 2\tHuman (mean)\n{PAIRS}");
    let with_tags = rows().map(|row| format!("{}\t{}\tN\t{}\t7\n", row[0], row[1], row[2])).join("");
    let indexed = rows().enumerate().map(|(index, row)| format!("{index},{}\n", row.join(","))).join("");
    let reversed = rows().map(|row| row.iter().rev().join(",") + "\n").join("");
    for pairs in [
        titled,
        rows().map(|row| format!("{}\t{}\tV\t{}\tNONE\n", row[0], row[1], row[2])).join(""),
        format!(
            "word1,word2,r1,mean\n{}a,b,3,NA\n",
            rows().map(|row| format!("{},{},1,{}\n", row[0], row[1], row[2])).join("")
        ),
        format!(",0,1,2\n{indexed}"),
        format!("word1\tword2\tscore\n{}", indexed.replace(',', "\t")),
        format!("sim,word2,word1\n{reversed}"),
        format!("word1\tword2\tPOS\tscore\tsd\n{with_tags}"),
        format!(",word1,word2,sim\n{indexed}"),
    ] {
        assert_eq!(score_text(format!("a b c d\n{ANALOGIES}"), pairs.clone()), clean, "{pairs}");
    }
}

#[test]
fn bad_sets_are_refused_and_bad_lines_are_told_of() {
    let (clean, _) = score(ANALOGIES, PAIRS).unwrap();
    let with_bad_lines = score(format!("{ANALOGIES}only three words\n"), format!("a\tb\tn/a\n{PAIRS}"));
    assert_eq!(with_bad_lines.unwrap(), (clean.clone(), 2));
    for total in ["Total\t\t20.75", "Mean\t\t5.19"] {
        assert_eq!(score(ANALOGIES, format!("{PAIRS}{total}\n")).unwrap(), (clean.clone(), 1), "{total}");
    }
    assert_eq!(score(ANALOGIES, format!("{PAIRS}total\tsum\t9\n")).unwrap().1, 0);
    let error = |analogies, pairs| format!("{:#}", score(analogies, pairs).unwrap_err());
    assert!(error(PAIRS, PAIRS).contains("a.txt: no line holds the four words"));
    assert!(error(ANALOGIES, ANALOGIES).contains("p.txt: no line holds two words"));
    assert!(error(ANALOGIES, "king,queen,8,5\n").contains("columns 3, 4 could hold the rating"));
    let same_name = Sets::read(&["x/a.txt".into()], &["y/a.tsv".into()]);
    assert!(same_name.unwrap_err().to_string().contains("rename one"));
}

#[test]
fn columns_are_found_in_the_header_or_named_by_the_user() {
    let by_pandas = ",section,a,b,c,d\n0,royal,man,woman,king,queen\n1,royal,man,king,woman,apple\n2,other,man,woman,boy,girl\n";
    assert_eq!(score(by_pandas, PAIRS).unwrap(), score(ANALOGIES, PAIRS).unwrap());
    let folder = with_files();
    write(folder.path(), "r.csv", format!("x,y,gold,sd\n{}", PAIRS.replace('\t', ",").replace('\n', ",1\n")));
    let eval = |columns: &[&str]| {
        let mut command = vecsweep(folder.path());
        command.args(["eval", "v.txt", "--similarity=r.csv", "--similarity=p.txt"]).args(columns);
        command
    };
    assert!(stderr(&mut eval(&[]), 1).contains("--similarity-columns"));
    assert_eq!(stdout(&mut eval(&["--similarity-columns=x,2,gold"])).matches("99.37").count(), 2);
}

#[test]
fn tied_ratings_share_their_rank() {
    // Ranks (4, 3, 2, 1) against (3.5, 3.5, 1, 2) correlate at 3.5 / sqrt(5 * 4.5).
    let (scores, _) = score(ANALOGIES, "king queen 5\nman woman 5\nman queen 1\nman apple 2\n").unwrap();
    assert!((scores[1].score.unwrap() - 73.786).abs() < 1e-3, "{scores:?}");
}

/// gensim's rule, one question at a time.
fn naive_answer(vectors: &Vectors, limit: usize, given: [&str; 3]) -> String {
    let form = |row: usize| vectors.words()[row].to_uppercase();
    let [a, b, c] = given.map(|word| (0..limit).find(|&row| form(row) == word).unwrap());
    let closeness = |row| {
        [(b, 1.0), (c, 1.0), (a, -1.0)].map(|(x, sign)| sign * cosine(vectors.row(x), vectors.row(row)))
    };
    let others = (0..limit).filter(|row| ![a, b, c].contains(row));
    let ranked =
        others.map(|row| (closeness(row).iter().sum::<f64>(), row)).sorted_by(|x, y| y.0.total_cmp(&x.0));
    ranked.take(5).map(|(_, row)| form(row)).find_or_last(|word| !given.contains(&word.as_str())).unwrap()
}

#[test]
fn analogies_match_the_naive_rule_on_mixed_case_vectors() {
    let mut random = fastrand::Rng::with_seed(5);
    let (rows, dim, limit, forms) = (1400, 19, 1237, 200);
    // The case forms of a word lie close together, so they crowd the top of a ranking.
    let cases = ["abc", "Abc", "aBc", "abC", "ABc", "AbC", "ABC"];
    let words = (0..rows).map(|row| format!("{}{}", cases[row / forms], row % forms)).collect_vec();
    let mut matrix = (0..rows * dim).map(|_| random.f32() - 0.5).collect_vec();
    for index in forms * dim..rows * dim {
        matrix[index] += matrix[index % (forms * dim)] * (index / dim % 3) as f32;
    }
    let vectors = Vectors::from_rows(rows, dim, |row| (&words[row], &matrix[row * dim..][..dim]));
    let questions = (0..300).map(|_| {
        let [a, b, c] = [(); 3].map(|()| format!("ABC{}", random.usize(..forms)));
        format!("{a} {b} {c} {}\n", naive_answer(&vectors, limit, [&a, &b, &c]))
    });
    let folder = tempdir().unwrap();
    let sets = Sets::read(&[write(folder.path(), "a.txt", questions.collect::<String>())], &[]).unwrap();
    for threads in [1, 3] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let scores = pool.install(|| sets.score(&vectors, limit));
        assert_eq!((scores[0].score, scores[0].covered), (Some(100.0), 300));
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn damaged_sets_are_refused_or_score_within_bounds(seed: u64) {
        let scores = score(mutate(ANALOGIES.as_bytes(), seed), mutate(PAIRS.as_bytes(), seed));
        for set in scores.into_iter().flat_map(|(scores, _)| scores) {
            prop_assert!((0.0..=100.0).contains(&set.coverage));
            prop_assert!(set.score.is_none_or(|score| score.abs() < 100.001));
        }
    }
}
