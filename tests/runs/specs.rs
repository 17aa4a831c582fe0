//! Reading specs: layers, sweeps, the forms people type, and the messages for mistakes.

use itertools::Itertools;
use vecsweep::models::word2vec;
use vecsweep::spec::Sweep;

use crate::common::{BINARY, Outcome, Sandbox};

const BASE: &str = "[corpus]\nsynthetic = '1k words'\n[word2vec]\n";

fn load(text: impl AsRef<[u8]>, options: &[&str]) -> Result<Sweep, String> {
    let sandbox = Sandbox::new();
    sandbox.write("spec.toml", text);
    let options = options.iter().map(|option| option.to_string()).collect_vec();
    Sweep::load(&vecsweep::models::CATALOG, &sandbox.path("spec.toml"), &options)
        .map_err(|error| error.to_string())
}

fn labels(text: &str, options: &[&str]) -> Vec<String> {
    let sweep = load(format!("{BASE}{text}"), options).unwrap();
    sweep.runs.iter().map(|run| sweep.axes.iter().map(|key| run.cell(key.name)).join(" ")).collect()
}

#[test]
fn mistakes_name_the_place_the_value_and_the_remedy() {
    for (text, expected) in [
        ("dim = -3", "spec.toml:4: word2vec.dim = -3 is not valid: use a whole number from 1 to 16384"),
        ("dim = 1e9", "use a whole number from 1 to 16384"),
        ("sample = nan", "use a number from 0.0 to 1.0"),
        ("windw = 3", "spec.toml:4: unknown key `word2vec.windw`; did you mean `word2vec.window`?"),
        ("alpha = 0.1", "did you mean `word2vec.learning_rate`?"),
        ("ranks = 2", "did you mean `cluster.ranks`?"),
        ("dim = [8, 16]", "put the list under [sweep.grid]"),
        ("[cluster]\nhosts = ['a']", "belongs in a site file"),
        ("[synk]", "did you mean `sync`?"),
        (
            "[sync]\n\nperiod = 0.1",
            r#"spec.toml:6: sync.period = 0.1 is not valid: use "auto" or a time such as"#,
        ),
        ("[sync]\nmerge = “average”", "use straight quotes"),
        ("sample = 0,001", "spec.toml:4: "),
        ("[allreduce]", "a spec has one model"),
        ("[cluster]\nthreads = 2\nreplicas = 3", "spec.toml:6: cluster.replicas = 3 is more than"),
        ("[sweep.grid]\nseed = 3", "use a list"),
        ("[sweep.grid]\nword2vec.dim = [8, 0]", "spec.toml:5: word2vec.dim = 0 is not valid"),
        ("[sweep.zip]\nseed = [1, 2]\nword2vec.dim = [8]", "equally long"),
        ("[[sweep.exclude]]\nsenses.dim = 8", "spec.toml:5: `senses.dim` does not apply to [word2vec]"),
        ("[sweep.exclude]\nseed = 1", "double brackets"),
        ("[[expect]]\ncolumn = 'loss'", "needs `column`, and `min` or `max`"),
        ("[[expect]]\ncolumn = 'loss'\nmin = 2\nmax = 1", "`min` above `max`"),
    ] {
        let error = load(format!("{BASE}{text}"), &[]).err().expect(text);
        assert!(error.contains(expected), "{text}: {error}");
    }
    assert!(load("[word2vec]", &[]).err().unwrap().contains("there is no input"));
    for (option, expected) in [
        ("dim=50", "did you mean `word2vec.dim` or `senses.dim`?"),
        ("sweep.cluster.ranks=[1, 2]", "`sweep.grid.cluster.KEY`"),
        ("sweep.grid.seed=1,2", "a list such as [1, 2]"),
    ] {
        let error = load(BASE, &[option]).err().expect(option);
        assert!(error.contains(expected), "{option}: {error}");
    }
    assert!(load(BASE, &["seed"]).err().unwrap().contains("--set seed: write it as KEY=VALUE"));
}

#[test]
fn a_spec_means_the_same_however_it_is_saved_or_typed() {
    let clean =
        format!("{BASE}sample = 1e-4\ninit_range = 2.0\n[sync]\nmessage_size = '2MB'\nperiod = '2k words'\n");
    let identity = |text: Vec<u8>| load(text, &[]).unwrap().runs[0].identity(word2vec::MODEL.revision);
    let utf16 = [0xfeff].into_iter().chain(clean.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let typed = [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        format!("\u{feff}{}", clean.trim_end()),
        clean.replace("1e-4", "0.0001").replace("2.0", "2"),
        clean.replace("1e-4", "'1E-4'").replace(" = ", "\t=\t"),
        clean.replace("'2MB'", "2").replace("2k words", "2000 Words"),
        clean.replace("2MB", "2048 kb") + "merge = 'Adaptive'\n[cluster]\nranks = 1.0\n",
    ];
    for variant in typed.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(identity(variant), identity(clean.clone().into()));
    }
    assert_ne!(identity(clean.replace("1e-4", "1e-5").into()), identity(clean.into()));
}

