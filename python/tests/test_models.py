"""A real model gives eager's logits, tokens and gradients."""

import copy

import pytest
import torch
from gpt2 import VOCABULARY, Gpt2
from sinter import _core
from torch.testing import assert_close

NAME = "distilbert/distilgpt2"
PROMPT = "A compiler that joins many small loops into one"


@pytest.fixture(scope="module")
def pretrained():
    import transformers

    tokens = transformers.AutoTokenizer.from_pretrained(NAME)(PROMPT, return_tensors="pt").input_ids
    return transformers.AutoModelForCausalLM.from_pretrained(NAME), tokens


def assert_near(got, wanted):
    """Rounding errors go with the size of the whole tensor."""
    for a, b in zip(got, wanted, strict=True):
        assert_close(a, b, rtol=0, atol=1e-4 * float(b.abs().max()))


def gradients(loss, model):
    return [loss.detach(), *torch.autograd.grad(loss, list(model.parameters()))]


def test_pretrained_logits_and_greedy_tokens(pretrained, monkeypatch):
    model, tokens = pretrained
    model.eval()

    @torch.no_grad()
    def outcome():
        greedy = model.generate(
            tokens, attention_mask=torch.ones_like(tokens), max_new_tokens=20, do_sample=False, pad_token_id=0
        )
        return model(tokens).logits, greedy

    wanted_logits, wanted_tokens = outcome()
    monkeypatch.setattr(model, "forward", torch.compile(model.forward, backend="sinter", dynamic=True))
    before = _core.stats().launches
    logits, greedy = outcome()
    assert _core.stats().launches - before > 20 * 6
    assert_near([logits], [wanted_logits])
    assert greedy.tolist() == wanted_tokens.tolist()


def test_pretrained_training_step(pretrained):
    model, tokens = pretrained
    model.train()  # with dropout, which draws eager's numbers

    def outcome(function):
        torch.manual_seed(0)
        logits = function(tokens, use_cache=False).logits
        return gradients(torch.nn.functional.cross_entropy(logits[0, :-1], tokens[0, 1:]), function)

    def worst_error(results):
        return max(float((a - b).abs().max() / b.abs().max()) for a, b in zip(results, exact, strict=True))

    # Eager's float32 gradients are themselves some way off, so both are measured against float64.
    exact = outcome(copy.deepcopy(model).double())
    before = _core.stats().launches
    ours, eager = worst_error(outcome(torch.compile(model, backend="sinter"))), worst_error(outcome(model))
    print(f"worst error of a gradient: {ours:.1e}, against eager's {eager:.1e}")
    assert _core.stats().launches > before
    assert eager < 1e-2, "float64 drew other dropout masks"
    assert ours < 2 * eager


@torch.no_grad()
def test_the_plain_model_is_the_pretrained_architecture(pretrained):
    model, tokens = pretrained
    plain = Gpt2()
    plain.load_state_dict(model.transformer.state_dict())
    assert_near([plain(tokens)], [model.eval()(tokens).logits])


def test_random_weights_on_a_gpu(gpu):
    model = Gpt2().to(gpu)
    tokens = torch.randint(VOCABULARY, (4, 65), device=gpu)
    loss = torch.compile(model.loss, backend="sinter", fullgraph=True)
    assert_near(gradients(loss(tokens), model), gradients(model.loss(tokens), model))

    compiled = torch.compile(model, backend="sinter", fullgraph=True, dynamic=True)
    with torch.no_grad():
        for _ in range(20):
            logits, wanted = compiled(tokens), model(tokens)
            assert_near([logits], [wanted])
            greedy = logits[:, -1:].argmax(-1)
            assert greedy.tolist() == wanted[:, -1:].argmax(-1).tolist()
            tokens = torch.cat([tokens, greedy], dim=1)
