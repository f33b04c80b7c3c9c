"""`svmgate index` and `svmgate query`."""

from pathlib import Path
from typing import Annotated

import typer

from svmgate.cli import common

Vectors = Annotated[
    Path, typer.Argument(metavar="VECTORS", help="A .npy, .fvecs or TSV file: a vector a row.")
]


def index(
    vectors: Vectors,
    output: common.OutputFile,
    rerank: Annotated[int, typer.Option(help="The short list's length; 0 keeps only the codes.")] = 200,
    k: Annotated[int, typer.Option("-k", help="How many ids the index's core answers with.")] = 10,
    seed: Annotated[int, typer.Option(help="Seeds the rotation.")] = 0,
    json: common.Json = False,
) -> None:
    """Index embeddings for search by inner product. `generate`, `simulate` and `synth` take the index."""
    from svmgate import EVPIndex
    from svmgate.data import read_vectors

    common.protect(output, vectors)
    rows = read_vectors(vectors)
    built = EVPIndex(rows.shape[1], rerank, seed=seed)
    built.add(rows)
    built.save(output, k)
    result = {"vectors": built.ntotal, "dimensions": built.d, "rerank": rerank, "k": k, "bytes": built.nbytes}
    sizes = ", ".join(f"{size:,} of {part}" for part, size in built.nbytes.items() if size)
    done = f"Indexed {built.ntotal:,} vectors of {built.d} dimensions in {output}"
    common.finish(result, json, [done, f"Bytes: {sizes}"])


def query(
    index: Annotated[Path, typer.Argument(metavar="INDEX", help="A file that `svmgate index` wrote.")],
    queries: Vectors,
    k: Annotated[int, typer.Option("-k", help="How many neighbours to find.")] = 10,
    json: common.Json = False,
) -> None:
    """Print a line for each query: the row numbers, from 0, of its nearest vectors, best first.

    With --json the scores come too. An index of fewer than k vectors gives them all.
    """
    from svmgate import EVPIndex
    from svmgate.data import read_vectors

    loaded = EVPIndex.load(index)
    scores, ids = loaded.search(read_vectors(queries), min(k, loaded.ntotal))
    lines = (" ".join(map(str, row)) for row in ids.tolist())
    common.finish({"ids": ids.tolist(), "scores": scores.tolist()}, json, lines)
