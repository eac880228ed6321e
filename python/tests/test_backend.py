"""What torch.compile promises of any back end, and how graphs are shared between sinter and ATen."""

import subprocess
import sys
import threading

import pytest
import torch
from sinter import _core
from sinter.torch import FallbackError
from torch.nn import functional
from torch.testing import assert_close
from torch.utils._pytree import tree_map


def fused(function, *, fallback=False, dynamic=False):
    return torch.compile(
        function, backend="sinter", fullgraph=True, dynamic=dynamic, options={"fallback": fallback}
    )


def launches(function, *arguments):
    function(*arguments)
    before = _core.stats().launches
    function(*arguments)
    return _core.stats().launches - before


def products_in_aten(function, *arguments):
    with torch.autograd.profiler.profile() as profile:
        function(*arguments)
    products = ("aten::mm", "aten::bmm", "aten::addmm", "aten::_scaled_mm")
    return sum(event.name in products for event in profile.function_events)


def agree(function, make_arguments, **settings):
    """In results and their strides, and in the arguments afterwards."""
    outcomes = []
    for each in (fused(function, **settings), function):
        torch.manual_seed(1)
        arguments = make_arguments()
        outcomes.append((each(*arguments), arguments))
    assert_close(*outcomes, check_stride=True, equal_nan=True)


def test_autotuning_tries_more_kernels_and_writes_once():
    def step(x):
        x.add_(1)

    x = torch.zeros(1013)
    before = _core.stats().compiles
    torch.compile(step, backend="sinter", fullgraph=True, options={"autotune": True})(x)
    assert _core.stats().compiles - before > 2
    assert_close(x, torch.ones(1013))


def test_options_are_checked():
    x = torch.ones(3)
    for settings, text in [
        ({"options": {"fallbak": False}}, "fallbak"),
        ({"options": {"fallback": "no"}}, "True or False"),
        ({"mode": "max-autotune"}, "max-autotune"),
    ]:
        with pytest.raises(torch._dynamo.exc.BackendCompilerFailed, match=text):
            torch.compile(torch.sin, backend="sinter", **settings)(x)


def test_a_fallback_is_named_or_taken(device):
    def function(x):
        return (x.exp().sort().values + 1).sum(0)

    with pytest.raises(torch._dynamo.exc.BackendCompilerFailed, match="aten.sort") as error:
        fused(function)(torch.randn(4, 5, device=device))
    assert isinstance(error.value.inner_exception, FallbackError)
    agree(function, lambda: [torch.randn(4, 5, device=device)], fallback=True)


def test_regions_are_as_large_as_aten_allows(device):
    def function(x, scale):
        early = scale.exp().t()  # not stored, though it could come before the sort
        positions = torch.arange(8, device=x.device)
        y = (x + positions).softmax(-1).sort().values.view(2, 4, 8).transpose(0, 1).reshape(8, 8)
        return functional.gelu(y) * early + positions

    arguments = [torch.randn(8, 8, device=device) for _ in range(2)]
    compiled = fused(function, fallback=True)
    assert launches(compiled, *arguments) == 2
    assert_close(compiled(*arguments), function(*arguments))


@pytest.mark.parametrize("batch", [(), (3,)])
def test_what_follows_a_product_is_in_its_kernel(device, batch):
    def layer(x, weight, bias, skip):
        return functional.gelu(functional.linear(x, weight, bias)) + skip

    def scores(queries, keys):
        return torch.tanh(queries @ keys.mT * 0.125)

    def making(*shapes):
        return lambda: [torch.randn(shape, device=device) / 4 for shape in shapes]

    for function, make in [
        (layer, making((*batch, 70, 48), (90, 48), (90,), (*batch, 70, 90))),
        (scores, making((*batch, 70, 48), (*batch, 90, 48))),
    ]:
        agree(function, make)
        compiled, arguments = fused(function), make()
        assert launches(compiled, *arguments) == 1
        assert products_in_aten(compiled, *arguments) == 0


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("columns", [520, 521])
def test_large_products_and_their_gradients_are_exact_on_a_gpu(gpu, dtype, columns):
    def train(function, x, weight, bias):
        result = function(x, weight, bias)
        return result, torch.autograd.grad(result, (x, weight, bias), torch.ones_like(result))

    def layer(x, weight, bias):
        return functional.linear(x, weight, bias).relu()

    shapes = (3, 200, 264), (columns, 264), (columns,)
    arguments = [torch.randint(-1, 2, shape).to(gpu, dtype).requires_grad_() for shape in shapes]
    wanted = train(layer, *(each.double() for each in arguments))
    assert_close(
        train(fused(layer), *arguments), tree_map(lambda each: each.to(dtype), wanted), rtol=0, atol=0
    )


