"""Compares the reference's outputs, which check-graphs has saved, with XLA's or ONNX Runtime's."""

import re

import numpy as np


def load(path):
    with np.load(path) as file:
        return dict(file)


def judge(peer, outputs, folder, case):
    expected = load(folder / "expected.npz").values()
    for at, (got, want, tolerance) in enumerate(
        zip(outputs, expected, case["tolerances"], strict=True)
    ):
        got = np.asarray(got).astype(want.dtype)
        if got.shape != want.shape:
            return f"wrong {peer}: output {at} is {got.shape}, and the reference's {want.shape}"
        same = got == want
        if want.dtype.kind == "f":
            same = np.isclose(got.astype(float), want, rtol=0, atol=tolerance, equal_nan=True)
        if not same.all():
            where = tuple(map(int, np.argwhere(~same)[0]))
            return (
                f"wrong {peer}: output {at} differs in {np.sum(~same)} of {same.size} elements; "
                f"{where} is {got[where]}, and the reference's {want[where]}"
            )
    return "ok"


def ask_xla(folder, case):
    import jax
    from jax.extend import backend

    jax.config.update("jax_enable_x64", True)
    text = (folder / case["model"]).read_text().replace(" {jax.buffer_donor = true}", "")
    types = re.findall(r"([a-z]+\d+)>", text.split(") ->")[0].replace("x", " "))
    inputs = [
        jax.device_put(tensor.astype(jax.numpy.bfloat16) if type == "bf16" else tensor)
        for tensor, type in zip(load(folder / "inputs.npz").values(), types, strict=True)
    ]
    options = backend.get_compile_options(1, 1)
    options.executable_build_options.debug_options.xla_backend_optimization_level = 0
    shortcuts = ["xla_allow_excess_precision", "xla_cpu_enable_fast_min_max"]
    options.env_option_overrides = [(shortcut, False) for shortcut in shortcuts]
    client = backend.get_backend("cpu")
    try:
        outputs = client.compile_and_load(text, client.devices()[:1], options).execute(inputs)
    except jax.errors.JaxRuntimeError as error:
        return f"refused XLA: {str(error).splitlines()[0]}"
    return judge("XLA", outputs, folder, case)


def ask_onnx_runtime(folder, case):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        session = onnxruntime.InferenceSession(folder / case["model"], options)
        outputs = session.run(None, load(folder / "inputs.npz"))
    except Exception as error:  # Its errors have no other base class.
        return f"refused ONNX Runtime: {str(error).splitlines()[0]}"
    return judge("ONNX Runtime", outputs, folder, case)
