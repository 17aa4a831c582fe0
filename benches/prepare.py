"""Measures corpus preparation.

    prepare.py compare VECSWEEP CORPUS       cold and warm, beside gensim's build_vocab
    prepare.py scale VECSWEEP CORPUS...      time and peak memory of one cold preparation each
    prepare.py formats VECSWEEP CORPUS       the same text as plain lines, JSON Lines, CSV and Parquet
    prepare.py phrases VECSWEEP CORPUS       with phrases, beside gensim's Phrases, whose result must be the same
    prepare.py grow CORPUS TIMES OUTPUT      write a corpus TIMES as long, with a larger vocabulary
    prepare.py distinct MILLIONS OUTPUT      write a corpus in which that many million tokens occur once

`compare` and `phrases` need gensim, and `formats` pyarrow. The CORPUS of `compare` may be compressed, or a folder.
Caches go under TMPDIR.
"""

import argparse
import collections
import csv
import hashlib
import importlib
import itertools
import json
import multiprocessing
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple


class Prepared(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float
    printed: dict[str, str]


def prepare(vecsweep: str, corpus: Path, cache: str, **settings: str | float) -> Prepared:
    spec = Path(cache, "spec.toml")
    settings["path"] = str(corpus.resolve())
    keys = "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in settings.items())
    spec.write_text(f"[corpus]\n{keys}[word2vec]\n")
    command, environment = [vecsweep, "prepare", str(spec)], os.environ | {"VECSWEEP_CACHE": cache}
    started = time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout
        printed = dict(line.rstrip().split(maxsplit=1) for line in child.stdout)
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise SystemExit(f"vecsweep failed on {corpus}")
    seconds = time.perf_counter() - started
    return Prepared(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, printed)


def compare(vecsweep: str, corpus: Path, repeats: int) -> None:
    word2vec = importlib.import_module("gensim.models.word2vec")
    seconds = collections.defaultdict(list)
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as cache:
            for state in ("cold", "warm"):
                elapsed, _, _, printed = prepare(vecsweep, corpus, cache)
                seconds[state].append(elapsed)
        # One dimension, so that allocating the model is not held against gensim.
        model = word2vec.Word2Vec(min_count=5, vector_size=1)
        started = time.perf_counter()
        model.build_vocab(word2vec.PathLineSentences(str(corpus)))
        seconds["gensim"].append(time.perf_counter() - started)
        ours = int(printed["vocabulary"]), int(printed["tokens"])
        theirs = len(model.wv), int(model.wv.expandos["count"].sum())
        if ours != theirs:
            raise SystemExit(f"vocabulary and tokens differ: {ours} against gensim's {theirs}")
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    for name, times in seconds.items():
        print(f"{name:8}{medians[name]:.3f} s ({min(times):.3f} to {max(times):.3f})")
    print(f"gensim / cold: {medians['gensim'] / medians['cold']:.1f}x")


def scale(vecsweep: str, corpora: list[Path]) -> None:
    print("corpus,megabytes,tokens,vocabulary,cold_s,warm_s,peak_mb")
    for corpus in corpora:
        with tempfile.TemporaryDirectory() as cache:
            cold, _, peak, printed = prepare(vecsweep, corpus, cache)
            warm = prepare(vecsweep, corpus, cache).seconds
        size = f"{corpus.stat().st_size >> 20},{printed['tokens']},{printed['vocabulary']}"
        print(f"{corpus.name},{size},{cold:.2f},{warm:.3f},{peak:.0f}", flush=True)


def convert(corpus: Path, output: Path) -> None:
    """Writes a row for each line, with an id beside the text, and with each library's default settings."""
    with corpus.open(encoding="utf-8") as lines:
        rows = ({"id": number, "text": line.rstrip("\n")} for number, line in enumerate(lines))
        if output.suffix == ".parquet":
            arrow, parquet = importlib.import_module("pyarrow"), importlib.import_module("pyarrow.parquet")
            schema = arrow.schema({"id": arrow.int64(), "text": arrow.string()})
            with parquet.ParquetWriter(output, schema) as writer:
                while group := list(itertools.islice(rows, 1 << 20)):
                    writer.write_table(arrow.Table.from_pylist(group, schema))
            return
        with output.open("w", encoding="utf-8", newline="") as file:
            if output.suffix == ".jsonl":
                file.writelines(json.dumps(row) + "\n" for row in rows)
            else:
                table = csv.DictWriter(file, ["id", "text"])
                table.writeheader()
                table.writerows(rows)


def formats(vecsweep: str, corpus: Path, repeats: int) -> None:
    print("file,megabytes,seconds,cpu_seconds,peak_mb")
    fingerprints: set[str] = set()
    for suffix, corpus_format in {"txt": "lines", "jsonl": "jsonl", "csv": "table", "parquet": "table"}.items():
        with tempfile.TemporaryDirectory() as folder:
            file = corpus if suffix == "txt" else Path(folder, f"corpus.{suffix}")
            if file != corpus:
                # A child's peak memory includes its parent's, so this process must stay small.
                converter = multiprocessing.Process(target=convert, args=(corpus, file))
                converter.start()
                converter.join()
            runs = []
            for _ in range(repeats):
                with tempfile.TemporaryDirectory() as cache:
                    runs.append(prepare(vecsweep, file, cache, format=corpus_format))
            megabytes = file.stat().st_size >> 20
        fingerprints.update(run.printed["fingerprint"] for run in runs)
        seconds = statistics.median(run.seconds for run in runs)
        cpu_seconds = statistics.median(run.cpu_seconds for run in runs)
        peak = max(run.peak_mb for run in runs)
        print(f"{suffix},{megabytes},{seconds:.2f},{cpu_seconds:.2f},{peak:.0f}", flush=True)
    if len(fingerprints) > 1:
        raise SystemExit("the formats gave different tokens")


def phrases(vecsweep: str, corpus: Path, passes: int, score: str, repeats: int) -> None:
    """vecsweep's time is that of the whole command. gensim's is given without and with joining the text."""
    settings: dict[str, str | float] = {"phrases": passes, "phrase_score": score}
    runs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as cache:
            runs.append(prepare(vecsweep, corpus, cache, **settings))
            ours = hash_of_tokens(cache, runs[-1])
    seconds = statistics.median(run.seconds for run in runs)
    cpu_seconds = statistics.median(run.cpu_seconds for run in runs)
    print(f"vecsweep: {seconds:.2f} s, {cpu_seconds:.2f} CPU s, {max(run.peak_mb for run in runs):.0f} MB")

    gensim = importlib.import_module("gensim.models.phrases")
    options = {"scoring": "npmi", "threshold": 0.5} if score == "npmi" else {}
    with tempfile.TemporaryDirectory() as folder:
        text = corpus
        finding = joining = 0.0
        cpu_started = time.process_time()
        for number in range(passes):
            started = time.perf_counter()
            model = gensim.Phrases(sentences(text), **options)
            finding += time.perf_counter() - started
            started = time.perf_counter()
            joined = Path(folder, f"pass{number}.txt")
            write_sentences((model[sentence] for sentence in sentences(text)), joined)
            joining += time.perf_counter() - started
            text = joined
        cpu_seconds = time.process_time() - cpu_started
        print(f"gensim: {finding:.1f} s to find and {joining:.1f} s to join, {cpu_seconds:.1f} CPU s in all")
        print(f"ratio: {finding / seconds:.1f}x to find, {(finding + joining) / seconds:.1f}x to find and join")
        if hash_of_tokens(folder, prepare(vecsweep, text, folder)) != ours:
            raise SystemExit("the text that gensim joined gives other tokens")
    print(f"both give the same {runs[0].printed['tokens']} tokens, with {runs[0].printed['phrases']} phrases")


def hash_of_tokens(cache: str, prepared: Prepared) -> str:
    """A cache entry begins with its tokens, at 4 bytes each."""
    (entry,) = Path(cache).glob("*.tokens")
    os.truncate(entry, 4 * int(prepared.printed["tokens"]))
    with entry.open("rb") as tokens:
        return hashlib.file_digest(tokens, "sha256").hexdigest()


def sentences(corpus: Path) -> Iterator[list[str]]:
    with corpus.open(encoding="utf-8") as lines:
        yield from map(str.split, lines)


def write_sentences(text: Iterable[list[str]], output: Path) -> None:
    with output.open("w", encoding="utf-8") as file:
        file.writelines(" ".join(sentence) + "\n" for sentence in text)


def grow(corpus: Path, times: int, output: Path) -> None:
    """Each copy has its own spelling of the words that occur under 10 times, so the vocabulary grows too."""
    lines = corpus.read_bytes().splitlines()
    counts = collections.Counter(word for line in lines for word in line.split())
    marked = (b" ".join(word + b"\0" * (counts[word] < 10) for word in line.split()) for line in lines)
    template = b"\n".join(marked) + b"\n"
    with output.open("wb") as file:
        for copy in range(times):
            file.write(template.replace(b"\0", b"_%d" % copy if copy else b""))


def distinct(millions: int, output: Path) -> None:
    template = b"".join(b"id\0_%d w%d%c" % (n, n % 1000, b" \n"[n % 10 == 9]) for n in range(1_000_000))
    with output.open("wb") as file:
        for million in range(millions):
            file.write(template.replace(b"\0", b"%d" % million))


def main() -> None:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=layout)
    commands = parser.add_subparsers(required=True)

    command = commands.add_parser("compare")
    command.set_defaults(action=compare)
    command.add_argument("vecsweep")
    command.add_argument("corpus", type=Path)
    command.add_argument("--repeats", type=int, default=5)

    command = commands.add_parser("scale")
    command.set_defaults(action=scale)
    command.add_argument("vecsweep")
    command.add_argument("corpora", type=Path, nargs="+")

    command = commands.add_parser("formats")
    command.set_defaults(action=formats)
    command.add_argument("vecsweep")
    command.add_argument("corpus", type=Path)
    command.add_argument("--repeats", type=int, default=3)

    command = commands.add_parser("phrases")
    command.set_defaults(action=phrases)
    command.add_argument("vecsweep")
    command.add_argument("corpus", type=Path)
    command.add_argument("--passes", type=int, default=1)
    command.add_argument("--score", choices=["word2phrase", "npmi"], default="word2phrase")
    command.add_argument("--repeats", type=int, default=5)

    command = commands.add_parser("grow")
    command.set_defaults(action=grow)
    command.add_argument("corpus", type=Path)
    command.add_argument("times", type=int)
    command.add_argument("output", type=Path)

    command = commands.add_parser("distinct")
    command.set_defaults(action=distinct)
    command.add_argument("millions", type=int)
    command.add_argument("output", type=Path)

    arguments = vars(parser.parse_args())
    arguments.pop("action")(**arguments)


if __name__ == "__main__":
    main()
