"""Measures [senses].

    senses.py speed VECSWEEP CORPUS          words a second with 1 and 3 senses, beside gensim's hs=1
    senses.py pseudo VECSWEEP CORPUS CASE... how often senses tell apart two words that were merged into one

A CASE is settings parted by spaces, such as "cluster.ranks=4 sync.placement=sharded". Run `speed` with a Python
that has gensim. Scratch files go under TMPDIR.
"""

import argparse
import collections
import csv
import importlib
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

# Unrelated, and of similar frequency in general English.
PAIRS = (
    "money_sea acid_language river_disease ship_tax church_horse "
    "music_metal bird_computer bone_wine army_leaf engine_bread"
)
HELD_OUT_EVERY = 10


def train(vecsweep: str, folder: Path, corpus: Path, settings: Iterable[str]) -> tuple[dict[str, str], Path]:
    """The run's row of runs.csv, and its folder."""
    spec = folder / "bench.toml"
    spec.write_text(f"corpus.path = {json.dumps(str(corpus.resolve()), ensure_ascii=False)}\n[senses]\n")
    results = Path(tempfile.mkdtemp(dir=folder))
    options = [f"--set={setting}" for setting in settings]
    done = subprocess.run([vecsweep, "run", spec, "--results", results, *options], capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    with (results / "bench" / "runs.csv").open() as file:
        row = next(csv.DictReader(file))
    return row, results / "bench" / row["run_id"]


def gensim_speed(corpus: Path, vectors: Path) -> float:
    word2vec = importlib.import_module("gensim.models.word2vec")
    model = word2vec.Word2Vec(sg=1, hs=1, negative=0, vector_size=100, window=5, sample=1e-4, alpha=0.05, workers=2)
    model.build_vocab(corpus_file=str(corpus))
    started = time.perf_counter()
    _, words = model.train(corpus_file=str(corpus), total_words=model.corpus_total_words, epochs=1)
    seconds = time.perf_counter() - started
    model.wv.save_word2vec_format(str(vectors), binary=True)
    return float(words / seconds)


def score(vecsweep: str, vectors: Path, similarity: Path) -> float:
    table = subprocess.check_output([vecsweep, "eval", vectors, "--similarity", similarity, "--format=csv"], text=True)
    return float(next(csv.DictReader(table.splitlines()))["score"])


def speed(vecsweep: str, corpus: Path, repeats: int, similarity: Path | None) -> None:
    speeds, scores = collections.defaultdict(list), collections.defaultdict(list)
    for _ in range(repeats):
        for name, senses in [("gensim", None), ("1 sense", 1), ("3 senses", 3)]:
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch)
                if senses is None:
                    speeds[name].append(gensim_speed(corpus, folder / "vectors.bin") / 1e6)
                else:
                    settings = [f"senses.senses={senses}", "senses.epochs=1", "cluster.threads=2"]
                    row, folder = train(vecsweep, folder, corpus, settings)
                    speeds[name].append(float(row["words_per_s"]) / 1e6)
                if similarity:
                    scores[name].append(score(vecsweep, folder / "vectors.bin", similarity))
    for name, found in speeds.items():
        median = statistics.median(found)
        ratio = median / statistics.median(speeds["gensim"])
        print(f"{name:10}{median:.2f} M words/s ({min(found):.2f} to {max(found):.2f}) {ratio:.1f}x", *scores[name])


def merged(lines: Iterable[str], pair_of: dict[str, str]) -> Iterator[str]:
    return (" ".join(pair_of.get(word, word) for word in line.split()) + "\n" for line in lines)


def senses_found(
    vecsweep: str, run: Path, lines: list[str], pair_of: dict[str, str]
) -> collections.Counter[tuple[str, str]]:
    """How often each original word got each label."""
    text = "".join(merged(lines, pair_of))
    labelled = subprocess.run([vecsweep, "label", run], input=text, capture_output=True, text=True, check=True)
    tokens = zip(" ".join(lines).split(), labelled.stdout.split(), strict=True)
    return collections.Counter((word, label) for word, label in tokens if word in pair_of)


def accuracy(
    pair: str, fitted: collections.Counter[tuple[str, str]], held: collections.Counter[tuple[str, str]]
) -> float:
    """Each sense stands for the word that it most often was in the training lines."""
    words = pair.split("_")
    own = {(word, label): count for (word, label), count in held.items() if word in words}
    right = sum(count for (word, label), count in own.items() if word == max(words, key=lambda w: fitted[w, label]))
    return 100 * right / sum(own.values())


def pseudo(vecsweep: str, corpus: Path, cases: list[str], pairs: str) -> None:
    pair_of = {word: pair for pair in pairs.split() for word in pair.split("_")}
    training = corpus.read_text().splitlines()
    held_out = training[::HELD_OUT_EVERY]
    del training[::HELD_OUT_EVERY]
    fitting, held_out = (
        [line for line in lines if not pair_of.keys().isdisjoint(line.split())] for lines in (training[::5], held_out)
    )
    print("case,mean_accuracy", *pairs.split(), "loss", sep=",")
    with tempfile.TemporaryDirectory() as folder:
        text, words = Path(folder, "merged.txt"), Path(folder, "words.txt")
        text.write_text("".join(merged(training, pair_of)))
        words.write_text(pairs)
        for case in cases:
            with tempfile.TemporaryDirectory() as scratch:
                row, run = train(vecsweep, Path(scratch), text, [f"senses.words={words}", *case.split()])
                fitted, held = (senses_found(vecsweep, run, lines, pair_of) for lines in (fitting, held_out))
            scores = [accuracy(pair, fitted, held) for pair in pairs.split()]
            figures = (f"{figure:.1f}" for figure in [statistics.mean(scores), *scores])
            print(case, *figures, row["loss"], sep=",", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["speed", "pseudo"])
    parser.add_argument("vecsweep")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("cases", nargs="*", default=["senses.senses=3"])
    parser.add_argument("--pairs", default=PAIRS, help="such as 'money_sea ship_tax'")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--similarity", type=Path, help="a set to score each speed run on")
    args = parser.parse_args()
    if args.measure == "speed":
        speed(args.vecsweep, args.corpus, args.repeats, args.similarity)
    else:
        pseudo(args.vecsweep, args.corpus, args.cases, args.pairs)


if __name__ == "__main__":
    main()
