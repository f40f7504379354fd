"""svdcl against a plain eager loop on a GPU: ER at batch 32 + 32 on three rotations of MNIST.

The other GPU target, all of Table 1 in under 120 s, is the time of `svdcl run --config lamers-table1`.
"""

import torch
from peer import measure
from tabulate import tabulate

TARGET = 3

if __name__ == "__main__":
    torch.set_num_threads(1)
    rows = []
    for model in ("resnet18", "mixer"):
        for precision in ("float32", "bfloat16"):
            case = {
                "dataset": "mnist",
                "method": "er",
                "model": model,
                "precision": precision,
                "device": "cuda",
            }
            case |= {"tasks": 3, "test_size": 500}
            for peer in ("svdcl", "plain"):  # to warm the libraries up
                measure(peer, case | {"train_size": 64})
            ours, plain = (
                measure(peer, case | {"train_size": 6400})["seconds"] for peer in ("svdcl", "plain")
            )
            rows.append(
                [model, precision, ours, plain, plain / ours, "met" if plain / ours >= TARGET else "MISSED"]
            )
    print(torch.cuda.get_device_name())
    print(
        tabulate(
            rows,
            ["Model", "Precision", "svdcl, s", "Plain, s", "Ratio", f"Target {TARGET}"],
            "pipe",
            floatfmt=".2f",
        )
    )