def test_tf32_follows_the_setting_at_each_call(gpu, monkeypatch):
    x = torch.full((512, 512), 1 + 2**-12, device=gpu)
    compiled = fused(lambda x: x @ torch.ones_like(x))
    for precision, wanted in [("ieee", 512.125), ("tf32", 512), ("ieee", 512.125)]:
        monkeypatch.setattr(torch.backends.cuda.matmul, "fp32_precision", precision)
        assert compiled(x).unique().tolist() == [wanted]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int32])
def test_a_product_is_scaled_and_added_as_in_eager(dtype):
    def function(base, a, b):
        unread = base * torch.nan if dtype.is_floating_point else base
        return [
            torch.addmm(base.t(), a[0].t(), b[0], beta=2.5, alpha=-3),
            torch.addmm(unread[0], a[1], b[1].t(), beta=0),
            torch.baddbmm(unread[:, :1], a.mT, b, beta=0, alpha=2),
            torch.baddbmm(base, a[..., :0], b[:, :0], beta=2),
        ]

    agree(function, lambda: [torch.randint(-3, 4, (*batch, 9, 9)).to(dtype) for batch in [(), (2,), (2,)]])


def test_a_product_times_zero_is_not_read():
    def make():
        return [torch.ones(20), torch.full((20, 20), torch.nan)]

    agree(lambda base, a: torch.addmm(base, a, a, alpha=0), make)


def test_autocast_narrows_a_product_and_its_operands():
    def function(x, weight):
        with torch.autocast("cpu", torch.bfloat16):
            return functional.linear(x, weight, weight[:, 0])

    # The terms cancel only once they have been narrowed.
    x, weight = torch.tensor([1 + 2**-10, 1]).repeat(40, 32), torch.tensor([1.0, -1.0]).repeat(30, 32)
    agree(function, lambda: [x, weight])


def test_a_narrow_product_rounds_its_operands_and_its_result():
    def function(ones, signs, small):
        return (ones + 2**-10 * signs) @ signs.t(), ones @ (small + (signs > 0)).t() - 4

    signs = torch.tensor([1, -1], dtype=torch.bfloat16).repeat(8, 4)
    agree(function, lambda: [signs.abs(), signs, 2**-10 * (signs < 0).bfloat16()])


FLOAT8 = [torch.float8_e4m3fn, torch.float8_e5m2]