#[test]
fn damaged_specs_are_errors_and_never_panics() {
    let whole =
        format!("{BASE}dim = 8\n[sweep.zip]\nsync.period = ['1s', '5 words']\n[[expect]]\nwhere.seed = 1\n");
    let pieces = ["[", "]", "=", ".", "'", "\"", "\n", "é", "{", "}", "9e99", "-", "sweep.grid", "\0", ","];
    let mut random = fastrand::Rng::with_seed(1);
    let refused = (0..2000).filter(|_| {
        let mut bytes = whole.replace("where", "min = 1\ncolumn = 'loss'\nwhere").into_bytes();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(0..bytes.len() - 2);
            bytes.splice(at..at + random.usize(0..3), pieces[random.usize(..pieces.len())].bytes());
        }
        load(bytes, &[]).is_err()
    });
    assert!((1500..2000).contains(&refused.count()));
}

#[test]
fn axes_multiply_and_every_point_comes_before_any_second_seed() {
    let sweep = "[sweep.grid]\n'sync.merge' = ['average', 'adaptive']\nseed = [2, 1]\n\
                 [sweep.zip]\ncluster.ranks = [1, 2]\nword2vec.dim = [8, 16]\n\
                 [[sweep.exclude]]\ncluster.ranks = 1\nsync.merge = 'average'\nword2vec.window = 5\n\
                 [[sweep.include]]\nseed = 2\ncluster.ranks = 4\n";
    let first_seed = ["2 16 2 average", "2 8 1 adaptive", "2 16 2 adaptive", "2 100 4 adaptive"];
    assert_eq!(
        labels(sweep, &[]),
        [&first_seed[..], &["1 16 2 average", "1 8 1 adaptive", "1 16 2 adaptive"]].concat()
    );
    assert_eq!(
        labels("[sweep.grid]\nseed = [1, 2]", &["seed=7", "sweep.grid.word2vec.dim=[3, 4]"]),
        ["3", "4"]
    );
}

#[test]
fn an_included_point_gets_the_seeds_unless_it_has_its_own() {
    let sweep =
        "[sweep]\ngrid.seed = [1, 2]\ninclude = [{ word2vec.dim = 8 }, { word2vec.dim = 9, seed = 3 }]";
    assert_eq!(labels(sweep, &[]), ["1 100", "1 8", "2 100", "2 8", "3 9"]);
}

#[test]
fn a_point_keeps_its_value_above_its_axis_and_a_path_replaces_generated_text() {
    assert_eq!(
        labels("[[sweep.include]]\nword2vec.window = 9\n[sweep.grid]\nword2vec.window = [2, 3]", &[]),
        ["2", "3", "9"]
    );
    let swept = format!("{BASE}[sweep.grid]\ncorpus.synthetic = ['1k words', '2k words']");
    let runs = load(swept, &["corpus.path=text"]).unwrap().runs;
    assert!(matches!(&runs[..], [run] if run.settings().corpus.synthetic.is_none()));
}

#[test]
fn layers_override_and_paths_follow_the_file_that_names_them() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "bases/base.toml",
        "[corpus]\npath = 'text'\n[word2vec]\ndim = 8\n[sweep.grid]\nseed = [1, 2]",
    );
    sandbox.write("specs/child.toml", "extends = '../bases/base.toml'\nseed = 5\n[word2vec]\nwindow = 2");
    let runs = Sweep::load(
        &vecsweep::models::CATALOG,
        &sandbox.path("specs/child.toml"),
        &["word2vec.window=3".into()],
    )
    .unwrap()
    .runs;
    let [run] = &runs[..] else { panic!("the child fixes the seed") };
    assert_eq!(["seed", "word2vec.dim", "word2vec.window"].map(|key| run.cell(key)), ["5", "8", "3"]);
    assert_eq!(run.settings().corpus.path, [sandbox.path("specs/../bases/text")]);

    sandbox.write("2024", "a b c\n".repeat(9));
    assert_eq!(
        sandbox
            .vecsweep(&["run", "bases", "--set", "corpus.path=2024"])
            .exits(0)
            .stdout
            .matches("vectors.bin")
            .count(),
        2
    );
}

#[test]
fn a_tilde_is_the_home_folder_in_every_path() {
    let sandbox = Sandbox::new();
    sandbox.write("home/base.toml", "[word2vec]").write("home/text", "a b c\n".repeat(9));
    sandbox.write("child.toml", "extends = '~/base.toml'\ncorpus.path = '~/text'");
    let mut command = sandbox.program(BINARY, &["run", "child.toml", "--dry-run"]);
    command.env("HOME", sandbox.path("home"));
    Outcome::of(command).exits(0).says("home/text");
}

#[test]
fn cycles_and_huge_sweeps_are_refused_before_anything_starts() {
    let sandbox = Sandbox::new();
    sandbox.write("a.toml", "extends = 'b.toml'").write("b.toml", "extends = './a.toml'");
    sandbox.vecsweep(&["run", "a.toml"]).exits(2).says("goes in a circle");
    let axes = ["seed", "word2vec.dim", "word2vec.window"]
        .map(|key| format!("{key} = {:?}", (1..=999).collect_vec()));
    sandbox.write("huge.toml", format!("{BASE}[sweep.grid]\n{}", axes.join("\n")));
    sandbox.vecsweep(&["run", "huge.toml"]).exits(2).says("997002999 runs, and the limit is 100000");
    assert!(!sandbox.path("results").exists());
}

#[test]
fn every_default_is_of_its_key_s_form() {
    for key in vecsweep::models::CATALOG.keys.iter().filter(|key| !key.default.is_empty()) {
        assert!(vecsweep::models::CATALOG.default_value(key.name).is_some(), "{}", key.name);
    }
}
