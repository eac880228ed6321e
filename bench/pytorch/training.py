"""Times the forward and backward pass of distilgpt2's architecture under eager PyTorch, Inductor and sinter."""

import argparse
import functools
from collections.abc import Callable

import torch
from gpt2 import VOCABULARY, Gpt2
from method import compiled, describe, medians, run_fairly, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    device = parser.parse_args().device
    batch, length = (16, 1024) if device == "cuda" else (2, 128)

    torch.manual_seed(1)
    model = Gpt2().to(device)
    tokens = torch.randint(VOCABULARY, (batch, length + 1), device=device)
    losses: dict[str, torch.Tensor] = {}

    def step(name: str, loss: Callable[[torch.Tensor], torch.Tensor]) -> None:
        model.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
            losses[name] = loss(tokens)
        losses[name].backward()

    names = ("eager", "inductor", "sinter")
    # What PyTorch loads for its first compile belongs to no contender.
    for name in names:
        compiled(torch.sin, name)(torch.ones(3, device=device, requires_grad=True)).sum().backward()
    steps = {name: functools.partial(step, name, compiled(model.loss, name)) for name in names}
    first = {name: seconds(work, device) for name, work in steps.items()}
    warm = medians(steps, device, rounds=5)

    print(f"{describe(device)}. {batch} sequences of {length} tokens.")
    for name in names:
        print(
            f"{name:10} step {1e3 * warm[name]:8.1f} ms   first step {first[name]:6.1f} s   loss {losses[name]:.4f}"
        )


if __name__ == "__main__":
    run_fairly(main)
