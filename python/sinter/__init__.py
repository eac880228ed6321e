"""A kernel fuser for CPUs and NVIDIA GPUs. Use it with `torch.compile(model, backend="sinter")`."""
