"""Two local processes train one model under DistributedDataParallel."""

import os

import torch
from sinter import _core
from torch import distributed, nn
from torch.testing import assert_close


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(600), nn.Linear(600, 600), nn.GELU()) for _ in range(3)
        )

    def forward(self, x):
        for block in self.blocks:
            x = x + block(x)
        return x


def trained(rank, wrap):
    torch.manual_seed(0)
    model = Residual()
    # Small buckets, so that PyTorch cuts the graph where it exchanges gradients.
    parallel = wrap(nn.parallel.DistributedDataParallel(model, bucket_cap_mb=1))
    optimiser = torch.optim.SGD(model.parameters(), lr=0.05)
    torch.manual_seed(1 + rank)
    for _ in range(4):
        optimiser.zero_grad()
        nn.functional.cross_entropy(parallel(torch.randn(16, 600)), torch.randint(10, (16,))).backward()
        optimiser.step()
    return nn.utils.parameters_to_vector(model.parameters()).detach()


def worker(rank, meeting_place):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    distributed.init_process_group(
        "gloo", store=distributed.FileStore(meeting_place, 2), rank=rank, world_size=2
    )
    weights = trained(rank, lambda model: torch.compile(model, backend="sinter"))
    assert _core.stats().launches > 0
    assert_close(weights, trained(rank, lambda model: model))
    both = [torch.empty_like(weights) for _ in range(2)]
    distributed.all_gather(both, weights)
    assert torch.equal(*both)
    distributed.destroy_process_group()


def test_training_matches_eager(tmp_path):
    torch.multiprocessing.spawn(worker, args=(str(tmp_path / "store"),), nprocs=2)
