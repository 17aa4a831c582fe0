"""Compare the topic model with tomotopy's LDA: held-out perplexity, tokens a second and time to a perplexity."""

import argparse
import csv
import json
import statistics
import subprocess
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import tomotopy  # type: ignore[import-untyped, import-not-found, unused-ignore]

Floats = npt.NDArray[np.float32]
MIN_COUNT = 5
WORKERS = 2


@dataclass
class Topics:
    words: list[str]
    word_given_topic: Floats  # a row a word
    topic_shares: Floats


def split(corpus: Path, work: Path) -> tuple[list[list[str]], list[list[str]]]:
    """Every tenth document is for testing. Both systems see only the words that the others have often enough."""
    documents = [line.split() for line in corpus.read_text(encoding="utf-8").splitlines()]
    train = [words for index, words in enumerate(documents) if index % 10 != 9]
    counts = Counter(word for words in train for word in words)
    train, test = (
        [kept for words in part if (kept := [word for word in words if counts[word] >= MIN_COUNT])]
        for part in (train, documents[9::10])
    )
    text, path = "".join(" ".join(words) + "\n" for words in train), work / "train.txt"
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.write_text(text, encoding="utf-8")
    return train, test


def completion(model: Topics, test: list[list[str]], concentration: float) -> float:
    """Fits each document's mixture to three tokens in four, by CVB0, and scores the fourth."""
    ids = {word: index for index, word in enumerate(model.words)}
    prior = model.topic_shares * np.float32(concentration)
    total, tokens = 0.0, 0
    for words in (words for words in test if len(words) >= 4):
        rows = model.word_given_topic[[ids[word] for word in words]]
        scored = np.arange(len(words)) % 4 == 3
        seen, shares = rows[~scored], np.zeros_like(rows[~scored])
        for _ in range(25):
            fitted = seen * (shares.sum(axis=0) - shares + prior)
            shares += 0.7 * (fitted / fitted.sum(axis=1, keepdims=True) - shares)
        mixture = shares.sum(axis=0) + prior
        total += float(np.log(rows[scored] @ (mixture / mixture.sum())).sum())
        tokens += int(scored.sum())
    return float(np.exp(-total / tokens))


def perplexity(model: Topics, test: list[list[str]]) -> float:
    """The one evaluator. Each system gets the Dirichlet concentration that suits it best."""
    assert np.allclose(model.word_given_topic.sum(axis=0, dtype=np.float64), 1, atol=1e-3)
    concentration, best = 2.0, completion(model, test, 2.0)
    for step in (2.0, 0.5):
        while (tried := completion(model, test, concentration * step)) < best:
            concentration, best = concentration * step, tried
        if concentration != 2.0:
            break
    return best


def train_peer(train: list[list[str]], topics: int, sweeps: int) -> tuple[Topics, float]:
    """LDA with its asymmetric document prior optimised every ten sweeps, and the seconds that it trained."""
    model = tomotopy.LDAModel(k=topics, seed=1)
    for words in train:
        model.add_doc(words)
    model.train(0, workers=WORKERS)
    start = time.perf_counter()
    model.train(sweeps, workers=WORKERS)
    seconds = time.perf_counter() - start
    table = np.stack([model.get_topic_word_dist(topic) for topic in range(topics)], axis=1)
    return Topics(list(model.used_vocabs), table, model.alpha / model.alpha.sum()), seconds


def train_ours(args: argparse.Namespace, sweeps: int, ranks: int = 1) -> dict[str, str]:
    """The run's row of runs.csv."""
    spec = args.work / "bench.toml"
    spec.write_text(
        f"[corpus]\npath = 'train.txt'\n[topics]\ntopics = {args.topics}\nsweeps = {sweeps}\nholdout = 0\n"
        f"[cluster]\nranks = {ranks}\nthreads = {max(WORKERS // ranks, 1)}\n"
    )
    options = [f"--set={setting}" for setting in args.set]
    command = [args.vecsweep, "run", spec, "--results", args.work, "--force", *options]
    subprocess.run(command, check=True, capture_output=True)
    return next(csv.DictReader((args.work / "bench/runs.csv").read_text().splitlines()))


def read_ours(work: Path, run: dict[str, str]) -> Topics:
    """Works the probabilities out from the counts in model.json."""
    saved: Any = json.loads((work / "bench" / run["run_id"] / "model.json").read_text())
    priors, level = saved["priors"], saved["priors"]["levels"][0]
    customers, tables = np.zeros((2, len(saved["words"]), len(level["strengths"])))
    for word, row in enumerate(saved["rows"]):
        for topic, *counts in row:
            customers[word, topic], tables[word, topic] = counts

    def shares(counts: Any, smoothing: float | None) -> Any:
        weights = np.ones(len(counts)) if smoothing is None else np.array(counts) + smoothing
        return weights / weights.sum()

    discount, strengths = level["discount"], np.array(level["strengths"])
    base = np.outer(shares(tables.sum(axis=1), priors["background"]), strengths + discount * tables.sum(axis=0))
    table = (customers - discount * tables + base) / (customers.sum(axis=0) + strengths)
    return Topics(saved["words"], table.astype(np.float32), shares(saved["root"], priors["root"]).astype(np.float32))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["peer", "quality", "speed"], help="run `peer` first")
    parser.add_argument("corpus", type=Path, help="a document a line")
    parser.add_argument("--work", type=Path, required=True, help="keeps the split, the runs and the peer's result")
    parser.add_argument("--vecsweep", type=Path, default=Path("target/release/vecsweep"))
    parser.add_argument("--topics", type=int, default=50)
    parser.add_argument("--sweeps", type=int, nargs="+", default=[500])
    parser.add_argument("--ranks", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    train, test = split(args.corpus, args.work)
    tokens, kept = sum(map(len, train)), args.work / f"peer-{args.topics}.json"

    for sweeps in args.sweeps:
        if args.measure == "peer":
            model, seconds = train_peer(train, args.topics, sweeps)
            kept.write_text(json.dumps({"sweeps": sweeps, "seconds": seconds, "perplexity": perplexity(model, test)}))
            print(kept.read_text())
        elif args.measure == "quality":
            peer, run = json.loads(kept.read_text()), train_ours(args, sweeps, args.ranks)
            ours = perplexity(read_ours(args.work, run), test)
            print(
                f"{sweeps} sweeps in {float(run['train_s']):.2f} s ({float(run['wall_s']):.2f} s in all): "
                f"perplexity {ours:.1f}, {ours / peer['perplexity'] - 1:+.1%} on tomotopy's {peer['perplexity']:.1f}"
            )
        else:
            pairs = [
                (float(train_ours(args, sweeps, args.ranks)["train_s"]), train_peer(train, args.topics, sweeps)[1])
                for _ in range(args.repeats)
            ]
            ours, theirs = (tokens * sweeps / statistics.median(times) / 1e6 for times in zip(*pairs, strict=True))
            print(f"{sweeps} sweeps: {ours:.1f} M tokens/s, tomotopy {theirs:.1f} M: {ours / theirs:.2f}x")


if __name__ == "__main__":
    main()
