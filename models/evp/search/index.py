"""Nearest neighbours by inner product: scan 2-bit codes, then rerank a short list exactly."""

from dataclasses import asdict, dataclass
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from svmgate.base.arrays import CHUNK_CELLS, Array, Ints, map_rows, thread_count
from svmgate.base.errors import BadInput
from svmgate.base.files import PathLike
from svmgate.models.arithmetic.bits import pack_ternary
from svmgate.models.evp.search.basis import Basis, typical_sample
from svmgate.models.evp.search.machine import SearchMachine, SearchReference
from svmgate.models.evp.search.scan import TILE, best, query_planes, shortlist
from svmgate.models.model import Model, Output, load
from svmgate.models.settings import Count, parse

# Scalar products of larger values could overflow float32.
MAX_VALUE = 1e15
MAX_K = 1 << 20
QUERY_BATCH = 256
# Starting threads costs about as much as this many comparisons.
THREADED_COMPARISONS = 200_000

Natural = Annotated[int, msgspec.Meta(ge=0)]


@dataclass(frozen=True)
class _Settings:
    d: Count = 1
    rerank: Natural = 0
    centre: bool | None = None
    rotate: bool | None = None
    seed: Natural = 0


class EVPIndex:
    """An index of `d`-dimensional vectors, with faiss's `add`, `search` and `ntotal`.

    `search` takes the `rerank` best by their codes and orders those by their exact scalar products.
    With `rerank=0` the vectors are not kept, and the scores are estimates. `centre` and `rotate` are
    chosen from the vectors unless given: at the first `add`, and, where the vectors are kept, again
    whenever their number has doubled.
    """

    _tiles: Array
    _factors: Array

    def __init__(
        self, d: int, rerank: int = 200, centre: bool | None = None, rotate: bool | None = None, seed: int = 0
    ) -> None:
        given = {"d": d, "rerank": rerank, "centre": centre, "rotate": rotate, "seed": seed}
        self._settings = parse(_Settings, given)
        self.d, self.rerank = self._settings.d, self._settings.rerank
        self.ntotal = self._fitted = 0
        self._vectors = np.empty((0, self.d), np.float32)

    def __len__(self) -> int:
        return self.ntotal

    @property
    def nbytes(self) -> dict[str, int]:
        """Bytes of the codes, of each code's gain and offset, and of the vectors kept for reranking."""
        code = self._tiles[0].nbytes // TILE if self.ntotal else 0
        sizes = {"codes": code, "factors": 8, "vectors": 4 * self.d * bool(self.rerank)}
        return {part: size * self.ntotal for part, size in sizes.items()}

    def add(self, X: ArrayLike) -> None:
        """Append vectors. Their ids count up from `ntotal`."""
        vectors = self._checked(X, "vector")
        start, total = self.ntotal, self.ntotal + len(vectors)
        if start == total:
            return
        if self.rerank:
            self._vectors = _with_room(self._vectors, total)
            self._vectors[start:total] = vectors
        if not start or (self.rerank and total >= 2 * self._fitted):
            vectors, start = self._vectors[:total] if self.rerank else vectors, 0
            self._fit(vectors)
        self._tiles, self._factors = (
            _with_room(part, -(-total // TILE)) for part in (self._tiles, self._factors)
        )

        def encode(ids: Ints) -> Ints:
            codes, factors = self._basis.encode(vectors[ids[0] - start : ids[-1] + 1 - start])
            self._store(ids, pack_ternary(codes), factors)
            return ids

        map_rows(encode, np.arange(start, total), CHUNK_CELLS // self.d + 1)
        self.ntotal = total

    def search(self, Q: ArrayLike, k: int = 10) -> tuple[Array, Ints]:
        """Scores and ids, each (queries, k), best first and the lower id first among equals.

        Places that the index has too few vectors to fill hold the id -1 and the score -inf.
        """
        queries = self._checked(Q, "query")
        scores = np.full((len(queries), _count(k)), -np.inf, np.float32)
        ids = np.full(scores.shape, -1, np.int64)
        if found := min(k, self.ntotal):
            for first in range(0, len(queries), QUERY_BATCH):
                rows = slice(first, first + QUERY_BATCH)
                scores[rows, :found], ids[rows, :found] = self._search(queries[rows], found)
        return scores, ids

    def model(self, k: int = 10) -> Model:
        """The search core's model: `predict` gives the `k` ids that the hardware gives."""
        if not self.ntotal:
            raise BadInput("the index is empty: add vectors first")
        tile, lane = np.divmod(np.arange(self.ntotal), TILE)
        codes = self._tiles[tile, :, :, lane].swapaxes(1, 2).reshape(self.ntotal, -1)
        factors = self._factors[tile, :, lane]
        machine = SearchMachine(self._encoder, self._basis.centre, codes, factors, _count(k))
        reference = SearchReference.of(self._schema, self._vectors[: self.ntotal], k) if self.rerank else None
        return Model(self._schema, machine, Output("search"), reference, settings=asdict(self._settings))

    def save(self, path: PathLike, k: int = 10) -> None:
        """Write a model file, whose core answers with `k` ids. `svmgate.load` opens it too."""
        self.model(k).save(path)

    @staticmethod
    def load(path: PathLike) -> EVPIndex:
        model = load(path)
        if not isinstance(machine := model.machine, SearchMachine):
            raise BadInput(f"{path} holds a model of engine {model.engine}, not an index")
        index = EVPIndex(**model.settings)
        index._schema, index._encoder = model.schema, machine.encoder
        index._start(Basis(machine.centre, machine.encoder.rotation), len(machine.codes))
        index._store(np.arange(len(machine.codes)), machine.codes, machine.factors)
        index.ntotal = len(machine.codes)
        if isinstance(model.reference, SearchReference):
            index._vectors = model.reference.vectors
        return index

    def _fit(self, vectors: Array) -> None:
        settings = self._settings
        sample = typical_sample(vectors, settings.seed)
        basis = Basis.fit(sample, settings.centre, settings.rotate, settings.seed)
        self._schema, self._encoder = basis.front_end(sample)
        self._start(basis, len(vectors))

    def _start(self, basis: Basis, count: int) -> None:
        self._basis, self._fitted = basis, count
        tiles, words = -(-count // TILE), -(-basis.rotation.outputs // 64)
        self._tiles = np.zeros((tiles, words, 2, TILE), np.uint64)
        self._factors = np.zeros((tiles, 2, TILE), np.float32)

    def _store(self, ids: Ints, codes: Array, factors: Array) -> None:
        tile, lane = np.divmod(ids, TILE)
        self._tiles[tile, :, :, lane] = codes.reshape(len(ids), 2, -1).swapaxes(1, 2)
        self._factors[tile, :, lane] = factors

    def _search(self, queries: Array, k: int) -> tuple[Array, Ints]:
        basis = self._basis
        along = np.vecdot(queries, basis.direction)
        signs, scale = query_planes(basis.rotate(queries - along[:, None] * basis.direction))
        weights = np.stack([scale, along], axis=1)
        keep = min(max(self.rerank, 2 * k) if self.rerank else k, self.ntotal)

        def scan(spans: Ints) -> Array:
            found = np.empty((keep, len(queries)), [("score", np.float32), ("id", np.int64)])
            found.T["score"], found.T["id"] = shortlist(
                self._tiles, self._factors, spans[0, 0], spans[0, 1], basis.nonzeros, signs, weights, keep
            )
            return found

        threads = thread_count() if self.ntotal * len(queries) > THREADED_COMPARISONS else 1
        ends = np.minimum(np.arange(threads + 1) * -(-self.ntotal // (threads * TILE)) * TILE, self.ntotal)
        found = map_rows(scan, np.stack([ends[:-1], ends[1:]], axis=1)[ends[:-1] < ends[1:]], 1).T
        scores, ids = best(found["score"], found["id"], keep)
        if not self.rerank:
            return scores + along[:, None] * np.float32(basis.length), ids
        exact = [np.vecdot(self._vectors[row], query) for row, query in zip(ids, queries, strict=True)]
        return best(np.array(exact), ids, k)

    def _checked(self, rows: ArrayLike, noun: str) -> Array:
        try:
            array = np.atleast_2d(rows)
        except ValueError as error:
            raise BadInput(
                f"every {noun} must have {self.d} dimensions; got rows of several lengths"
            ) from error
        if array.dtype.kind not in "biuf":
            raise BadInput(f"a {noun} must hold real numbers; got {array.dtype}")
        if array.shape[1:] != (self.d,):
            raise BadInput(f"a {noun} of this index has {self.d} dimensions; got shape {array.shape}")
        if not (float(array.min(initial=0)) >= -MAX_VALUE and float(array.max(initial=0)) <= MAX_VALUE):
            row, column = np.argwhere(~(np.abs(array) <= np.float64(MAX_VALUE)))[0]
            raise BadInput(
                f"{noun} {row} holds {array[row, column]:g} in dimension {column}; "
                f"values must be finite (no NaN) and within {MAX_VALUE:g}"
            )
        return np.ascontiguousarray(array, np.float32)


def _count(k: int) -> int:
    if not isinstance(k, int | np.integer) or not 1 <= k <= MAX_K:
        raise BadInput(f"k must be a whole number from 1 to {MAX_K:,}; got {k!r}")
    return int(k)


def _with_room(array: Array, rows: int) -> Array:
    """`array` with at least `rows` rows. Growing by half keeps many small additions cheap."""
    if rows <= len(array):
        return array
    larger = np.zeros((max(rows, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger
