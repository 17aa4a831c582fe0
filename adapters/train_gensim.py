"""Trains gensim's Word2Vec, or its FastText with --model=FastText. Other options go to that class as they are."""

import importlib
import time

import arguments


def main() -> None:
    corpus, output, options = arguments.read()
    gensim = importlib.import_module("gensim")
    classes = {"Word2Vec": gensim.models.Word2Vec, "FastText": gensim.models.FastText}
    name = options.pop("model", "Word2Vec")
    if name not in classes:
        raise SystemExit(f"model = {name} is not valid: use {' or '.join(classes)}")

    # The corpus holds only the words that vecsweep has kept.
    model = classes[name](min_count=1, **options)
    # Unlike an iterable of sentences, a file lets all workers train without Python's global lock.
    model.build_vocab(corpus_file=corpus)
    start = time.perf_counter()
    model.train(corpus_file=corpus, total_words=model.corpus_total_words, epochs=model.epochs)
    train_s = time.perf_counter() - start

    model.wv.save_word2vec_format(output, binary=True)
    print(f"@vecsweep train_s={train_s} epochs={model.epochs} version=gensim-{gensim.__version__}")


if __name__ == "__main__":
    main()
