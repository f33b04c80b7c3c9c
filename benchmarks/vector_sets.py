"""Real embeddings for the search benchmarks, each as base vectors and queries that are not among them."""

import numpy as np

from benchmarks.common import data_file
from svmgate.data import read_vectors

SENTENCES = 20_500
PACKAGES = ["matplotlib", "numba", "numpy", "pandas", "scipy", "sklearn"]


def sentence_embeddings():
    """all-MiniLM-L6-v2 on sentences from the packages' docstrings."""
    from examples.embeddings_text import embed, manual_sentences

    return embed(manual_sentences(PACKAGES)[:SENTENCES])


def vector_set(name):
    """(base, queries) of word2vec, sift or sentences."""
    if name == "sentences":
        vectors, queries = sentence_embeddings(), 500
    elif name == "sift":
        vectors, queries = read_vectors(data_file("sift-dataset-5k.tsv"))[:, :128], 500
    else:
        vectors, queries = read_vectors(data_file("word2vec-1k.npy")), 200
    vectors = np.random.default_rng(0).permutation(vectors)
    return vectors[queries:], vectors[:queries]
