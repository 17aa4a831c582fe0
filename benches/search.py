"""Measure --jobs, and race [search] against Optuna. Each command prints its figures."""

import argparse
import csv
import json
import math
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from datetime import datetime
from itertools import accumulate
from pathlib import Path

import optuna  # type: ignore[import-untyped, import-not-found, unused-ignore]
from gensim.models import Word2Vec  # type: ignore[import-untyped, import-not-found, unused-ignore]

Row = dict[str, str]
Space = dict[str, tuple[float, float]]
# For each trial in order, its score or None, and the words that it trained.
History = list[tuple[float | None, int]]

TRIALS = 40
# Pruned trials are cheaper, so that search gets more of them.
PRUNED_TRIALS = 56
# Ranges of whole numbers are linear, and the others logarithmic.
RANGES: Space = {"learning_rate": (0.005, 0.3), "window": (2, 15), "negative": (1, 15), "sample": (1e-5, 1e-2)}
SHORT_SPACE: Space = RANGES | {"epochs": (1, 5)}
LONG_SPACE: Space = RANGES | {"epochs": (1, 20)}


def first_words(args: argparse.Namespace, count: int) -> Path:
    """Write the corpus's first lines, up to this many words."""
    path: Path = args.folder / f"first-{count}.txt"
    with args.corpus.open() as lines, path.open("w") as out:
        for line in lines:
            count -= len(line.split())
            if count < 0:
                break
            out.write(line)
    return path


def base_spec(args: argparse.Namespace, text: Path, seed: int, dim: int) -> str:
    paths = f"corpus.path = {json.dumps(str(text))}\neval.similarity = {json.dumps(str(args.pairs.resolve()))}"
    return f"{paths}\nseed = {seed}\nword2vec.dim = {dim}\n"


def search_table(args: argparse.Namespace, space: Space, settings: str) -> str:
    table = f"[search]\nmaximize = '{objective(args)}'\n{settings}\n[search.space]\n"
    for key, (low, high) in space.items():
        table += f"word2vec.{key} = {{ min = {low}, max = {high}, log = {json.dumps(isinstance(low, float))} }}\n"
    return table


def objective(args: argparse.Namespace) -> str:
    return f"eval.{args.pairs.stem}"


def suggest(trial: optuna.Trial, space: Space) -> dict[str, float]:
    return {
        key: trial.suggest_float(key, low, high, log=True)
        if isinstance(low, float)
        else trial.suggest_int(key, low, int(high))
        for key, (low, high) in space.items()
    }


def run(args: argparse.Namespace, spec: str, *options: str, cold: bool = False) -> tuple[list[Row], float]:
    """Run a spec in a new folder. Give its rows, with the words that each run trained, and the command's seconds."""
    with tempfile.TemporaryDirectory(dir=args.folder) as scratch:
        folder = Path(scratch)
        (folder / "race.toml").write_text(spec)
        cache = {"VECSWEEP_CACHE": str((folder if cold else args.folder) / "cache")}
        command = [args.vecsweep, "run", folder / "race.toml", "--results", folder, *options]
        start = time.perf_counter()
        done = subprocess.run(command, env=os.environ | cache, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        rows = read_rows(folder / "race/runs.csv") if done.returncode != 2 else []
        if not rows or any(row["status"] not in ("done", "pruned", "diverged") for row in rows):
            raise SystemExit(done.stderr)
        for row in rows:
            syncs = read_rows(folder / "race" / row["run_id"] / "syncs.csv")
            row["words"] = syncs[-1]["words"] if syncs else "0"
        return rows, seconds


def read_rows(path: Path) -> list[Row]:
    return list(csv.DictReader(path.read_text().splitlines()))


def score(args: argparse.Namespace, row: Row) -> float | None:
    return float(row[objective(args)]) if row["status"] == "done" else None


def jobs(args: argparse.Namespace) -> None:
    """Time 40 one-thread runs with --jobs 1 and with --jobs 2."""
    spec = base_spec(args, first_words(args, 3_000_000), 1, 100) + "word2vec.epochs = 3\ncluster.threads = 1\n"
    run(args, spec)
    spec += f"sweep.grid.seed = {list(range(1, 41))}\n"
    for _ in range(args.repeats):
        one, two = (run(args, spec, f"--jobs={count}")[1] for count in (1, 2))
        print(f"--jobs 1: {one:.2f} s; --jobs 2: {two:.2f} s; {one / two:.3f}x", flush=True)


def short_spec(args: argparse.Namespace, text: Path, seed: int) -> str:
    return base_spec(args, text, seed, 32) + "cluster.threads = 1\noutput.format = 'none'\n"


def optuna_history(args: argparse.Namespace, text: Path, seed: int) -> History:
    history: History = []

    def train(trial: optuna.Trial) -> float:
        values = "".join(f"word2vec.{key} = {value}\n" for key, value in suggest(trial, SHORT_SPACE).items())
        (row,), _ = run(args, short_spec(args, text, seed) + values)
        history.append((score(args, row), int(row["words"])))
        # Optuna would ignore a failed trial, so a diverged one gets the worst score, as it does in our search.
        return history[-1][0] or -100.0

    optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed)).optimize(train, TRIALS)
    return history


def our_history(args: argparse.Namespace, text: Path, seed: int, settings: str) -> History:
    rows, _ = run(args, short_spec(args, text, seed) + search_table(args, SHORT_SPACE, settings), "--jobs=1")
    return [(score(args, row), int(row["words"])) for row in rows]


