"""Kernel compilation with numba: decorators, the disk cache and SIMD intrinsics."""
