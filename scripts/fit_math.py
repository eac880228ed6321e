#!/usr/bin/env python3
"""Fits the polynomials of the CPU math functions, and prints backends/cpu/math/coefficients.hpp.

Usage: scripts/fit_math.py | clang-format-22 > backends/cpu/math/coefficients.hpp
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, TypeAlias

from mpmath import mp  # type: ignore[import-untyped]

Real: TypeAlias = Any  # mpmath has no type annotations
Function: TypeAlias = Callable[[Real], Real]

FLOAT32, FLOAT64 = 24, 53  # significant bits
SAMPLES = 400
EXCHANGES = 20

mp.prec = 256


@dataclass(frozen=True)
class Sample:
    x: Real
    y: Real
    weight: Real

    def error(self, coefficients: list[Real]) -> Real:
        return (mp.polyval(coefficients[::-1], self.x) - self.y) * self.weight


@dataclass(frozen=True)
class Fit:
    """A polynomial P close to `target`. `weight` turns its error into the relative error of `formula`."""

    name: str
    formula: str
    target: Function
    weight: Function
    interval: tuple[float, float]
    terms: dict[int, int]  # for each precision

    def samples(self) -> Iterator[Sample]:
        low, high = self.interval
        for i in range(SAMPLES):
            x = low + (high - low) * mp.sinpi(mp.mpf(2 * i + 1) / (4 * SAMPLES)) ** 2
            yield Sample(x, self.target(x), abs(self.weight(x)))


def remez(samples: list[Sample], terms: int) -> list[Real]:
    """The coefficients, lowest first, with the least worst error over the samples."""
    reference = [len(samples) * (2 * i + 1) // (2 * terms + 2) for i in range(terms + 1)]
    for _ in range(EXCHANGES):
        points = [samples[i] for i in reference]
        rows = [[p.x**k for k in range(terms)] + [(-1) ** i / p.weight] for i, p in enumerate(points)]
        coefficients = list(mp.lu_solve(rows, [p.y for p in points]))[:terms]
        errors = [sample.error(coefficients) for sample in samples]
        runs = groupby(enumerate(errors), key=lambda entry: entry[1] > 0)
        peaks = [max((abs(error), i) for i, error in run) for _, run in runs]
        while len(peaks) > terms + 1:
            # Signs keep alternating if the peaks that go are two neighbours, or one at an end.
            choices = [slice(0, 1), slice(-1, None)]
            if len(peaks) > terms + 2:
                choices += [slice(i, i + 2) for i in range(len(peaks) - 1)]
            del peaks[min(choices, key=lambda choice: max(peaks[choice]))]
        previous, reference = reference, [i for _, i in peaks]
        if reference == previous:
            break
    return coefficients


def rounded_fit(samples: list[Sample], terms: int, bits: int, refits: int = 2) -> list[Real]:
    """Rounds the first few coefficients one at a time, so that the later ones can make up for it."""
    first, *later = (mp.fadd(c, 0, prec=bits) for c in remez(samples, terms))
    if refits == 0:
        return [first, *later]
    rest = [Sample(s.x, (s.y - first) / s.x, s.weight * abs(s.x)) for s in samples]
    return [first, *rounded_fit(rest, terms - 1, bits, refits - 1)]


def odd_fit(name: str, function: Function, limit: float, terms: dict[int, int]) -> Fit:
    return Fit(
        name,
        f"{name}(x) = x + x^3 P(x^2)",
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
        (0, limit**2),
        terms,
    )


def erf_fit(limit: float, bits: int, terms: int) -> Fit:
    # The floor under erfc keeps the fit close enough at the limit for the result to round to 1.
    return Fit(
        "erf",
        "erf(x) = 1 - 2^(x P(x))",
        lambda x: mp.log(mp.erfc(x), 2) / x,
        lambda x: x * mp.ln2 * (mp.erfc(x) + 2.0 ** (1 - bits)) / mp.erf(x),
        (0, limit),
        {bits: terms},
    )


# Each interval is a little wider than the exact argument reduction would need.
FITS = [
    Fit(
        "exp",
        "exp(x) = 1 + x P(x)",
        lambda x: mp.expm1(x) / x,
        lambda x: x / mp.exp(x),
        (-0.3467, 0.3467),
        {FLOAT32: 5, FLOAT64: 11},
    ),
    Fit(
        "exp2m1",
        "2^x - 1 = x P(x)",
        lambda x: mp.powm1(2, x) / x,
        lambda x: x / mp.powm1(2, x),
        (-0.5001, 0.5001),
        {FLOAT32: 6, FLOAT64: 11},
    ),
    Fit(
        "expm1",
        "expm1(x) = x + x^2 P(x)",
        lambda x: (mp.expm1(x) - x) / x**2,
        lambda x: x**2 / mp.expm1(x),
        (-0.3467, 0.3467),
        {FLOAT32: 5, FLOAT64: 11},
    ),
    odd_fit("sinh", mp.sinh, 1, {FLOAT32: 3, FLOAT64: 7}),
    erf_fit(4, FLOAT32, 8),
    erf_fit(6, FLOAT64, 24),
    Fit(
        "log",
        "log1p(x) = x + x^2 P(x)",
        lambda x: (mp.log1p(x) - x) / x**2,
        lambda x: x**2 / mp.log1p(x),
        (-0.293, 0.4143),
        {FLOAT32: 8},
    ),
    odd_fit("atanh", mp.atanh, 0.1716, {FLOAT32: 4, FLOAT64: 7}),
    Fit(
        "precise_atanh",
        "atanh(x) = x + x^3 / 3 + x^5 P(x^2)",
        lambda z: (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1 - z / 3) / z**2,
        lambda z: z**2,
        (0, 0.1716**2),
        {FLOAT64: 8},
    ),
    odd_fit("sin", mp.sin, 0.83, {FLOAT32: 3, FLOAT64: 6}),
    Fit(
        "cos",
        "cos(x) = 1 + x^2 P(x^2)",
        lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
        lambda z: z / mp.cos(mp.sqrt(z)),
        (0, 0.83**2),
        {FLOAT32: 4, FLOAT64: 7},
    ),
    odd_fit("tan", mp.tan, 0.83, {FLOAT32: 7, FLOAT64: 15}),
    odd_fit("asin", mp.asin, 0.5, {FLOAT32: 5, FLOAT64: 12}),
    odd_fit("atan", mp.atan, 1, {FLOAT32: 8, FLOAT64: 20}),
]


def main() -> None:
    print("// Minimax polynomials, lowest power first. Written by scripts/fit_math.py: do not edit.")
    print("#pragma once\n\n#include <array>\n\nnamespace sinter::cpu::math::fits {\n")
    for fit in FITS:
        samples = list(fit.samples())
        for bits, terms in fit.terms.items():
            coefficients = rounded_fit(samples, terms, bits)
            error = float(max(abs(sample.error(coefficients)) for sample in samples))
            width, digits = (32, 9) if bits == FLOAT32 else (64, 17)
            numbers = ", ".join(f"{float(c):.{digits - 1}e}" for c in coefficients)
            low, high = fit.interval
            print(f"// {fit.formula}, with P on [{low:.4g}, {high:.4g}]: relative error {error:.1e}.")
            print(f"inline constexpr std::array {fit.name}_{width}{{{numbers}}};\n")
    print("}  // namespace sinter::cpu::math::fits")


if __name__ == "__main__":
    main()
