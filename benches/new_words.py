"""Measures how word2vec deals with words that it has not seen: by a warm start, and by subwords.

    new_words.py warm VECSWEEP CORPUS --analogies FILE --similarity FILE [SETTING...]
    new_words.py unseen VECSWEEP CORPUS --similarity FILE

Both hide some words of the similarity set from the first training, and score the pairs that have one of them. `warm`
trains on the first ten elevenths of the lines and goes on with the rest. `unseen` compares subwords with fastText's.
"""

import argparse
import csv
import importlib
import io
import random
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

HIDDEN_WORDS = 200
SPEC = "cluster.threads = 2\nword2vec = { sample = 1e-4, epochs = 3 }\n"


class Bench:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.vecsweep: str = options.vecsweep
        self.folder = folder
        pairs = [line.split() for line in options.similarity.read_text().splitlines() if not line.startswith("#")]
        words = sorted({word for pair in pairs for word in pair[:2]})
        self.hidden = set(random.Random(1).sample(words, HIDDEN_WORDS))
        self.hidden_pairs = self.write(
            "hidden.txt", [p for p in pairs if (p[0] in self.hidden) != (p[1] in self.hidden)]
        )

    def write(self, name: str, rows: list[list[str]]) -> Path:
        path = self.folder / name
        path.write_text("".join(" ".join(row) + "\n" for row in rows))
        return path

    def without_hidden(self, lines: list[list[str]]) -> Path:
        return self.write("without.txt", [[word for word in line if word not in self.hidden] for line in lines])

    def train(self, name: str, corpus: Path, *settings: str) -> Path:
        """Gives the run's vectors file."""
        spec = self.folder / f"{name}.toml"
        spec.write_text(SPEC)
        options = [f"--set={setting}" for setting in (f"corpus.path={corpus}", *settings)]
        command = [self.vecsweep, "run", str(spec), "--results", str(self.folder), *options]
        return Path(subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()[0])

    def score(self, vectors: Path, *sets: str) -> str:
        command = [self.vecsweep, "eval", str(vectors), "--format=csv", *sets]
        rows = csv.DictReader(io.StringIO(subprocess.run(command, check=True, capture_output=True, text=True).stdout))
        return " / ".join(f"{row['score']} ({row['coverage']}%)" for row in rows if not row["section"])


def warm(bench: Bench, lines: list[list[str]], options: argparse.Namespace) -> None:
    keyed = importlib.import_module("gensim.models").KeyedVectors
    cut = len(lines) * 10 // 11
    new_text = bench.write("new.txt", lines[cut:])
    sets = (f"--analogies={options.analogies}", f"--similarity={options.similarity}", "--restrict-vocab=30000")
    old_file = bench.train("old", bench.write("old.txt", lines[:cut]), *options.settings)
    new_file = bench.train("new", new_text, f"word2vec.warm_start={old_file}", *options.settings)
    old, new = (keyed.load_word2vec_format(file, binary=True) for file in (old_file, new_file))
    # Both models are scored on the same words, in the same order.
    kept = new.vectors_for_all(old.index_to_key)
    kept.save_word2vec_format(bench.folder / "kept.bin", binary=True)
    old.save_word2vec_format(bench.folder / "before.bin", binary=True)
    cosines = np.sum(old.get_normed_vectors() * kept.get_normed_vectors(), axis=1)
    print(f"old words: mean cosine {cosines.mean():.4f}")
    print("before", bench.score(bench.folder / "before.bin", *sets))
    print("after", bench.score(bench.folder / "kept.bin", *sets))

    hidden_set = f"--similarity={bench.hidden_pairs}"
    print("hidden words, had they been in the old text:", bench.score(old_file, hidden_set))
    run = bench.train("without", bench.without_hidden(lines[:cut]), *options.settings)
    sources = {"run": run}
    if not any("subwords" in setting for setting in options.settings):
        sources["vectors"] = Path(shutil.copy(run, bench.folder / "alone.bin"))
    for name, source in sources.items():
        updated = bench.train(name, new_text, f"word2vec.warm_start={source}", *options.settings)
        print(f"hidden words, after a warm start from the {name}:", bench.score(updated, hidden_set))


def unseen(bench: Bench, lines: list[list[str]], options: argparse.Namespace) -> None:
    fasttext = importlib.import_module("fasttext")
    corpus = bench.without_hidden(lines)
    theirs = bench.folder / "fasttext.bin"
    fasttext.train_unsupervised(str(corpus), epoch=3, thread=2, verbose=0).save_model(str(theirs))
    for name, vectors in [("vecsweep", bench.train("ours", corpus, "word2vec.subwords=[3, 6]")), ("fastText", theirs)]:
        print(name, bench.score(vectors, f"--similarity={bench.hidden_pairs}"))


def main() -> None:
    commands = {command.__name__: command for command in (warm, unseen)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=commands)
    parser.add_argument("vecsweep")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--analogies", type=Path)
    parser.add_argument("--similarity", type=Path, required=True)
    options = parser.parse_intermixed_args()
    lines = [line.split() for line in options.corpus.read_text().splitlines()]
    with tempfile.TemporaryDirectory() as folder:
        commands[options.command](Bench(options, Path(folder)), lines, options)


if __name__ == "__main__":
    main()
