"""Runs the samples of one of PyTorch's OpInfos under sinter, and compares them with eager.

Dynamo would take most of the time, so samples go straight to AOTAutograd, several to a graph.
"""

import random
import warnings
from dataclasses import dataclass, field

import torch
from sinter import _core
from sinter.torch import FallbackError
from sinter.torch._backend import compile_graph
from sinter.torch._support import _PRODUCTS, packet_of
from sinter.torch._tracing import LOWERINGS, _decomposition_of
from torch._functorch.aot_autograd import aot_function
from torch.testing._comparison import default_tolerances
from torch.testing._internal.common_device_type import precisionOverride, toleranceOverride
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

DTYPES = (torch.float32, torch.bfloat16, torch.int64)
SAMPLES_IN_A_GRAPH = 24
UNINITIALISED = {"empty", "empty_like", "empty_permuted", "empty_strided", "new_empty", "new_empty_strided"}
MOVES = {"clone", "_to_copy", "_unsafe_view", "unsafe_split", "resize_", "resize_as_"}
# PyTorch's tests that, like this one, compare two implementations of an operator.
TESTS_WITH_TOLERANCES = [
    ("TestCommon", "test_noncontiguous_samples"),
    ("TestDecomp", "test_comprehensive"),
    ("TestInductorOpInfo", "test_comprehensive"),
]


@dataclass
class Outcome:
    compared: int = 0
    launches: int = 0
    computes: bool = False
    fallback: str | None = None
    skip: str | None = None
    failures: list[str] = field(default_factory=list)


class Untraceable(Exception):
    pass


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.ops = set()

    def __torch_dispatch__(self, op, _types, args=(), kwargs=None):
        self.ops.add(op)
        return op(*args, **(kwargs or {}))


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def may_trace(op):
    return op in LOWERINGS or op._schema.is_mutable or _decomposition_of(op) is not None


def values_of(tensor):
    tensor = tensor.to_dense()
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def only_moves(op):
    return op.is_view or torch.Tag.view_copy in op.tags or op.overloadpacket.__name__ in MOVES


def twin(tensor):
    """A copy with the same strides and the same surroundings."""
    storage = tensor.untyped_storage().clone()
    return tensor.new_empty(0).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())


class Case:
    def __init__(self, function, sample):
        self.function = function
        self.sample = sample
        self._leaves, self._structure = tree_flatten(((sample.input, *sample.args), sample.kwargs))
        self.tensors = tensors_in(self._leaves)
        self.is_strided = all(tensor.layout == torch.strided for tensor in self.tensors)

    def __call__(self, tensors, leaves=None):
        remaining = iter(tensors)
        leaves = [
            next(remaining) if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves or self._leaves
        ]
        args, kwargs = tree_unflatten(leaves, self._structure)
        return tensors_in(self.function(*args, **kwargs))

    def fresh(self):
        return [twin(tensor) for tensor in self.tensors]

    def in_float64(self):
        arguments = [tensor.double() if tensor.is_floating_point() else tensor for tensor in self.fresh()]
        leaves = [torch.float64 if leaf is torch.bfloat16 else leaf for leaf in self._leaves]
        return self(arguments, leaves) + arguments


def cases_of(op, dtype, requires_grad=False):
    torch.manual_seed(0)
    random.seed(0)
    for sample in list(op.sample_inputs("cpu", dtype, requires_grad, set_seed=False)):
        case = Case(op.op, sample)
        yield case
        if case.is_strided and any(tensor.numel() > 1 for tensor in case.tensors):
            yield Case(op.op, sample.noncontiguous())


def tolerances(op, dtype):
    rtol, atol = default_tolerances(dtype)
    for test in TESTS_WITH_TOLERANCES:
        for decorator in op.get_decorators(*test, "cpu", dtype, {}):
            if isinstance(decorator, toleranceOverride) and dtype in decorator.d:
                rtol, atol = max(rtol, decorator.d[dtype].rtol), max(atol, decorator.d[dtype].atol)
            elif isinstance(decorator, precisionOverride) and dtype in decorator.d:
                atol = max(atol, decorator.d[dtype])
    return rtol, atol


def strides_that_matter(tensor):
    if tensor.layout != torch.strided:
        return []
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    return [step for size, step in steps if size > 1] if tensor.numel() else []


