"""PyTorch modules, as ONNX files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from ._arrays import BF16, Array, Spec
from ._errors import Error, UsageError
from ._exported import Arguments, Exported, Trees, name_of


def _to_tensor(array: Array) -> Any:
    if array.dtype == BF16:
        return torch.from_dlpack(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_dlpack(array)


def _flatten(arguments: Arguments) -> tuple[list[Any], Any]:
    args, kwargs = arguments
    leaves, structure = pytree.tree_flatten((args, dict(sorted(kwargs.items()))))
    return leaves, structure


def export(module: Any, arguments: Arguments, dims: Mapping[str, int], folder: Path) -> Exported:
    def example(leaf: Any) -> Any:
        if isinstance(leaf, Spec):
            return _to_tensor(np.zeros(leaf.shape_at(dims), leaf.dtype))
        # The exporter would take one tensor that is passed twice for one input.
        if isinstance(leaf, torch.Tensor):
            return leaf.detach().clone()
        return _to_tensor(leaf.copy()) if isinstance(leaf, np.ndarray) else leaf

    name = name_of(module)
    leaves, structure = _flatten(arguments)
    leaves = [example(leaf) for leaf in leaves]
    program = torch.export.export(module, *pytree.tree_unflatten(leaves, structure))
    program = program.run_decompositions({})
    if updated := [s.target for s in program.graph_signature.output_specs if s.target]:
        raise Error(
            f"{name} updates {updated[0]} as it runs, which a compiled model cannot; call its "
            "eval() first, or return the new value"
        )
    path = folder / f"{name}.onnx"
    torch.onnx.export(program, f=path, verbose=False, external_data=True)

    # Whatever is no tensor has been compiled in.
    fixed = {n: leaf for n, leaf in enumerate(leaves) if not isinstance(leaf, torch.Tensor)}
    results = [spec.arg for spec in program.graph_signature.output_specs]
    result_structure = program.call_spec.out_spec

    def flatten(arguments: Arguments) -> list[Any]:
        given, nesting = _flatten(arguments)
        if nesting != structure or any(not _is_same(given[n], leaf) for n, leaf in fixed.items()):
            raise UsageError(
                f"{name}: its arguments differ from the examples in more than their tensors' "
                "values; pass them in the same way, or compile it again"
            )
        return [leaf for n, leaf in enumerate(given) if n not in fixed]

    def unflatten(outputs: tuple[Array, ...]) -> Any:
        tensors = map(_to_tensor, outputs)
        values = [each.value if hasattr(each, "value") else next(tensors) for each in results]
        return pytree.tree_unflatten(values, result_structure)

    return Exported(path, Trees(flatten, unflatten))


def _is_same(given: Any, fixed: Any) -> bool:
    return type(given) is type(fixed) and bool(given == fixed)
