"""Checks the PTX interpreter against Triton's kernels, and Weft's kernels against those."""
