"""Sentences and their embeddings. Needs onnxruntime, tokenizers>=1 and huggingface_hub."""

import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Padding, Tokenizer

# sentence-transformers/all-MiniLM-L6-v2 in ONNX form.
MODEL = "Xenova/all-MiniLM-L6-v2"
SENTENCE = re.compile(r"(?<![\w,] )\b[A-Z][a-z]*(?: [A-Za-z][a-z'-]*,?){4,15}\.(?= )")


def manual_sentences(packages: list[str]) -> list[str]:
    """The distinct short sentences in the docstrings and comments of installed packages, shuffled."""
    found = set()
    for package in packages:
        for source in Path(find_spec(package).origin).parent.rglob("*.py"):
            text = source.read_text(errors="replace").replace('"""', " ")
            found.update(SENTENCE.findall(" ".join(text.split())))
    return np.random.default_rng(0).permutation(sorted(found)).tolist()


def embed(sentences: list[str], batch: int = 64) -> np.ndarray:
    """One unit vector of 384 dimensions a sentence: the mean of its tokens' vectors."""
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    vectors = np.empty((len(sentences), 384), dtype=np.float32)
    # Sentences of like length share a batch, so that little of it is padding.
    order = np.argsort([len(sentence) for sentence in sentences])
    for rows in np.split(order, range(batch, len(order), batch)):
        tokens = tokenizer.encode_batch([sentences[row] for row in rows], padding=Padding())
        ids, mask = np.array([t.ids for t in tokens]), np.array([t.attention_mask for t in tokens])
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        vectors[rows] = (session.run(None, feed)[0] * mask[:, :, None]).sum(axis=1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
