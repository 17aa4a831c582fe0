"""Trains fastText through its Python package. Options go to `train_unsupervised` as they are."""

import ctypes
import importlib
import importlib.metadata
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import arguments

# The option of glibc's `mallopt` that fills new memory with the complement of a byte.
M_PERTURB = -6


def zero_new_memory() -> None:
    """fastText 0.9.3 initialises a tenth of its input matrix for each thread, and trains on whatever is in the rest."""
    ctypes.CDLL(None).mallopt(M_PERTURB, 0xFF)


@contextmanager
def stderr_to(file: IO[str]) -> Iterator[None]:
    """fastText's C++ code writes to the descriptor, and not to `sys.stderr`."""
    original = os.dup(2)
    os.dup2(file.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(original, 2)


def train(corpus: str, options: dict[str, Any]) -> tuple[Any, float]:
    """The model, and the tokens that a thread trained on each second."""
    fasttext = importlib.import_module("fasttext.FastText")
    # `train_unsupervised` has no argument for the seed.
    fasttext.unsupervised_default["seed"] = options.pop("seed", 0)
    with tempfile.TemporaryFile("w+") as messages:
        with stderr_to(messages):
            # The corpus holds only the words that vecsweep has kept. None starts with a space, so none is a label.
            model = fasttext.train_unsupervised(corpus, minCount=1, label=" ", verbose=1, **options)
        messages.seek(0)
        said = messages.read()
    print(said, file=sys.stderr)
    return model, float(re.findall(r"words/sec/thread: *(\d+)", said)[-1])


def save(model: Any, output: str) -> None:
    with open(output, "wb") as file:
        file.write(f"{len(model.words)} {model.get_dimension()}\n".encode())
        for word in model.words:
            file.write(word.encode() + b" " + model.get_word_vector(word).tobytes() + b"\n")


def main() -> None:
    corpus, output, options = arguments.read()
    zero_new_memory()
    try:
        model, tokens_per_thread_s = train(corpus, options)
    except RuntimeError as error:
        if "NaN" in str(error):
            print("@vecsweep diverged")
        raise
    save(model, output)

    # One call counts the words and trains, so only fastText's own rate tells the time of training alone.
    _, counts = model.get_words(include_freq=True)
    train_s = model.epoch * int(counts.sum()) / (tokens_per_thread_s * model.thread)
    version = importlib.metadata.version("fasttext")
    print(f"@vecsweep train_s={train_s} epochs={model.epoch} version=fasttext-{version}")


if __name__ == "__main__":
    main()
