"""KL divergence from the F16 model on stock llama.cpp: our kernels against stock kernels."""

from __future__ import annotations

import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.common import load_workload, make_parser, number_prefixes, report, workload_names
from benchmarks.passes import Passes


def main() -> None:
    parser = make_parser(__doc__, model=False)
    parser.add_argument("--reference", required=True, help="the F16 GGUF file")
    parser.add_argument("--models", nargs="+", required=True, help="its quantized forms")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--tokens", type=int, default=256, help="of each distinct prefix")
    parser.add_argument("--batch", type=int, default=16, help="tokens in a pass, at most 40")
    arguments = parser.parse_args()
    requests = [
        request
        for name in workload_names(arguments.workloads)
        for request in number_prefixes(load_workload(arguments.workloads, name))
        if request["cold"]
    ]
    with tempfile.TemporaryDirectory() as cache:

        def load(path: str, kernels: bool) -> closing[Passes]:
            cells = arguments.tokens + 256
            return closing(Passes(path, arguments.threads, cache, kernels=kernels, cells=cells))

        with load(arguments.reference, False) as model:
            texts = [model.prompt(request)[: arguments.tokens] for request in requests]
            reference = [
                model.log_softmax(row).astype(np.float32)
                for text in texts
                for row in model.logits(text, 0, arguments.batch)
            ]
        rows = []
        for path in arguments.models:
            divergences = []
            for kernels in (False, True):
                with load(path, kernels) as model:
                    logits = (row for t in texts for row in model.logits(t, 0, arguments.batch))
                    pairs = zip(reference, map(model.log_softmax, logits), strict=True)
                    divergences.append(np.array([(np.exp(p) * (p - q)).sum() for p, q in pairs]))
                    used = " ".join(model.context.kernels)
            stock, ours = divergences
            error = (ours - stock).std(ddof=1) / np.sqrt(len(ours)) / stock.mean()
            rows.append(
                {
                    "model": Path(path).name,
                    "kernels": used or "none",
                    "positions": len(ours),
                    "stock KL": float(stock.mean()),
                    "our KL": float(ours.mean()),
                    "ratio": float(ours.mean() / stock.mean()),
                    "standard error": float(error),
                }
            )
    report(rows, arguments.json)


if __name__ == "__main__":
    main()
