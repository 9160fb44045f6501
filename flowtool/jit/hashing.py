"""The step from which kernels build row hashes."""

import numpy as np

from flowtool.jit.decorators import compile_inline


@compile_inline
def combine_hash(digest: np.uint64, bits: np.uint64) -> np.uint64:
    product = (digest ^ bits) * np.uint64(0x9E3779B97F4A7C15)
    return product ^ product >> np.uint64(32)
