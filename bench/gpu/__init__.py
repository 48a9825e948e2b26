"""Checks and times Weft on a GPU, from a bundle that needs no MLIR and no network."""
