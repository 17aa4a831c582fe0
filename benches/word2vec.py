"""Measures word2vec on the standard benchmark: window 5, 5 negatives, sample 1e-4, min count 5, rate 0.05.

    word2vec.py speed VECSWEEP CORPUS CASE... [--peer COMMAND]    training speed, whole time and memory
    word2vec.py cpu VECSWEEP CORPUS CASE...                       CPU seconds and memory of three epochs
    word2vec.py quality VECSWEEP CORPUS CASE... --analogies FILE --similarity FILE
    word2vec.py work VECSWEEP CORPUS                              floating-point operations a word
    word2vec.py shapes VECSWEEP CORPUS                            write four odd corpora into the current folder

A CASE is spec settings joined by commas, as in cluster.ranks=2,word2vec.dim=300; `corpus.path` is CORPUS, and a
rank has one thread unless the case says otherwise. The peer is called as `COMMAND RANKS WORKERS FLAGS...` with
pWord2Vec's flags, and must print its training words per second. Every run of ours starts with a cold cache.
"""

import argparse
import csv
import os
import random
import resource
import shlex
import statistics
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

STANDARD = {"word2vec.sample": "1e-4", "word2vec.learning_rate": "0.05", "cluster.ranks": "1", "cluster.threads": "1"}
PEER_FLAGS = {
    "corpus.path": "-train",
    "corpus.min_count": "-min-count",
    "word2vec.dim": "-size",
    "word2vec.window": "-window",
    "word2vec.negative": "-negative",
    "word2vec.sample": "-sample",
    "word2vec.learning_rate": "-alpha",
    "word2vec.epochs": "-iter",
}


class Timing(NamedTuple):
    words_per_s: float
    whole_s: float
    peak_mb: float


def settings(corpus: Path, case: str, epochs: int) -> dict[str, str]:
    given = dict(pair.split("=", 1) for pair in case.split(",") if pair)
    return STANDARD | {"corpus.path": str(corpus.resolve()), "word2vec.epochs": str(epochs)} | given


def timed(command: list[str], environment: dict[str, str]) -> tuple[str, float, float]:
    """What the command printed, its seconds, and the peak megabytes of its largest process."""
    with tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        child = subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.PIPE, stderr=errors)
        assert child.stdout
        printed = child.stdout.read().decode()
        _, status, usage = os.wait4(child.pid, 0)
        if status != 0:
            errors.seek(0)
            raise SystemExit(f"{shlex.join(command)} failed:\n{errors.read()}")
    return printed, time.perf_counter() - started, usage.ru_maxrss / 1024


def run_ours(vecsweep: str, values: dict[str, str]) -> tuple[list[dict[str, str]], float, float]:
    with tempfile.TemporaryDirectory() as folder:
        spec = Path(folder, "case.toml")
        spec.write_text("[word2vec]\n")
        command = [vecsweep, "run", str(spec), "--results", folder, *(f"--set={k}={v}" for k, v in values.items())]
        _, seconds, peak_mb = timed(command, {"VECSWEEP_CACHE": f"{folder}/cache"})
        with Path(folder, "case", "runs.csv").open() as runs:
            return list(csv.DictReader(runs)), seconds, peak_mb


def time_ours(vecsweep: str, values: dict[str, str]) -> Timing:
    [run], seconds, peak_mb = run_ours(vecsweep, values)
    return Timing(float(run["words_per_s"]), seconds, peak_mb)


def time_peer(peer: str, values: dict[str, str]) -> Timing:
    flags = [word for key, flag in PEER_FLAGS.items() if key in values for word in (flag, values[key])]
    whole_window = ["-batch-size", str(2 * int(values.get("word2vec.window", 5)) + 1)]
    shape = [values["cluster.ranks"], values["cluster.threads"]]
    printed, seconds, peak_mb = timed([*shlex.split(peer), *shape, *flags, *whole_window], {})
    return Timing(float(printed), seconds, peak_mb)


def medians(timings: list[Timing]) -> Timing:
    return Timing(*(statistics.median(column) for column in zip(*timings, strict=True)))


def describe(timing: Timing) -> str:
    return f"{timing.words_per_s / 1e6:.2f} M/s, {timing.whole_s:.2f} s, {timing.peak_mb:.0f} MB"


