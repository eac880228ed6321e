"""Drives sinter-bench one benchmark at a time, so that sinter's figures are those of its C++ calls."""

import functools
import json
import math
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from turns import Timer

_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}


class Server:
    """Names lack the device. A benchmark that fails takes NaN seconds, and leaves its reason in `failures`."""

    def __init__(self, device: str, pid: int, requests: IO[str], answers: IO[str]) -> None:
        self._device, self.pid, self._requests, self._answers = device, pid, requests, answers
        self.latest: dict[str, dict[str, Any]] = {}
        self.failures: dict[str, str] = {}

    def seconds(self, name: str) -> float:
        print(f"^{self._device}/{name}/min_time", file=self._requests, flush=True)
        answer = self._answers.readline()
        if not answer.strip():
            raise RuntimeError(f"sinter-bench has ended, or has no {self._device}/{name}")
        (run,) = json.loads(answer)["benchmarks"]
        if run.get("error_occurred"):
            self.failures[name] = run["error_message"]
            return math.nan
        self.latest[name] = run
        return float(run["real_time"] * _SECONDS[run["time_unit"]])

    def timer(self, name: str) -> Timer:
        return functools.partial(self.seconds, name)


class Program:
    def __init__(self, path: Path, device: str) -> None:
        self.path, self.device = path, device
        self.failures: dict[str, str] = {}
        listing = subprocess.check_output([path, "--benchmark_list_tests", "--benchmark_filter=."], text=True)
        self._names: list[str] = re.findall(rf"^{device}/(.*?)/min_time", listing, re.MULTILINE)

    def names(self, pattern: str) -> list[str]:
        return [name for name in self._names if re.search(pattern, name)]

    @contextmanager
    def serve(self, ahead: list[str]) -> Iterator[Server]:
        """A new process, whose caches are empty. On a GPU it compiles the benchmarks `ahead` in parallel."""
        # Benchmarks are selected by a regular expression, which can only be so long.
        series = {re.sub(r"(/\d+)?/fused$", "", name) for name in ahead}
        selection = f"--benchmark_filter=^{self.device}/({'|'.join(sorted(series))})/"
        command = [str(self.path), "--serve", "--benchmark_repetitions=1", selection]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            assert process.stdin is not None and process.stdout is not None
            server = Server(self.device, process.pid, process.stdin, process.stdout)
            try:
                yield server
            finally:
                self.failures |= server.failures