@pytest.mark.parametrize("dtype", FLOAT8)
@pytest.mark.parametrize("source", [torch.float64, torch.float32, torch.bfloat16])
def test_conversions_to_8_bits_overflow_and_round_as_in_eager(device, dtype, source):
    def function(x, target):
        return x.to(dtype).float(), target.copy_(x * 2).t().float(), torch.full_like(target, 0.3).float()

    # The last lies just past a tie, but only in float64.
    magnitudes = [0, 2**-10, 0.3, 448, 464, 466, 57344, 61440, 1e9, torch.inf, torch.nan, 1.0625 + 2**-40]
    x = torch.tensor([magnitudes, [-each for each in magnitudes]], dtype=source, device=device)
    got, wanted = (each(x, torch.empty_like(x, dtype=dtype)) for each in (fused(function), function))
    assert_close(got, wanted, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("out_dtype", [torch.float32, torch.bfloat16, None])
@pytest.mark.parametrize("dtype", FLOAT8)
def test_a_scaled_product_takes_in_what_follows(dtype, out_dtype):
    def function(a, b, scales, bias):
        product = torch._scaled_mm(a, b.t(), scales[0], scales[1], bias, out_dtype=out_dtype)
        return product.float().relu()

    a, b = torch.randint(-4, 5, (40, 64)).to(dtype), torch.randint(-4, 5, (48, 64)).to(torch.float8_e4m3fn)
    bias = None if out_dtype is None else torch.randint(-4, 5, (48,)).to(out_dtype)
    arguments = a, b, torch.tensor([0.25, 2]), bias
    compiled = fused(function)
    assert_close(compiled(*arguments), function(*arguments), rtol=0, atol=0)
    assert launches(compiled, *arguments) == 1
    assert products_in_aten(compiled, *arguments) == 0


@pytest.mark.parametrize("per_row", [False, True])
def test_a_scaled_product_on_a_gpu(gpu, per_row):
    def function(a, b, left, right):
        return torch._scaled_mm(a, b.t(), left, right, out_dtype=torch.bfloat16).relu()

    def make():
        factors = [torch.randint(-2, 3, (rows, 256)).to(gpu, torch.float8_e4m3fn) for rows in (304, 528)]
        shapes = [(304, 1), (1, 528)] if per_row else [(), ()]
        return [*factors, *(2.0 ** torch.randint(-2, 3, shape, device=gpu) for shape in shapes)]

    compiled, arguments = fused(function), make()
    assert_close(compiled(*arguments), function(*arguments), rtol=0, atol=0)
    assert products_in_aten(compiled, *arguments) == 0


def test_integers_meet_a_python_float_in_the_default_dtype():
    torch.set_default_dtype(torch.float64)
    try:
        agree(lambda x: (x == 1.7e9, x > 1.7e9), lambda: [torch.tensor([1_700_000_001, 1_700_000_000])])
    finally:
        torch.set_default_dtype(torch.float32)


def test_attention_is_not_taken_apart_into_products():
    x = torch.randn(2, 3, 16, 16)
    assert launches(fused(functional.scaled_dot_product_attention, fallback=True), x, x + 1, x + 2) == 0


def test_a_product_may_overwrite_its_operand(device):
    agree(lambda a, b: a.copy_(a @ b), lambda: [torch.randn(50, 50, device=device) / 4 for _ in range(2)])


def test_results_have_the_strides_of_eager(device):
    def function(x, image):
        return (
            x.t() + 1,
            (x * 2).t(),
            x[:, ::2].exp(),
            image.relu(),
            image.sum(1),
            image.softmax(1),
            x.t().clone(),
        )

    agree(
        function,
        lambda: [
            torch.randn(3, 4, device=device),
            torch.randn(2, 3, 4, 5, device=device).contiguous(memory_format=torch.channels_last),
        ],
    )


def test_views_of_arguments_and_results_still_alias(device):
    x = torch.zeros(4, 4, device=device)
    of_argument, result, of_result = fused(lambda x: (x[1], (y := x + 1), y.t()))(x)
    of_argument += 5
    of_result[0, 1] = 7
    assert x[1].tolist() == [5] * 4
    assert result[1, 0] == 7


def test_the_gaps_in_a_result_hold_what_they_do_in_eager(device):
    def function(x):
        spaced = torch.slice_scatter(x[:, ::2], x[:1, ::2] * 2, 0, 0, 1)
        return spaced[1:].as_strided((2, 2), (1, 2)) + 1

    agree(function, lambda: [torch.randn(4, 4, device=device)], fallback=True)


def test_a_tensor_may_lie_at_any_address():
    def make():
        x = torch.frombuffer(bytearray(4001), dtype=torch.float32, offset=1)
        return [x.copy_(torch.randn(1000))]

    agree(lambda x: x.mul_(2).sum(), make)


def test_an_optimiser_step_is_one_kernel(device):
    def step(p, g, m, v):
        m.lerp_(g, 0.1)
        v.mul_(0.999).addcmul_(g, g, value=0.001)
        p.mul_(0.9999).addcdiv_(m, v.sqrt() + 1e-8, value=-1e-3)

    def make():
        return [torch.rand(1000, device=device) for _ in range(4)]

    agree(step, make)
    assert launches(fused(step), *make()) == 1


def test_a_cache_is_updated_in_place(device):
    def append(cache, position, row):
        cache.index_copy_(0, position, row * 2)

    def make():
        return [
            torch.randn(50, 8, device=device),
            torch.tensor([7], device=device),
            torch.randn(1, 8, device=device),
        ]

    agree(append, make)
    assert launches(fused(append), *make()) == 1


def test_writes_wait_for_every_reader(device):
    def function(a, b):
        old = a.clone()
        ordered = (a @ b).sort().values
        a.copy_(b.t())
        b.copy_(old)
        return ordered + old

    agree(function, lambda: [torch.randn(6, 6, device=device) for _ in range(2)], fallback=True)


@pytest.mark.parametrize(
    "parts", [(slice(0, 30), slice(10, 40)), (slice(0, 40, 2), slice(1, 40, 2)), (..., ...)]
)
def test_arguments_may_overlap(device, parts):
    def function(a, b):
        before = b * 2
        a.mul_(before)
        return before, b + 1

    def make():
        whole = torch.randn(40, device=device)
        return [whole[part] for part in parts]

    agree(function, make)


def test_random_numbers_are_drawn_in_the_order_of_eager(device):
    def function(x):
        late = torch.rand_like(x.exp().sort().values.sin())
        return late - 2 * torch.rand(4, 4, device=x.device)

    agree(function, lambda: [torch.randn(4, 4, device=device)], fallback=True)


def test_gradients_with_and_without_autocast(device):
    model = torch.nn.Sequential(
        torch.nn.Embedding(20, 16),
        torch.nn.LayerNorm(16),
        torch.nn.Linear(16, 32),
        torch.nn.GELU(),
        torch.nn.Linear(32, 20),
    ).to(device)
    tokens = torch.randint(20, (64,), device=device)

    def loss(tokens):
        return functional.cross_entropy(model(tokens), tokens)

    def outcome(function, narrow):
        with torch.autocast(device, torch.bfloat16, enabled=narrow):
            value = function(tokens)
        return value, torch.autograd.grad(value, list(model.parameters()))

    assert_close(outcome(fused(loss), False), outcome(loss, False))
    assert_close(outcome(fused(loss), True), outcome(loss, True), rtol=2e-2, atol=2e-3)


def test_dynamic_shapes_compile_one_graph(device):
    def function(x, scale, count):
        doubled = torch.cat([x, x.flip(0)]).t()
        return doubled.softmax(-1) * scale / x.shape[0] + count, torch.arange(
            x.numel(), device=x.device
        ).view_as(x)

    compiled = fused(function, dynamic=True)
    for turn, (rows, columns) in enumerate([(5, 7), (9, 3), (40, 33)]):
        x = torch.randn(rows, columns, device=device, requires_grad=True)
        with torch.compiler.set_stance("fail_on_recompile" if turn > 0 else "default"):
            got = compiled(x, 0.25 + turn, 4 + turn)
        wanted = function(x, 0.25 + turn, 4 + turn)
        assert_close(got, wanted, check_stride=True)
        assert_close(*(torch.autograd.grad(each[0].square().sum(), x) for each in (got, wanted)))


def test_shapes_that_depend_on_data_go_to_aten(device):
    def function(x):
        return (x[x.sin() > 0] * 2).sum() + x.max().item()

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True, capture_scalar_outputs=True):
        agree(function, lambda: [torch.randn(30, device=device)], fallback=True)


