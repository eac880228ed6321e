"""Times the first call of a compiled softmax. Kernels outlive their graphs, so each run gives one figure."""

import argparse
import time

import torch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--background", action="store_true")
    options = {"background": parser.parse_args().background}

    x = torch.randn(512, 512)
    # What PyTorch and sinter load for their first compile is left out.
    torch.compile(torch.sin, backend="sinter")(x)
    softmax = torch.compile(lambda rows: rows.softmax(-1), backend="sinter", options=options)
    start = time.perf_counter()
    softmax(x)
    print(f"{1e3 * (time.perf_counter() - start):.1f} ms")


if __name__ == "__main__":
    main()
