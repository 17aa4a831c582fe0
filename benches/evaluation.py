"""Compare `vecsweep eval` and `near` with gensim, and time `vecsweep report` on a large made-up sweep."""

import argparse
import csv
import itertools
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


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def time_report(vecsweep: Path, folder: Path, repeats: int) -> None:
    """1,000 runs of 1,000 syncs."""
    syncs = ["run_id,sync,elapsed_s,words,words_per_s,loss,words_synced,bytes_sent,compute_s,wait_s,transfer_s"]
    syncs += [f"ID,{n},{n / 9},{n * 10**6},9e6,{2 + 1 / n},{n & -n},{n * 999},0.1,0.001,0.01" for n in range(1, 1001)]
    runs = ["run_id,status,cluster.ranks,sync.period,sync.min_words,seed,threads,words_per_s,eval.men"]
    for ranks, period, rows, seed in itertools.product([1, 2, 4, 8, 16], range(1, 11), [1, 4, 16, 64], range(5)):
        run_id = f"r{len(runs)}"
        runs.append(f"{run_id},done,{ranks},{period}s,{rows},{seed},1,{ranks * 1e6 + seed},{60 - period}")
        (folder / run_id).mkdir()
        (folder / run_id / "syncs.csv").write_text("\n".join([*syncs, ""]).replace("ID", run_id))
    (folder / "runs.csv").write_text("\n".join([*runs, ""]))
    for options in [], ["--join-syncs", str(folder / "all.csv")]:
        report = partial(subprocess.run, [vecsweep, "report", folder, *options], check=True, capture_output=True)
        print("report", *options[:1], f"{statistics.median(seconds(report) for _ in range(repeats)):.3f} s")


def race(task: str, ours: Callable[[], object], theirs: Callable[[], object], repeats: int) -> None:
    rounds = [(seconds(ours), seconds(theirs)) for _ in range(repeats)]
    our_s, their_s = (statistics.median(side) for side in zip(*rounds, strict=True))
    print(f"{task}: vecsweep {our_s:.3f} s, gensim {their_s:.3f} s, {their_s / our_s:.1f}x", flush=True)


def race_neighbours(vecsweep: Path, path: Path, repeats: int) -> None:
    """Both load the file, and list the neighbours of its first 100 words."""
    words = KeyedVectors.load_word2vec_format(path, binary=path.suffix == ".bin", limit=100).index_to_key
    ours = partial(subprocess.check_output, [vecsweep, "near", path, "--", *words])
    race(path.name, ours, lambda: list(map(load(path).most_similar, words)), repeats)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["agree", "load", "near", "score", "report"])
    parser.add_argument("vectors", type=Path, nargs="*", help="a name ending in .bin is binary")
    parser.add_argument("--vecsweep", type=Path, default=Path("target/release/vecsweep"))
    parser.add_argument("--analogies", type=Path, help="needed by agree and score")
    parser.add_argument("--similarity", type=Path, action="append", default=[])
    parser.add_argument("--restrict-vocab", type=int, default=300_000)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    if args.task == "report":
        with tempfile.TemporaryDirectory() as folder:
            time_report(args.vecsweep, Path(folder), args.repeats)
        return 0
    if not args.vectors:
        parser.error(f"{args.task} needs a vectors file")
    if args.task in ("agree", "score") and args.analogies is None:
        parser.error(f"{args.task} needs --analogies")
    options = [f"--analogies={args.analogies}", f"--restrict-vocab={args.restrict_vocab}"]

    # vecsweep's times are those of the whole process, loading included; gensim's leave out starting Python.
    agreed = True
    for path in args.vectors:
        if args.task == "load":
            with tempfile.NamedTemporaryFile("w") as pair:
                print("one two 1", file=pair, flush=True)
                only_load = [f"--similarity={pair.name}", f"--restrict-vocab={sys.maxsize}"]
                race(path.name, partial(evaluate, args.vecsweep, path, only_load), partial(load, path), args.repeats)
        elif args.task == "near":
            race_neighbours(args.vecsweep, path, args.repeats)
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
