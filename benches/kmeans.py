"""Race [kmeans] against scikit-learn and faiss from the same centres, and compare the inertia each reaches."""

import argparse
import csv
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import faiss  # type: ignore[import-untyped, import-not-found, unused-ignore]
import numpy as np
from gensim.models import KeyedVectors  # type: ignore[import-untyped, import-not-found, unused-ignore]
from numpy.typing import NDArray
from sklearn.cluster import KMeans  # type: ignore[import-untyped, import-not-found, unused-ignore]
from sklearn.metrics import pairwise_distances_argmin  # type: ignore[import-untyped, import-not-found, unused-ignore]

Matrix = NDArray[np.float32]
TOLERANCE = 0.001
HELP = """SOURCE:K, where SOURCE is `matrix`, `repeated` (the matrix 56 times, with noise), `vectors` (at length 1),
`blobs-ROWSxDIM` (100 overlapping Gaussians) or `noise-ROWSxDIM` (one Gaussian, the worst case for bounds)"""


@dataclass
class Result:
    seconds: float
    centres: Matrix
    remark: str = ""


def make_points(source: str, args: argparse.Namespace) -> Matrix:
    random = np.random.default_rng(1)
    if source == "vectors":
        vectors = KeyedVectors.load_word2vec_format(args.vectors, binary=args.vectors.suffix == ".bin")
        return np.asarray(vectors.get_normed_vectors(), np.float32)
    if source in ("matrix", "repeated"):
        points = np.fromfile(args.matrix, np.float32, offset=8).reshape(np.fromfile(args.matrix, np.int32, 2))
        if source == "repeated":
            points = np.tile(points, (56, 1))
            points += 0.1 * points.std() * random.standard_normal(points.shape, np.float32)
        return points
    kind, shape = source.split("-")
    rows, dim = map(int, shape.split("x"))
    points = random.standard_normal((rows, dim), np.float32)
    if kind == "blobs":
        points += random.standard_normal((100, dim), np.float32)[random.integers(100, size=rows)]
    return points


def ours(folder: Path, start: Matrix, args: argparse.Namespace) -> Result:
    spec = folder / "race.toml"
    spec.write_text(
        f"output.format = 'npy'\ncluster.threads = {args.threads}\n[kmeans]\npoints = 'points.npy'\n"
        f"init = 'start.npy'\nclusters = {len(start)}\nthreshold = 0\nmax_iterations = {args.iterations}\n"
    )
    begun = time.perf_counter()
    subprocess.run([args.vecsweep, "run", spec, "--force", "--results", folder], check=True, capture_output=True)
    command_s = time.perf_counter() - begun
    (run,) = csv.DictReader((folder / "race/runs.csv").read_text().splitlines())
    centres = np.load(folder / "race" / run["run_id"] / "points.cluster_centres.npy")
    remark = f"{run['syncs']} iterations, whole command {command_s:.3f} s, peak {run['peak_rss_mb']} MB"
    return Result(float(run["train_s"]), centres, remark)


def scikit_learn(points: Matrix, start: Matrix, iterations: int) -> Result:
    model = KMeans(len(start), init=start, n_init=1, max_iter=iterations, tol=0, algorithm="lloyd")
    begun = time.perf_counter()
    model.fit(points)
    return Result(time.perf_counter() - begun, model.cluster_centers_, f"{model.n_iter_} iterations")


def faiss_kmeans(points: Matrix, start: Matrix, iterations: int) -> Result:
    # By default faiss trains on a sample.
    everything = {"max_points_per_centroid": len(points), "min_points_per_centroid": 1}
    model = faiss.Kmeans(points.shape[1], len(start), niter=iterations, **everything)
    begun = time.perf_counter()
    model.train(points, init_centroids=start)
    return Result(time.perf_counter() - begun, np.asarray(model.centroids), f"{np.asarray(model.obj).size} iterations")


def inertia(points: Matrix, centres: Matrix) -> float:
    return float(np.square(points - centres[pairwise_distances_argmin(points, centres)]).sum(dtype=np.float64))


def race(workload: str, folder: Path, args: argparse.Namespace) -> bool:
    """Prints the medians of alternating runs, and tells whether vecsweep's inertia is as low as the peers'."""
    source, clusters = workload.split(":")
    points = make_points(source, args)
    start = points[np.random.default_rng(2).choice(len(points), int(clusters), replace=False)]
    np.save(folder / "points.npy", points)
    np.save(folder / "start.npy", start)
    entrants: dict[str, Callable[[], Result]] = {
        "vecsweep": lambda: ours(folder, start, args),
        "scikit-learn": lambda: scikit_learn(points, start, args.iterations),
        "faiss": lambda: faiss_kmeans(points, start, args.iterations),
    }
    results: dict[str, list[Result]] = {name: [] for name in entrants if name not in args.without}
    for _ in range(args.repeats):
        for name, runs in results.items():
            # OpenMP and BLAS threads spin for a while after a call, at the next entrant's cost.
            time.sleep(0.2)
            runs.append(entrants[name]())

    print(f"{workload}: {len(points)} x {points.shape[1]}, {points.nbytes >> 20} MB")
    seconds = {name: statistics.median(run.seconds for run in runs) for name, runs in results.items()}
    reached = {name: inertia(points, runs[-1].centres) for name, runs in results.items()}
    for name, runs in results.items():
        ratio, gap = seconds[name] / seconds["vecsweep"], reached[name] / reached["vecsweep"] - 1
        print(f"  {name:13}{seconds[name]:8.4f} s {ratio:5.1f}x  inertia {gap:+.4%}  {runs[-1].remark}", flush=True)
    return reached["vecsweep"] <= min(reached.values()) * (1 + TOLERANCE)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+", help=HELP.replace("\n", " "))
    parser.add_argument("--vecsweep", type=Path, default=Path("target/release/vecsweep"))
    parser.add_argument("--matrix", type=Path, help="points as a binary matrix")
    parser.add_argument("--vectors", type=Path, help="word vectors; a name ending in .bin is binary")
    parser.add_argument("--without", choices=["scikit-learn", "faiss"], action="append", default=[])
    parser.add_argument("--threads", type=int, default=faiss.omp_get_max_threads(), help="default: as the peers")
    parser.add_argument("--iterations", type=int, default=25)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    agreed = True
    for workload in args.workloads:
        with tempfile.TemporaryDirectory() as folder:
            agreed &= race(workload, Path(folder), args)
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
