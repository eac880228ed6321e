"""What OpInfo's samples miss: special values, mixed dtypes and numbers, for every elementwise operator."""

import math

import torch
from opinfo_checks import Case, Checker, tolerances, values_of
from torch.testing._internal.opinfo.core import BinaryUfuncInfo, SampleInput, UnaryUfuncInfo

MAGNITUDES = [0, 1e-30, 1e-8, 1e-3, 0.1, 0.5, 0.999, 1, 1.001, 2, 2.5, 3, 9, 30, 100, 256, 1e3, 1e10, 1e30]
NUMBERS = [True, 3, -1, 300, 2**40, 0.1, -0.0, 1e30, math.inf, math.nan]
DTYPES = [
    torch.bool,
    torch.uint8,
    torch.int32,
    torch.int64,
    torch.float16,
    torch.bfloat16,
    torch.float32,
    torch.float64,
]
# Eager's own choice between -0 and 0 depends on the size of the tensor.
EITHER_ZERO = {"max", "min", "maximum", "minimum", "fmax", "fmin", "clamp_min", "clamp_max"}
# C++ does not define a conversion to an integer that is out of range.
UNDEFINED = {"byte", "char", "short", "int", "long"}
# Eager's own formula is a difference of nearly equal numbers.
CANCELLING = {"nn.functional.tanhshrink"}
# Eager's vector loops give NaN where the quotient overflows, so gaps send it to its scalar ones.
REMAINDERS = {"fmod", "remainder", "__rmod__"}
MIXED = [
    (torch.bool, torch.float32),
    (torch.uint8, torch.int8),
    (torch.int64, torch.bfloat16),
    (torch.float64, torch.int32),
]


def is_elementwise(op):
    return isinstance(op, UnaryUfuncInfo | BinaryUfuncInfo) and op.name not in UNDEFINED


def extremes(dtype):
    if dtype == torch.bool:
        return torch.tensor([False, True])
    if dtype.is_floating_point:
        values = torch.tensor([*MAGNITUDES, torch.finfo(dtype).max, math.inf, math.nan], dtype=torch.float64)
        return torch.cat([values, -values[:-1]]).to(dtype)
    limits = torch.iinfo(dtype)
    return torch.tensor([0, 1, -1, 2, -2, 3, 7, -7, 64, 257, limits.max, limits.min + 1]).to(dtype)


def samples_of(op):
    if isinstance(op, UnaryUfuncInfo):
        for dtype in DTYPES:
            if op.supports_dtype(dtype, "cpu"):
                x = extremes(dtype)
                yield SampleInput(x, kwargs=op.sample_kwargs("cpu", dtype, x)[0])
        return
    kwargs = next(
        iter(op.sample_inputs("cpu", torch.int64 if op.supports_dtype(torch.int64, "cpu") else torch.float32))
    ).kwargs
    for first, second in [*zip(DTYPES, DTYPES, strict=True), *MIXED]:
        a, b = extremes(first)[:, None], extremes(second)
        # Integers may not be divided by zero.
        for right in [b] if second.is_floating_point else [b, b[1:]]:
            yield SampleInput(a, args=(right,), kwargs=kwargs)
    for dtype in (torch.uint8, torch.int64, torch.bfloat16, torch.float32):
        for number in NUMBERS:
            yield SampleInput(extremes(dtype), args=(number,), kwargs=kwargs)
        for number in (3, 0.1):
            yield SampleInput(number, args=(extremes(dtype)[1:],), kwargs=kwargs)


class RelativeChecker(Checker):
    """However small a normal number is, it must have its digits."""

    def wrong_floats(self, case, position, got, wanted):
        rtol, atol = tolerances(self.op, got.dtype)[0], torch.finfo(got.dtype).tiny
        wrong = ~torch.isclose(got.double(), wanted.double(), rtol, atol, equal_nan=True)
        if wrong.any():
            exact = values_of(case.in_float64()[position])
            wrong &= ~torch.isclose(got.double(), exact.to(got.dtype).double(), rtol, atol)
            wrong &= ~((got - exact).abs() <= (wanted - exact).abs())
        if self.op.name not in EITHER_ZERO:
            wrong |= (got == 0) & (wanted == 0) & (got.signbit() != wanted.signbit())
        return wrong


def check_extremes(op):
    checker = Checker(op) if op.name in CANCELLING else RelativeChecker(op)
    samples = [sample.noncontiguous() if op.name in REMAINDERS else sample for sample in samples_of(op)]
    return checker.check(Case(op.op, sample) for sample in samples)
