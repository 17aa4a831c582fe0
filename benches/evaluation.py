"""Compare `vecsweep eval` with gensim: the scores, the time to load vectors and the time to score analogies."""

import argparse
import csv
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from gensim.models import KeyedVectors  # type: ignore[import-untyped, import-not-found, unused-ignore]

TOLERANCE = 0.1


def load(path: Path) -> KeyedVectors:
    return KeyedVectors.load_word2vec_format(path, binary=path.suffix == ".bin")


def evaluate(vecsweep: Path, vectors: Path, options: list[str]) -> dict[tuple[str, str], float]:
    """vecsweep's scores, by set and section."""
    command = [str(vecsweep), "eval", str(vectors), "--format", "csv", *options]
    rows = csv.DictReader(subprocess.check_output(command, text=True).splitlines())
    return {(row["set"], row["section"]): float(row["score"]) for row in rows if row["score"]}


def gensim_scores(path: Path, analogies: Path, similarity: list[Path], limit: int) -> dict[tuple[str, str], float]:
    vectors = load(path)
    total, sections = vectors.evaluate_word_analogies(analogies, restrict_vocab=limit)
    scores = {(analogies.stem, ""): 100 * total}
    for section in sections[:-1]:
        if attempted := len(section["correct"]) + len(section["incorrect"]):
            scores[analogies.stem, section["section"]] = 100 * len(section["correct"]) / attempted
    for pairs in similarity:
        _, spearman, _ = vectors.evaluate_word_pairs(pairs, delimiter=None, restrict_vocab=limit)
        scores[pairs.stem, ""] = 100 * spearman[0]
    return scores


def race(task: str, ours: Callable[[], object], theirs: Callable[[], object], repeats: int) -> None:
    def seconds(work: Callable[[], object]) -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    rounds = [(seconds(ours), seconds(theirs)) for _ in range(repeats)]
    our_s, their_s = (statistics.median(side) for side in zip(*rounds, strict=True))
    print(f"{task}: vecsweep {our_s:.3f} s, gensim {their_s:.3f} s, {their_s / our_s:.1f}x", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["agree", "load", "score"])
    parser.add_argument("vectors", type=Path, nargs="+", help="a name ending in .bin is binary")
    parser.add_argument("--vecsweep", type=Path, default=Path("target/release/vecsweep"))
    parser.add_argument("--analogies", type=Path, help="needed by agree and score")
    parser.add_argument("--similarity", type=Path, action="append", default=[])
    parser.add_argument("--restrict-vocab", type=int, default=300_000)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    if args.task != "load" and args.analogies is None:
        parser.error(f"{args.task} needs --analogies")
    options = [f"--analogies={args.analogies}", f"--restrict-vocab={args.restrict_vocab}"]

    # vecsweep's times are those of the whole process, loading included; gensim's are of one call.
    agreed = True
    for path in args.vectors:
        if args.task == "load":
            with tempfile.NamedTemporaryFile("w") as pair:
                print("one two 1", file=pair, flush=True)
                only_load = [f"--similarity={pair.name}", f"--restrict-vocab={sys.maxsize}"]
                race(path.name, partial(evaluate, args.vecsweep, path, only_load), partial(load, path), args.repeats)
        elif args.task == "score":
            score = partial(load(path).evaluate_word_analogies, args.analogies, args.restrict_vocab)
            race(path.name, partial(evaluate, args.vecsweep, path, options), score, args.repeats)
        else:
            ours = evaluate(args.vecsweep, path, options + [f"--similarity={pairs}" for pairs in args.similarity])
            theirs = gensim_scores(path, args.analogies, args.similarity, args.restrict_vocab)
            gap = max(abs(ours[name] - score) for name, score in theirs.items())
            totals = ", ".join(f"{name} {score:.2f}" for (name, section), score in ours.items() if not section)
            print(f"{path.name}: {totals}; {len(theirs)} scores differ from gensim's by at most {gap:.3f}")
            agreed &= gap <= TOLERANCE and ours.keys() == theirs.keys()
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
