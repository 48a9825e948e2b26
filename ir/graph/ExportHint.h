// How to get a model with a named dimension, which several messages tell.
#pragma once

#include <fmt/core.h>

#include <string>

namespace weft {

inline std::string howToExportSymbolic(std::string_view name) {
  return fmt::format(
      "in JAX, give an argument as x = jax.ShapeDtypeStruct(jax.export.symbolic_shape('{0}, 128'), "
      "dtype) and save jax.export.export(jax.jit(f))(x).mlir_module(); in PyTorch, give "
      "torch.onnx.export input_names=['x'] and dynamic_axes={{'x': {{0: '{0}'}}}}",
      name);
}

} // namespace weft
