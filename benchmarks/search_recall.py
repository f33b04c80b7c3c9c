"""Recall of `EVPIndex` and of its core, against bits a vector, beside sign bits, PCA and faiss's RaBitQ."""

import faiss
import matplotlib.pyplot as plt
import numpy as np

from benchmarks.common import IMAGES, print_table
from benchmarks.vector_sets import vector_set
from svmgate import EVPIndex
from svmgate.models.evp.encoder import default_nonzeros, nearest_vertices, scalar_products
from svmgate.models.evp.search.scan import top_ids

K = 10


def recall(found, truth):
    return float(np.mean([np.isin(true, ids).mean() for ids, true in zip(found, truth, strict=True)]))


def through_faiss(index, base, queries):
    index.train(base)
    index.add(base)
    return index.search(queries, K)[1]


def codes_alone(base, queries):
    """(method, bits a vector, the ids that it ranks first), with no reranking."""
    d, centre = base.shape[1], base.mean(axis=0)
    index = EVPIndex(d, rerank=0)
    index.add(base)
    bits = 8 * sum(index.nbytes.values()) // len(base)
    yield "EVPIndex, rerank=0", bits, index.search(queries, K)[1]
    core = index.model(K)
    factors = sum(int(np.ptp(weights)).bit_length() for weights in core.machine.weights)
    yield "search core", 2 * core.machine.encoder.dimensions + factors, core.predict(queries)
    raw = [nearest_vertices(vectors, default_nonzeros(d)) for vectors in (queries, base)]
    yield "EVP as on the poster", 2 * d, top_ids(scalar_products(*raw), K)
    yield "sign bits, centred", d, top_ids(np.sign(queries - centre) @ np.sign(base - centre).T, K)
    # Directions of the uncentred vectors, since the mean counts in a scalar product.
    directions = np.linalg.eigh(base.T.astype(np.float64) @ base)[1][:, ::-1]
    for kept in (d // 16, d // 8, d // 4, d // 2):
        points = (base @ directions[:, :kept]).astype(np.float16)
        yield "PCA, float16", 16 * kept, top_ids(queries @ directions[:, :kept] @ points.T, K)
    for code in ("RaBitQ", "RaBitQ2", "RaBitQ4"):
        rabitq = faiss.index_factory(d, f"RR,{code}", faiss.METRIC_INNER_PRODUCT)
        yield "faiss RaBitQ", 8 * rabitq.sa_code_size(), through_faiss(rabitq, base, queries)


def main():
    figure, panels = plt.subplots(1, 3, figsize=(11, 4), sharey=True, layout="constrained")
    defaults, cells = [], {}
    for name, panel in zip(("word2vec", "sift", "sentences"), panels, strict=True):
        base, queries = vector_set(name)
        truth = top_ids(queries @ base.T, K)
        index = EVPIndex(base.shape[1])
        index.add(base)
        found = recall(index.search(queries, K)[1], truth)
        shape = f"{len(base):,} x {base.shape[1]}"
        defaults.append({"set": name, "base": shape, "queries": len(queries), "recall": f"{found:.4f}"})
        curves = {}
        for method, bits, ids in codes_alone(base, queries):
            curves.setdefault(method, []).append((bits, recall(ids, truth)))
        for (method, points), marker in zip(curves.items(), "o*sDv^", strict=True):
            panel.plot(*zip(*points, strict=True), marker=marker, markersize=8, label=method)
            cells.setdefault(method, {})[name] = ", ".join(f"{share:.2f} ({bits})" for bits, share in points)
        panel.set_xscale("log", base=2)
        panel.xaxis.set_major_formatter("{x:.0f}")
        panel.set(title=f"{name}, {shape}", xlabel="bits a vector", ylim=(0, 1.02))
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("recall of the true 10 in the first 10")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    figure.savefig(IMAGES / "search-recall.png", dpi=110)
    print_table(defaults)
    print_table([{"codes alone: recall (bits a vector)": method, **row} for method, row in cells.items()])


if __name__ == "__main__":
    main()
