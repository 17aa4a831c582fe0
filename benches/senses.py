"""Measures [senses].

    senses.py pseudo VECSWEEP CORPUS CASE... how often senses tell apart two words that were merged into one

A CASE is settings parted by spaces, such as "cluster.ranks=4 sync.placement=sharded".
Scratch files go under TMPDIR.
"""

import argparse
import collections
import csv
import json
import statistics
import subprocess
import tempfile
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
    parser.add_argument("measure", choices=["pseudo"])
    parser.add_argument("vecsweep")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("cases", nargs="*", default=["senses.senses=3"])
    parser.add_argument("--pairs", default=PAIRS, help="such as 'money_sea ship_tax'")
    args = parser.parse_args()
    pseudo(args.vecsweep, args.corpus, args.cases, args.pairs)


if __name__ == "__main__":
    main()
