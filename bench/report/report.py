"""Measures sinter against its peers and the floor, then rewrites docs/performance.md and its charts."""

import argparse
import math
import os
import sys
import time
from pathlib import Path

import page
import parts
from figures import DEVICES, FOLDER, PARTS, Figures, load, save
from heap import reuse_freed_memory
from native import Program

STEPS = ["compile", *PARTS, "draw"]


def measure(program: Program, steps: list[str], only: str, folder: Path) -> None:
    machine = parts.machine(program.device)
    figures = load(folder, program.device)
    if figures.machine.split(",")[0] != machine.split(",")[0]:  # It starts with the processor.
        figures = Figures()
    figures.machine = machine
    start = time.monotonic()
    if "compile" in steps:
        parts.compile_peers(program, only, steps)
        print(f"{time.monotonic() - start:4.0f} s  {program.device} compiled", flush=True)
    for part in (each for each in PARTS if each in steps):
        if not only:
            figures.parts[part] = {}
        for name, row in parts.MEASURE[part](program, only):
            shown = " ".join(f"{key} {value:.5g}" for key, value in row.items())
            print(f"{time.monotonic() - start:4.0f} s  {program.device} {part} {name}: {shown}", flush=True)
            if not any(map(math.isnan, row.values())):
                figures.parts[part][name] = row
                save(figures, folder, program.device)
    for part in (each for each in page.PRODUCT_TABLES if each in steps):
        print(f"\n{page.PRODUCT_TABLES[part]({program.device: figures})}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench-report", description=__doc__)
    parser.add_argument("--device", choices=DEVICES, help="the default is each that is available")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--only", default="", metavar="REGEX", help="measure these rows, and keep the others")
    parser.add_argument("--figures", type=Path, default=FOLDER, help="the folder of cpu.json and cuda.json")
    build = FOLDER.parents[1] / "build"
    parser.add_argument(
        "--program", type=Path, default=build / "bench" / "sinter-bench", help="one built elsewhere"
    )
    options = parser.parse_args()

    reuse_freed_memory()
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(build / "inductor-cache"))
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # There is a process for each core already.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    devices = [] if options.steps == ["draw"] else [options.device] if options.device else list(DEVICES)
    failures = []
    for device in devices:
        program = Program(options.program, device)
        if program.names("^copy/"):
            measure(program, options.steps, options.only, options.figures)
        elif options.device:
            sys.exit(f"{device} is not available")
        failures += [f"FAILED {device}/{name}: {reason}" for name, reason in program.failures.items()]

    if "draw" in options.steps:
        import charts

        figures = {device: load(options.figures, device) for device in DEVICES}
        page.rewrite(figures)
        charts.draw(figures, FOLDER)
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