def best(history: History) -> float:
    return max((value for value, _ in history if value is not None), default=-math.inf)


def words_to_reach(histories: list[History], target: float) -> float:
    """The fewest words after which the median of the searches' best scores is at the target."""

    def median_after(words: int) -> float:
        affordable = (sum(spent <= words for spent in spending(history)) for history in histories)
        return statistics.median(best(history[:count]) for history, count in zip(histories, affordable, strict=True))

    budgets = sorted(spent for history in histories for spent in spending(history))
    return next((words for words in budgets if median_after(words) >= target), math.inf)


def spending(history: History) -> list[int]:
    return list(accumulate(words for _, words in history))


def samplers(args: argparse.Namespace) -> None:
    """Compare the best scores and the training spent of Optuna's TPE and of ours, with and without pruning."""
    text = first_words(args, 1_000_000)
    searches: dict[str, Callable[[int], History]] = {
        "optuna": lambda seed: optuna_history(args, text, seed),
        "unpruned": lambda seed: our_history(args, text, seed, f"trials = {TRIALS}\nprune = false"),
        "pruned": lambda seed: our_history(args, text, seed, f"trials = {PRUNED_TRIALS}"),
    }
    found: dict[str, list[History]] = {name: [] for name in args.only or searches}
    medians = {}
    for name, histories in found.items():
        for seed in range(1, args.searches + 1):
            saved = args.folder / f"{name}-{seed}.json"
            if not saved.exists():
                saved.write_text(json.dumps(searches[name](seed)))
            histories.append(json.loads(saved.read_text()))
        scores = sorted(best(history[:TRIALS]) for history in histories)
        words = statistics.median(spending(history)[TRIALS - 1] for history in histories)
        medians[name] = statistics.median(scores)
        listed = " ".join(f"{value:.2f}" for value in scores)
        print(f"{name}: after {TRIALS} trials and {words / 1e6:.0f} M words, median {medians[name]:.2f} of {listed}")
    for owner in [name for name in medians if name != "pruned"]:
        needs = (f"{name} {words_to_reach(found[name], medians[owner]) / 1e6:.0f} M" for name in found)
        print(f"words to reach {medians[owner]:.2f}, the median of {owner}: {', '.join(needs)}")


def peer(args: argparse.Namespace) -> None:
    """Search with Optuna and gensim on all cores, and save the best score for `race`."""
    text = first_words(args, 3_000_000)

    def train(trial: optuna.Trial) -> float:
        values = suggest(trial, LONG_SPACE)
        values["alpha"] = values.pop("learning_rate")
        cores = len(os.sched_getaffinity(0))
        model = Word2Vec(corpus_file=str(text), sg=1, vector_size=100, workers=cores, seed=1, **values)
        correlation = float(model.wv.evaluate_word_pairs(str(args.pairs), delimiter=None)[1][0])
        return -100.0 if math.isnan(correlation) else 100 * correlation

    start = time.perf_counter()
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=1))
    study.optimize(train, timeout=args.seconds)
    result = {"best": study.best_value, "values": study.best_params, "trials": len(study.trials)}
    # The last trial ends after the limit. It counts, and `race` still compares with the limit.
    result |= {"limit_s": args.seconds, "wall_s": time.perf_counter() - start}
    (args.folder / "peer.json").write_text(json.dumps(result))
    print(result)


def race(args: argparse.Namespace) -> None:
    """Time our search, from an empty cache and with its defaults, until it has the score that `peer` saved."""
    theirs = json.loads((args.folder / "peer.json").read_text())
    text = first_words(args, 3_000_000)
    for seed in range(1, args.repeats + 1):
        spec = base_spec(args, text, seed, 100) + search_table(args, LONG_SPACE, f"time = '{args.seconds}s'")
        start = time.time()
        rows, _ = run(args, spec, cold=True)
        good = [row for row in rows if (score(args, row) or -math.inf) >= theirs["best"]]
        ends = (datetime.fromisoformat(row["finished_at"]).timestamp() - start for row in good)
        seconds = min(ends, default=math.inf)
        ours = best([(score(args, row), 0) for row in rows])
        print(
            f"seed {seed}: {theirs['best']:.2f} after {seconds:.1f} s, which is 1/{theirs['limit_s'] / seconds:.1f}; "
            f"the best of {len(rows)} trials is {ours:.2f}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="plain text, a sentence a line")
    parser.add_argument("pairs", type=Path, help="a word-similarity set, such as MEN")
    parser.add_argument("folder", type=Path, help="where inputs and results are kept; saved searches are not repeated")
    parser.add_argument("--vecsweep", default="target/release/vecsweep")
    commands = parser.add_subparsers(required=True)
    options = {}
    for command in (jobs, samplers, peer, race):
        options[command] = commands.add_parser(command.__name__, help=command.__doc__)
        options[command].set_defaults(command=command)
    options[jobs].add_argument("--repeats", type=int, default=1)
    options[samplers].add_argument("--searches", type=int, default=10)
    options[samplers].add_argument("--only", nargs="+", choices=["optuna", "unpruned", "pruned"])
    options[peer].add_argument("--seconds", type=int, default=600)
    options[race].add_argument("--seconds", type=int, default=45)
    options[race].add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    args.folder = args.folder.resolve()
    args.folder.mkdir(parents=True, exist_ok=True)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    args.command(args)


if __name__ == "__main__":
    main()
