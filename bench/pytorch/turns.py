"""Compares times on a machine whose speed drifts."""

import statistics
from collections.abc import Callable, Mapping

# Measures once, and gives the seconds of one call.
Timer = Callable[[], float]


def in_turns(timers: Mapping[str, Timer], rounds: int) -> dict[str, float]:
    """The median of each. They take turns, so that a change in the machine's speed meets them all."""
    times = [{name: timer() for name, timer in timers.items()} for _ in range(rounds)]
    return {name: statistics.median(each[name] for each in times) for name in timers}
