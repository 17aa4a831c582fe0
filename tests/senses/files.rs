//! The files of a run, read here without the product's help, and the commands that use them.

use itertools::Itertools;
use vecsweep::vectors::Vectors;

use crate::{bank, path, table};

fn numbers(line: &str) -> Vec<f32> {
    line.split(' ').map(|field| field.parse().unwrap()).collect()
}

#[test]
fn text_and_binary_files_hold_one_model_that_gives_the_labels() {
    let [sandbox, other] = [bank(), bank()];
    let run = &sandbox.run("bank", &["output.format=text", "senses.window=1", "senses.top_words=1"])[0];
    other.run("bank", &["senses.window=1", "senses.top_words=1"]);
    let [senses, nodes, tree] =
        ["senses.txt", "nodes.txt", "tree.txt"].map(|file| sandbox.text(path(&sandbox, run, file)));

    let mut lines = senses.lines();
    assert_eq!(lines.next(), Some("61 62 20"));
    let mut words = Vec::new();
    let mut binary = b"61 62 20\n".to_vec();
    while let Some((word, count)) = lines.next().and_then(|line| line.split_once(' ')) {
        let rows = lines.by_ref().take(count.parse().unwrap()).map(numbers).collect_vec();
        let head = format!("{word} {count} ");
        binary.extend([head.as_bytes(), bytemuck::cast_slice(&rows.concat()), b"\n"].concat());
        words.push((word, rows));
    }
    assert!(binary == other.read(path(&other, run, "senses.bin")));
    let nodes = nodes.strip_prefix("61 20\n").unwrap().lines().map(numbers).collect_vec();
    let binary = [b"61 20\n", bytemuck::cast_slice(&nodes.concat())].concat();
    assert!(binary == other.read(path(&other, run, "nodes.bin")));

    let (name, bank) = &words[0];
    let vectors = Vectors::read(path(&other, run, "vectors.bin").as_ref()).unwrap();
    assert_eq!([*name, &vectors.words()[0]], ["bank"; 2]);
    assert_eq!(vectors.words()[61..], ["bank#1", "bank#2"]);
    assert_eq!([vectors.row(1), vectors.row(62)], [&words[1].1[0][1..], &bank[1][1..]]);
    assert_eq!(vectors.row(0)[0], bank[0][0] * bank[0][1] + bank[1][0] * bank[1][1]);

    // This is a sense's prior times the probability of one line of the tree file.
    let joint = |sense: &[f32], line: &str| {
        let path = numbers(line.splitn(3, ' ').last().unwrap());
        let (bits, inner) = path.split_at(path.len() / 2);
        assert_eq!(inner[0], 59.0);
        let turns = bits.iter().zip(inner).map(|(bit, &node)| {
            let dot = sense[1..].iter().zip(&nodes[node as usize]).map(|(v, u)| v * u).sum::<f32>();
            1.0 / (1.0 + (dot * (2.0 * bit - 1.0)).exp())
        });
        sense[0] * turns.product::<f32>()
    };
    let leaves = tree.strip_prefix("61\n").unwrap().lines().collect_vec();
    let total = leaves.iter().flat_map(|leaf| bank.iter().map(|sense| joint(sense, leaf))).sum::<f32>();
    assert!((total - 1.0).abs() < 1e-4, "{total}");

    for sandbox in [&sandbox, &other] {
        sandbox
            .write("pairs.txt", words[1..].iter().map(|(word, _)| format!("unseen bank {word}\n")).join(""));
        let labels = table(sandbox, &["label", &path(sandbox, run, ""), "pairs.txt"]);
        for ((label, leaf), line) in labels.iter().zip_eq(&leaves[1..]).zip(1..) {
            let joints = bank.iter().map(|sense| joint(sense, leaf)).collect_vec();
            let share = f64::from(joints[label.number("sense") as usize - 1] / joints.iter().sum::<f32>());
            assert!(share > 0.49 && (label.number("probability") - share).abs() < 0.02, "{label:?}: {share}");
            assert_eq!([label.number("line"), label.number("token")], [line.into(), 2.0]);
        }
    }
}

#[test]
fn scores_are_the_same_from_training_and_from_the_saved_vectors() {
    let questions = (0..9).map(|n| format!("money{n} river{n} money{} river{}\n", n + 1, 8 - n));
    let questions = questions.chain((0..10).map(|n| format!("law1 law2 bank money{n}\n"))).join("");
    let scores = |first: &[&str]| {
        let sandbox = bank();
        sandbox.write("questions.txt", &questions).run("bank", first);
        sandbox.run("bank", &["senses.top_words=61", "eval.analogies=questions.txt"])[0]
            .number("eval.questions")
    };
    let direct = scores(&["senses.top_words=61", "eval.analogies=questions.txt"]);
    // With sense keys among the answers, those of the question's own words would always win.
    assert!(direct > 0.0);
    assert_eq!(scores(&["senses.top_words=61"]), direct);
}

#[test]
fn label_keeps_the_lines_and_near_takes_any_name_for_the_run() {
    let sandbox = bank();
    let run = &sandbox.run("bank", &["corpus.tokenize=words"])[0];
    let folder = path(&sandbox, run, "");
    let [money, river] = ["money", "river"].map(|subject| {
        let senses = table(&sandbox, &["near", &folder, "BANK", "--top=1"]);
        senses.iter().find(|sense| sense.text("word").starts_with(subject)).unwrap().text("query").to_owned()
    });
    let label = |text: String| {
        sandbox.write("raw.txt", text).vecsweep(&["label", &folder, "raw.txt"]).exits(0).stdout
    };
    let prose = "\u{feff}River1, unseen BANK.\r\n\r\nbank money2\r\nBank";
    assert_eq!(label(prose.into()), format!("river1 unseen {river}\n\n{money} money2\n{money}\n"));
    assert_eq!(label("river1 river2 bank ".repeat(3000)).matches(&river).count(), 3000);

    // This is more than a batch, whose end must not part a line from its context.
    let lines = "bank river1 river2\nmoney1 bank\n";
    assert!(label(lines.repeat(400_000)) == label(lines.into()).repeat(400_000));
    assert_eq!([lines, ""].map(|text| label(text.into()).lines().count()), [2, 0]);
    let refused = sandbox.vecsweep(&["label", &folder, "raw.txt", "--set", "senses.dim=5"]);
    refused.exits(2).says("`senses.dim` does not apply").says("senses.window");

    let near = |file: &str, query: &[&str]| {
        sandbox.vecsweep(&[&["near", &path(&sandbox, run, file)], query].concat())
    };
    let listed = near("", &["bank"]).exits(0).stdout;
    assert!(["senses.bin", "vectors.bin"].iter().all(|file| near(file, &["bank"]).stdout == listed));
    assert!(!near("", &[&river, "--top=100"]).exits(0).stdout.contains(&money));
    assert!(near("", &["--analogy", "law1", "law2", "bank"]).exits(0).stdout.contains(&money));
    near("", &["bnak"]).exits(1).says("did you mean \"bank\"");

    let whole = sandbox.read(path(&sandbox, run, "senses.bin"));
    for (damaged, cause) in [(&whole[..whole.len() - 9], "cut short"), (b"1 99999999999 20\n", "cut short")] {
        sandbox.write(&path(&sandbox, run, "senses.bin"), damaged);
        sandbox.vecsweep(&["label", &folder, "raw.txt"]).exits(1).says("senses.bin").says(cause);
    }
}