@pytest.mark.parametrize(
    ("function", "bad"),
    [
        (lambda x, i: x[i], 5),
        (lambda x, i: x[i], -6),
        (lambda x, i: functional.embedding(i, x), -1),
        (lambda x, i: x.index_add(0, i, x[:2]), 1 << 40),
    ],
)
def test_a_bad_index_is_an_index_error_and_no_more(device, function, bad):
    compiled, x = fused(function), torch.randn(5, 3, device=device)
    good = torch.tensor([4, 0], device=device)
    with pytest.raises(IndexError, match=f"{bad} .* 5"):
        compiled(x, torch.tensor([0, bad], device=device))
        if device == "cuda":
            torch.cuda.synchronize()
            compiled(x, good)
    assert_close(compiled(x, good), function(x, good))


def test_other_python_threads_run_during_a_call():
    compiled, x = fused(lambda x: x.sin().sum()), torch.randn(1 << 20)
    compiled(x)
    calling, seen, done = False, threading.Event(), threading.Event()

    def watch():
        while not done.wait(0.0001):
            if calling:
                seen.set()

    def around_the_function(frame, event, callee):
        nonlocal calling
        if frame.f_code.co_name == "run" and event == "c_return":
            calling = callee.__name__ == "get_num_threads"
        if event == "return":
            calling = False

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so that only a release lets the watcher in
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        sys.setprofile(around_the_function)
        for _ in range(2000):
            if not seen.is_set():
                compiled(x)
    finally:
        sys.setprofile(None)
        sys.setswitchinterval(interval)
        done.set()
        watcher.join()
    assert seen.is_set()


def test_it_works_on_the_threads_of_pytorch_alone():
    program = """
import os, torch
torch.set_num_threads({threads})
x = torch.randn(1 << 22)
x.sin()
torch.compile(lambda x: x.cos(), backend="aot_eager")(x)
before = len(os.listdir("/proc/self/task"))
torch.compile(lambda x: x.sin().sum(), backend="sinter")(x)
assert len(os.listdir("/proc/self/task")) == before
"""
    for threads in (1, 2):
        subprocess.run([sys.executable, "-c", program.format(threads=threads)], check=True)


def test_cpu_scalars_go_with_gpu_tensors(gpu):
    def function(x, rate, count):
        count += 1
        return x * rate.exp() + count, x > rate

    agree(
        function,
        lambda: [torch.randn(9, device=gpu).half(), torch.tensor(0.3, dtype=torch.float64), torch.tensor(3)],
    )


def test_work_goes_to_the_current_stream(gpu):
    compiled, x = fused(lambda x: (x + 1).sum()), torch.zeros(1 << 22, device=gpu)
    compiled(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        x.fill_(1)
        assert compiled(x).item() == 2 << 22


def test_a_call_can_be_captured_and_frees_its_temporaries(gpu):
    compiled, x = fused(lambda x: x - x.mean()), torch.zeros(1 << 22, device=gpu)
    before = torch.cuda.memory_allocated()
    compiled(x)
    assert torch.cuda.memory_allocated() == before
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = compiled(x)
    x.normal_(3)
    graph.replay()
    assert_close(y, x - x.mean())
