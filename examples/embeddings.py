"""From sentences to a search core: embed, index, ask, simulate the hardware and write its Verilog.

Run `python examples/embeddings.py OUT`. It needs onnxruntime, tokenizers>=1 and huggingface_hub, and
downloads the sentence model (90 MB) once.
"""

import sys
from pathlib import Path

from embeddings_text import embed, manual_sentences

import svmgate

QUESTIONS = ["How do I train a support vector machine?", "Shuffle the rows before splitting them."]

folder = Path(sys.argv[1])
sentences = manual_sentences(["sklearn"])[:1000]
vectors, queries = embed(sentences), embed(QUESTIONS)

index = svmgate.EVPIndex(384)
index.add(vectors)
index.save(folder / "index.safetensors", k=3)

# The saved index is a model like any other. Its core ranks by the codes alone.
model = svmgate.load(folder / "index.safetensors")
_, reranked = index.search(queries, 3)
for question, in_software, in_core in zip(QUESTIONS, reranked, model.predict(queries), strict=True):
    print(question)
    for where, ids in (("index", in_software), ("core", in_core)):
        for found in ids:
            print(f"  {where:6}{found:4} {sentences[found]}")

svmgate.generate(model, folder / "rtl", vectors=queries)
result = svmgate.simulate(model, queries)
print(f"Simulated {result['rows']} queries: {result['mismatches']} mismatches")
sys.exit(result["mismatches"] > 0)