class Checker:
    def __init__(self, op):
        self.op = op
        self.outcome = Outcome()

    def check(self, cases):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            cases = [case for case in cases if self._run_eagerly(case)]
            for start in range(0, len(cases), SAMPLES_IN_A_GRAPH):
                self._check_together(cases[start : start + SAMPLES_IN_A_GRAPH])
        return self.outcome

    def _run_eagerly(self, case):
        """Whether there is anything to compare."""
        outcome = self.outcome
        if self.op.name in UNINITIALISED:
            outcome.skip = "uninitialised memory"
            return False
        if not case.is_strided:
            outcome.fallback = "sparse tensors"
            return False
        arguments = case.fresh()
        try:
            with Recorder() as recorder:
                results = case(arguments)
        except Exception:  # noqa: BLE001
            outcome.skip = "eager refuses a sample"
            return False
        case.expected = results + arguments
        outcome.computes |= not all(map(only_moves, recorder.ops))
        if any(torch.Tag.nondeterministic_seeded in op.tags for op in recorder.ops):
            outcome.skip = "random"
            return False
        computing = [op for op in recorder.ops if not op.is_view]
        if computing and not any(map(may_trace, computing)):
            outcome.fallback = f"sinter has no {computing[0]}"
            return False
        return True

    def _check_together(self, cases):
        before = _core.stats().launches
        try:
            results = self._run(cases, self._by_sinter)
            problems = [self._difference(*pair) for pair in zip(cases, results, strict=True)]
        except Exception as error:  # noqa: BLE001
            if len(cases) > 1:
                for case in cases:
                    self._check_together([case])
                return
            if isinstance(error, Untraceable):
                self.outcome.skip = "PyTorch cannot trace a sample"
                return
            results, problems = [None], [repr(error)[:300]]
        self.outcome.launches += _core.stats().launches - before
        self.outcome.compared += problems.count(None)
        for case, result, problem in zip(cases, results, problems, strict=True):
            if problem:
                self._blame(case, result, problem)

    def _difference(self, case, results):
        """How the results, and the arguments after them, differ from eager's; or None."""
        if len(results) != len(case.expected):
            return f"{len(results)} tensors for {len(case.expected)}"
        pairs = list(zip(results, case.expected, strict=True))
        for position, (got, wanted) in enumerate(pairs):
            if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
                return f"{got.dtype}{list(got.shape)} for {wanted.dtype}{list(wanted.shape)}"
            got, wanted = values_of(got), values_of(wanted)
            wrong = (
                self.wrong_floats(case, position, got, wanted) if got.is_floating_point() else got != wanted
            )
            if wrong.any():
                at = wrong.nonzero()[:4].tolist()
                return f"result {position} has {got[wrong][:4].tolist()} for {wanted[wrong][:4].tolist()} at {at}"
        for got, wanted in pairs:
            if strides_that_matter(got) != strides_that_matter(wanted):
                return f"strides {got.stride()} for {wanted.stride()}"
        return None

    def wrong_floats(self, case, position, got, wanted):
        wrong = got != wanted
        if wrong.any():
            wrong = ~torch.isclose(
                got.double(), wanted.double(), *tolerances(self.op, got.dtype), equal_nan=True
            )
        if wrong.any() and any(
            tensor.dtype in (torch.bfloat16, torch.float16) for tensor in (got, *case.tensors)
        ):
            # sinter keeps float32 between steps, where eager rounds.
            exact = values_of(case.in_float64()[position])
            eager_error = (wanted - exact).abs().nan_to_num(0, 0).max()
            wrong &= ~((got - exact).abs() <= eager_error) & (got != exact.to(got.dtype))
        return wrong

    def _blame(self, case, result, problem):
        """It is not sinter's fault if it did just what the graph says."""
        eager_strides = [strides_that_matter(tensor) for tensor in case.expected[: len(case.traced_strides)]]
        if problem.startswith("strides") and case.traced_strides != eager_strides:
            self.outcome.skip = "PyTorch traces other strides than eager's"
        elif result is not None and self._matches_graph_in_aten(case, result):
            self.outcome.skip = "PyTorch's own graph differs from eager"
        else:
            self.outcome.failures.append(f"{problem}, in {case.sample.summary()}")

    def _matches_graph_in_aten(self, case, result):
        in_aten = self._run([case], lambda module: module)[0]
        if self._difference(case, in_aten) is None:
            return False
        case.expected = in_aten
        return self._difference(case, result) is None

    def _run(self, cases, compiler):
        is_traced = False

        def note_and_compile(module, _inputs):
            nonlocal is_traced
            is_traced = True
            return compiler(module)

        def everything(arguments):
            results = [case(tensors) for case, tensors in zip(cases, arguments, strict=True)]
            for case, tensors in zip(cases, results, strict=True):
                case.traced_strides = [strides_that_matter(tensor) for tensor in tensors]
            return results

        arguments = [case.fresh() for case in cases]
        try:
            results = aot_function(everything, note_and_compile, keep_inference_input_mutations=True)(
                arguments
            )
        except Exception as error:
            if is_traced:
                raise
            raise Untraceable from error
        return [result + tensors for result, tensors in zip(results, arguments, strict=True)]

    def _by_sinter(self, module):
        if any(packet_of(node) in _PRODUCTS and node.target not in LOWERINGS for node in module.graph.nodes):
            self.outcome.fallback = "a matrix product"
        if not self.outcome.fallback:
            try:
                return compile_graph(module, fallback=False)
            except FallbackError as error:
                self.outcome.fallback = str(error).partition(";")[0]
        return compile_graph(module, fallback=True)


def check(op, at_most=None):
    """All its samples, or a seeded choice of so many for each dtype."""
    cases = []
    for dtype in DTYPES:
        if op.supports_dtype(dtype, "cpu"):
            own = list(cases_of(op, dtype))
            cases += (
                random.Random(op.full_name).sample(own, at_most) if at_most and len(own) > at_most else own
            )
    return Checker(op).check(cases) if cases else Outcome(skip="no samples in these dtypes")
