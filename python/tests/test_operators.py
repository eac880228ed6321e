"""PyTorch's own samples of its operators. pytest takes a slice; as a script it takes them all."""

import argparse
import gc
import multiprocessing
import random
import re
import sys
import textwrap
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest
import torch
from opinfo_checks import cases_of, check
from opinfo_extremes import check_extremes, is_elementwise
from torch.testing._internal.common_methods_invocations import op_db

DOCUMENT = Path(__file__).parents[2] / "docs" / "pytorch-operators.md"
LISTS_START = "## Covered"
COVERED, NO_WORK, FALLS_BACK = "Covered", "Views, copies and casts", "Falls back"
OPS = {op.full_name: op for op in op_db}
WITH_GRADIENTS = [
    "nn.functional.gelu",
    "nn.functional.layer_norm",
    "softmax",
    "log_softmax",
    "nn.functional.nll_loss",
    "nn.functional.cross_entropy",
    "nn.functional.embedding",
    "nn.functional.threshold",
    "nn.functional.relu",
    "nn.functional.silu",
    "tanh",
    "sigmoid",
    "slice",
    "select",
    "nn.functional.rms_norm",
    "nn.functional.batch_norm",
    "nn.functional.group_norm",
    "nn.functional.mse_loss",
    "index_select",
    "gather",
    "cumsum",
    "amax",
    "nn.functional.linear",
    "baddbmm",
]


def status_of(outcome):
    if outcome.skip:
        return f"Skipped: {outcome.skip}"
    if outcome.fallback:
        return FALLS_BACK
    return COVERED if outcome.launches and outcome.computes else NO_WORK


def documented():
    """Each operator's status."""
    text = DOCUMENT.read_text()
    sections = re.findall(r"^## (.+) \(\d+\)\n\n```\n([^`]*)```", text, re.MULTILINE)
    return {name: status for status, names in sections for name in names.split()}


def count_covered(statuses):
    """The variants of one operator count once, and only if none of them falls back."""
    variants = defaultdict(set)
    for name in statuses.keys() & OPS.keys():
        variants[OPS[name].name].add(statuses[name])
    return sum(COVERED in found and found <= {COVERED, NO_WORK} for found in variants.values())


def rewrite(statuses):
    head = DOCUMENT.read_text().partition(LISTS_START)[0]
    head = re.sub(r"\*\*\d+ operators\*\*", f"**{count_covered(statuses)} operators**", head)
    sections = []
    for status in [COVERED, NO_WORK, *sorted({*statuses.values()} - {COVERED, NO_WORK})]:
        names = sorted(name for name in statuses if statuses[name] == status)
        sections.append(f"## {status} ({len(names)})\n\n```\n{textwrap.fill(' '.join(names), 100)}\n```\n")
    DOCUMENT.write_text(head + "\n".join(sections))


def chosen(count, *statuses):
    names = [name for name, status in documented().items() if status in statuses and name in OPS]
    return random.Random(count).sample(names, min(count, len(names)))


def test_at_least_200_operators_are_covered():
    assert count_covered(documented()) >= 200
    assert f"**{count_covered(documented())} operators**" in DOCUMENT.read_text()


@pytest.mark.parametrize("name", chosen(60, COVERED))
def test_covered(name):
    outcome = check(OPS[name], at_most=3)
    assert (outcome.failures, outcome.fallback, outcome.skip) == ([], None, None)
    assert outcome.compared


@pytest.mark.parametrize("name", chosen(20, NO_WORK, FALLS_BACK))
def test_others(name):
    assert check(OPS[name], at_most=3).failures == []


@pytest.mark.parametrize("name", ["add", "lt", "log10", "asinh", "acosh", "atanh", "hypot", "fmax"])
def test_extremes(name):
    outcome = check_extremes(OPS[name])
    assert outcome.failures == []
    assert outcome.launches


@pytest.mark.parametrize("name", WITH_GRADIENTS)
def test_gradients_through_torch_compile(name):
    """In float64, since float32 loses the digits of a norm over two elements on both sides."""
    op = OPS[name]
    cases = [case for case in cases_of(op, torch.float64, requires_grad=True) if is_trainable(case)]
    cases = random.Random(name).sample(cases, min(len(cases), 2))
    assert cases

    def everything(arguments):
        return [case(tensors)[0] for case, tensors in zip(cases, arguments, strict=True)]

    def train(function):
        arguments = [case.fresh() for case in cases]
        leaves = [
            tensor.requires_grad_()
            for case, tensors in zip(cases, arguments, strict=True)
            for original, tensor in zip(case.tensors, tensors, strict=True)
            if original.requires_grad
        ]
        results = function(arguments)
        torch.manual_seed(0)
        return results, torch.autograd.grad(
            results, leaves, [torch.randn(each.shape).double() for each in results]
        )

    torch.compiler.reset()
    compiled = torch.compile(everything, backend="sinter", fullgraph=True, options={"fallback": False})
    torch.testing.assert_close(train(compiled), train(everything), equal_nan=True)


def is_trainable(case):
    """Embeddings that are renormalised or have sparse gradients stay in ATen."""
    options = case.sample.kwargs
    return case.tensors[0].numel() > 1 and not options.get("max_norm") and not options.get("sparse")


def check_by_name(name):
    return check(OPS[name])


def check_extremes_by_name(name):
    return check_extremes(OPS[name])


def report(name, status, outcome):
    print(f"{name}: {status}", *outcome.failures[:3], sep="\n    ", flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=f"Runs every sample, and checks the lists in {DOCUMENT.name}."
    )
    parser.add_argument("names", nargs="*", default=list(OPS), help="only these operators")
    parser.add_argument("--rewrite", action="store_true", help="bring the lists up to date")
    parser.add_argument("--jobs", type=int, help="processes; by default one for each core")
    options = parser.parse_args()

    torch.set_num_threads(1)
    gc.freeze()
    gc.set_threshold(50_000)
    listed, found, compared, elementwise, has_failed = documented(), {}, 0, [], False
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("fork")) as pool:
        for name, outcome in zip(options.names, pool.map(check_by_name, options.names), strict=True):
            found[name] = "Wrong" if outcome.failures else status_of(outcome)
            compared += outcome.compared
            if outcome.failures or found[name] != listed.get(name):
                report(name, found[name], outcome)
                has_failed |= bool(outcome.failures) or not options.rewrite
            if outcome.launches and is_elementwise(OPS[name]):
                elementwise.append(name)
        print(f"{count_covered(found)} operators are covered, and {compared} samples match", flush=True)
        if options.rewrite:
            rewrite({name: status for name, status in (listed | found).items() if name in OPS})

        for name, outcome in zip(elementwise, pool.map(check_extremes_by_name, elementwise), strict=True):
            if outcome.failures:
                report(name, "Wrong on special values", outcome)
                has_failed = True
        print(f"{len(elementwise)} operators were tried on special values")
    return has_failed


if __name__ == "__main__":
    sys.exit(main())
