"""`EVPIndex` with default settings beside faiss's exact search, on a million vectors of 384 dimensions.

Both use `NUMBA_NUM_THREADS` threads. The vectors are Gaussian, which is the hardest case for recall.
"""

import time

import faiss
import numpy as np

from benchmarks.common import best_time, print_table
from benchmarks.search_recall import K, recall
from svmgate import EVPIndex
from svmgate.base.arrays import thread_count

ROWS, DIMENSIONS = 1_000_000, 384
SINGLES, BATCH = 40, 512


def main():
    faiss.omp_set_num_threads(thread_count())
    rng = np.random.default_rng(0)
    base, queries = (rng.standard_normal((rows, DIMENSIONS), np.float32) for rows in (ROWS, BATCH))
    indexes = {"faiss IndexFlatIP": faiss.IndexFlatIP(DIMENSIONS), "EVPIndex": EVPIndex(DIMENSIONS)}
    rows, found = [], []
    for name, index in indexes.items():
        adding = best_time(lambda index=index: index.add(base), 1)
        index.search(queries[:1], K)
        start = time.perf_counter()
        found.append(index.search(queries, K)[1])
        batched = (time.perf_counter() - start) / BATCH
        rows.append({"index": name, "add, s": f"{adding:.1f}", "batched, ms a query": f"{1e3 * batched:.2f}"})
    # Taking turns puts both under the same load, and leaves none of the codes in the cache.
    times = [
        [
            best_time(lambda index=index, at=at: index.search(queries[at : at + 1], K), 1)
            for index in indexes.values()
        ]
        for at in range(SINGLES)
    ]
    medians = np.median(times, axis=0)
    for row, seconds, ids in zip(rows, medians, found, strict=True):
        row["one query, ms"] = f"{1e3 * seconds:.1f}"
        row["speed-up"] = f"{medians[0] / seconds:.1f}"
        row["recall"] = f"{recall(ids, found[0]):.3f}"
    print(f"{thread_count()} thread(s)\n")
    print_table(rows)
    sizes = indexes["EVPIndex"].nbytes
    print_table(
        [
            {
                f"{part}, MB": size // 10**6
                for part, size in (sizes | {"whole index": sum(sizes.values())}).items()
            }
        ]
    )


if __name__ == "__main__":
    main()
