"""The search core on ECP5-85F: simulated, placed and routed. `python -m benchmarks.search_core [LANES]`."""

import sys

import svmgate
from benchmarks.common import data_file, print_table
from svmgate.data import read_vectors


def main(lanes=12):
    base, queries = (
        read_vectors(data_file(name)) for name in ("sift-dataset-5k.tsv", "siftsmall_query.fvecs")
    )
    index = svmgate.EVPIndex(base.shape[1], rerank=0)
    index.add(base)
    model = index.model(k=10).with_options({"lanes": lanes})
    routed, simulated = svmgate.synthesize(model, "ecp5-85k"), svmgate.simulate(model, queries)
    rate = 1e6 * routed["fmax_mhz"] / simulated["interval_cycles"]
    row = {"codes": f"{len(base):,} x {base.shape[1]}"}
    row |= {key: routed[key] for key in ("lanes", "luts", "ffs", "brams", "dsps", "fmax_mhz")}
    row |= {key: simulated[key] for key in ("rows", "mismatches", "latency_cycles", "interval_cycles")}
    print_table(
        [
            row
            | {"queries a second": f"{rate:,.0f}", "G comparisons a second": f"{rate * len(base) / 1e9:.2f}"}
        ]
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
