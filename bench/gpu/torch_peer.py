"""Times cuBLAS, fused attention, cuDNN, a plain copy and torch.compile, through PyTorch. It also
leaves each kernel's inputs and answer, with which Weft's is checked at the size that is timed."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from .manifest import Workload, argument_types
from .peer import REPEATS, report, request
from .torch_models import transformer

Step = Callable[[], Tensor]
TYPES = {"f32": torch.float32, "bf16": torch.bfloat16}


def measure(step: Step, device: str) -> float:
    """Replays a CUDA graph between two events, as Weft's runtime does."""
    if device == "cpu":
        step()
        return 0
    # Libraries set themselves up in the first calls, which a capture does not allow.
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        step()
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    for event in (start, stop):
        for _ in range(REPEATS):
            graph.replay()
        event.record()
    stop.synchronize()
    return float(start.elapsed_time(stop)) / 1e3 / REPEATS


def attend(inputs: list[Tensor], causal: bool, backend: SDPBackend) -> Tensor:
    with sdpa_kernel(backend):
        batched = (each[None] for each in inputs)
        return functional.scaled_dot_product_attention(*batched, is_causal=causal)[0]


def implementations(workload: Workload, inputs: list[Tensor]) -> Iterator[tuple[str, Step]]:
    """The first that runs gives the answer."""
    x = inputs[0]
    match workload.family:
        case "matmul":
            yield "cuBLAS", lambda: x @ inputs[1]
        case "attention":
            backends = {"flash": SDPBackend.FLASH_ATTENTION}
            if x.is_cuda:
                backends["cuDNN"] = SDPBackend.CUDNN_ATTENTION
                backends["efficient"] = SDPBackend.EFFICIENT_ATTENTION
            for name, backend in backends.items():
                yield f"SDPA {name}", partial(attend, inputs, bool(workload.sizes[4]), backend)
        case "convolution":
            image = x.permute(0, 3, 1, 2)
            filters = inputs[1].permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
            yield "cuDNN", lambda: functional.conv2d(image, filters, padding=1).permute(0, 2, 3, 1)
        case "softmax":
            yield "PyTorch", lambda: x.softmax(-1)
        case "layer_norm":
            yield "PyTorch", lambda: functional.layer_norm(x, x.shape[1:], *inputs[1:])
        case "transpose":
            yield "PyTorch", lambda: x + x.T
    if x.dtype == torch.float32:
        yield "copy", x.clone


def save(path: Path, tensors: list[Tensor]) -> None:
    """bf16 goes as two-byte voids. The file appears whole or not at all."""
    arrays = [
        each.view(torch.int16).numpy().view("V2") if each.dtype == torch.bfloat16 else each.numpy()
        for each in (tensor.contiguous().cpu() for tensor in tensors)
    ]
    np.savez(path.with_suffix(".partial.npz"), *arrays)
    path.with_suffix(".partial.npz").replace(path)


def time_kernel(workload: Workload, device: str, scratch: Path) -> None:
    types = argument_types(Path(workload.model).read_text())
    inputs = [torch.randn(shape, dtype=TYPES[element], device=device) for shape, element in types]
    expected = scratch / f"{workload.name}-expected.npz"

    def save_and_measure(name: str, step: Step) -> float:
        if name != "copy" and not expected.exists():
            save(scratch / f"{workload.name}-inputs.npz", inputs)
            save(expected, [step().float()])
        return measure(step, device)

    for name, step in implementations(workload, inputs):
        report(workload, name, partial(save_and_measure, name, step))


def time_model(workload: Workload, device: str) -> float:
    model, inputs = transformer(workload.family, workload.sizes, device)
    compiled = torch.compile(model)

    def step() -> Tensor:
        # The weights are f32 and are rounded in each run, as in the graph that Weft compiled.
        with torch.autocast(device, torch.bfloat16, cache_enabled=False):
            return compiled(*inputs)

    return measure(step, device)


def main() -> None:
    dry, scratch, workloads = request()
    device = "cpu" if dry else "cuda"
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    for workload in workloads:
        if workload.is_model:
            report(workload, "torch.compile", partial(time_model, workload, device))
        else:
            time_kernel(workload, device, scratch)


if __name__ == "__main__":
    main()
