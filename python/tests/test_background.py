"""With the option "background", ATen runs a region until its kernels are there."""

import subprocess
import sys

import torch
from sinter import _core
from sinter.torch import finish_preparing
from torch.testing import assert_close


def in_background(function, **settings):
    return torch.compile(function, backend="sinter", fullgraph=True, options={"background": True}, **settings)


def check_both_phases(run, eager, compiled):
    """`run` takes a function. A layout's first call is ATen's however fast the compiler is."""
    want = run(eager)
    before = _core.stats()
    assert_close(run(compiled), want, check_stride=True)
    assert _core.stats().launches == before.launches

    finish_preparing()
    before = _core.stats()
    assert_close(run(compiled), want, check_stride=True)
    after = _core.stats()
    assert after.launches > before.launches
    assert (after.plans, after.compiles) == (before.plans, before.compiles)


def test_training_agrees_in_both_phases(device):
    model = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.GELU(), torch.nn.LayerNorm(16)).to(device)
    x = torch.randn(5, 8, device=device)

    def step(function):
        y = function(x)
        return y, torch.autograd.grad(y.sin().sum(), list(model.parameters()))

    check_both_phases(step, model, in_background(model))


def test_arguments_are_written_once_in_both_phases(device):
    def update(x, y, rate):
        old = x.clone()
        x.add_(y.t() * rate)
        y[1:].mul_(2)
        return old.t()

    def run(function):
        x, y = torch.arange(12.0, device=device).view(3, 4), torch.ones(4, 3, device=device)
        return function(x, y, torch.tensor(0.5)), x, y

    check_both_phases(run, update, in_background(update))


def test_each_new_size_starts_in_aten(device):
    def function(x):
        return x.softmax(-1) * x.shape[0]

    compiled = in_background(function, dynamic=True)
    for rows in (3, 9):
        x = torch.randn(rows, 7, device=device)
        check_both_phases(lambda each, x=x: each(x), function, compiled)


def test_the_interpreter_exits_while_kernels_are_compiled():
    program = """
import torch
rows = torch.compile(lambda x: x.softmax(-1), backend="sinter", dynamic=True, options={"background": True})
for columns in range(2, 100):
    rows(torch.ones(3, columns))
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=300)