def speed(options: argparse.Namespace) -> None:
    ours, theirs = defaultdict(list), defaultdict(list)
    for _ in range(options.repeats):
        for case in options.cases:
            values = settings(options.corpus, case, epochs=1)
            ours[case].append(time_ours(options.vecsweep, values))
            if options.peer:
                theirs[case].append(time_peer(options.peer, values))
    for case in options.cases:
        our = medians(ours[case])
        line = f"{case}: {describe(our)}"
        if options.peer:
            peer = medians(theirs[case])
            line += f"; peer {describe(peer)}; training {our.words_per_s / peer.words_per_s:.1f}x"
            line += f", whole {peer.whole_s / our.whole_s:.1f}x"
        print(line)


def cpu(options: argparse.Namespace) -> None:
    """CPU seconds count the work that a larger machine would have to do, however few cores this one has."""
    for case in options.cases:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        _, _, peak_mb = run_ours(options.vecsweep, settings(options.corpus, case, epochs=3))
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        print(f"{case}: {seconds:.1f} CPU s, {peak_mb:.0f} MB", flush=True)


def quality(options: argparse.Namespace) -> None:
    scoring = {
        "eval.analogies": str(options.analogies),
        "eval.similarity": str(options.similarity),
        "eval.restrict_vocab": "30000",
        "output.format": "none",
        "sweep.grid.seed": str(list(range(21, 21 + options.seeds))),
    }
    for case in options.cases:
        runs, _, _ = run_ours(options.vecsweep, scoring | settings(options.corpus, case, epochs=3))
        scores = [[float(run[f"eval.{path.stem}"]) for run in runs] for path in (options.analogies, options.similarity)]
        shown = " / ".join(f"{statistics.mean(s):.1f} ({min(s):.1f} to {max(s):.1f})" for s in scores)
        print(f"{case}: {shown}, {runs[0]['syncs']} syncs, {int(runs[0]['bytes_sent']) / 1e6:.0f} MB sent", flush=True)


def work(options: argparse.Namespace) -> None:
    """Counts pairs by simulating subsampling and windows. A pair is 3 x 6 x dim multiply-adds."""
    lines = [line.split() for line in options.corpus.read_text().splitlines()]
    counts = {word: count for word, count in Counter(w for line in lines for w in line).items() if count >= 5}
    threshold, draws = 1e-4 * sum(counts.values()), random.Random(1)
    keep = {word: (threshold / count) ** 0.5 + threshold / count for word, count in counts.items()}
    pairs = words = 0
    for line in lines[::10]:
        known = [word for word in line if word in counts]
        kept = sum(draws.random() < keep[word] for word in known)
        reaches = [draws.randint(1, 5) for _ in range(kept)]
        pairs += sum(min(place, reach) + min(kept - 1 - place, reach) for place, reach in enumerate(reaches))
        words += len(known)
    print(f"{pairs / words:.3f} pairs a word, so {36 * pairs / words:.1f} x dim operations")


def shapes(options: argparse.Namespace) -> None:
    """The corpus in lines of three words, cut to 1 MB, folded onto 500 words, and padded to 2 M words."""

    def write(name: str, rows: Iterable[Iterable[str]]) -> None:
        Path(name).write_text("".join(" ".join(row) + "\n" for row in rows))

    text = options.corpus.read_text()
    lines, words = [line.split() for line in text.splitlines()], text.split()
    ranked = Counter(words).most_common()
    write("short-lines.txt", (words[start : start + 3] for start in range(0, len(words), 3)))
    Path("1-mb.txt").write_text(text[:1_000_000])
    folded = {word: ranked[rank % 500][0] for rank, (word, _) in enumerate(ranked)}
    write("500-words.txt", (map(folded.__getitem__, line) for line in lines))
    draws = random.Random(1)
    for number in range(2_000_000 - sum(count >= 5 for _, count in ranked)):
        for line in draws.choices(lines, k=5):
            line.insert(draws.randrange(len(line) + 1), f"new{number}")
    write("2m-words.txt", lines)


def main() -> None:
    commands = {command.__name__: command for command in (speed, cpu, quality, work, shapes)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=commands)
    parser.add_argument("vecsweep")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("cases", nargs="*", default=[""])
    parser.add_argument("--peer")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--analogies", type=Path)
    parser.add_argument("--similarity", type=Path)
    options = parser.parse_args()
    commands[options.command](options)


if __name__ == "__main__":
    main()
