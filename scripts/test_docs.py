#!/usr/bin/env python3
"""Compiles the C++ blocks of README.md and docs/, or of the given pages, against include/.

Usage: scripts/test_docs.py [PAGE.md ...]

A block with a `main` stands as it is, and any other becomes the body of a function. What a page's blocks take
as given is declared in test/docs/PAGE.hpp; for those under one heading alone, such as "On a GPU", in the
namespace `section_on_a_gpu`.
"""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CUDA = Path(os.environ.get("CUDA_PATH", "/usr/local/cuda"), "include")
CUDA_HEADER = "cuda_runtime_api.h"
FLAGS = "-std=c++20 -Wall -Werror -Wno-unused-variable -Wno-unused-but-set-variable -fopenmp -fsyntax-only"


@dataclass
class Block:
    line: int
    section: str
    code: str = ""


def blocks_of(page: Path) -> Iterator[Block]:
    section, language, block = "", "", None
    for number, line in enumerate(page.read_text(encoding="utf-8").splitlines(), 1):
        fence = re.match(r"\s*(?:```+|~~~+)\s*(\S*)", line)
        if block is None and fence:
            language, block = fence[1].lower(), Block(number + 1, section)
        elif block is None:
            if line.startswith("#"):
                section = "_".join(re.findall(r"[a-z0-9]+", line.lower()))
        elif not fence:
            block.code += line + "\n"
        elif fence[1]:
            break
        else:
            if language in ("cpp", "c++"):
                yield block
            block = None
    if block is not None:
        sys.exit(f"{page}:{block.line - 1}: this block is not closed")


def needs_cuda(block: Block) -> bool:
    return re.search(r"\bcuda[A-Z]", block.code) is not None


def source_of(page: Path, block: Block) -> str:
    place = f'#line {block.line} "{page}"\n'
    if re.search(r"^\s*int main\(", block.code, re.MULTILINE):
        return place + block.code
    # The includes go first, and every line keeps its number.
    includes = re.sub(r"(?m)^(?! *#include).*", "", block.code)
    body = re.sub(r"(?m)^ *#include.*", "", block.code)
    function = f"void line_{block.line}() {{\n{place}{body}}}"
    return f"{place}{includes}namespace section_{block.section} {{ {function} }}\n"


def compiles(page: Path, compiler: list[str]) -> bool:
    blocks = []
    for block in blocks_of(page):
        if needs_cuda(block) and not (CUDA / CUDA_HEADER).exists():
            print(f"{page}:{block.line}: SKIPPED, since {CUDA} has no {CUDA_HEADER}", flush=True)
        else:
            blocks.append(block)
    if not blocks:
        return True
    preamble = ROOT / "test/docs" / f"{page.stem}.hpp"
    source = f'#include "{preamble}"\n' if preamble.exists() else ""
    source += f"#include <{CUDA_HEADER}>\n" if any(map(needs_cuda, blocks)) else ""
    source += "".join(source_of(page, block) for block in blocks)
    passed = subprocess.run([*compiler, "-xc++", "-"], input=source.encode(), check=False).returncode == 0
    print(f"{page}: {len(blocks)} compiled" if passed else f"{page}: FAILED", flush=True)
    return passed


def main() -> int:
    pages = [Path(os.path.relpath(page, ROOT)) for page in sys.argv[1:]]
    os.chdir(ROOT)
    pages = pages or [Path("README.md"), *sorted(Path("docs").glob("*.md"))]
    eigen = shlex.split(subprocess.check_output(["pkg-config", "--cflags", "eigen3"], text=True))
    compiler = ["c++", *FLAGS.split(), "-Iinclude", "-Ithird_party/dlpack/include", f"-idirafter{CUDA}"]
    compiler += [re.sub("^-I", "-isystem", flag) for flag in eigen]
    results = [compiles(page, compiler) for page in pages]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
