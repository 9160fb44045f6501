"""Count the line endings of a chunk and validate its UTF-8, 64 bytes at a time."""

import numpy as np

from flowtool.io.text.fast_tokenizer import PADDING
from flowtool.jit.decorators import compile_kernel
from flowtool.jit.intrinsics import count_set_bits
from flowtool.jit.unaligned_access import mask_equal_bytes, mask_lower_bytes
from flowtool.utils.typing import ByteArray

_LINE_FEED, _CARRIAGE_RETURN = b"\n\r"
_ZERO, _ONE = np.uint64(0), np.uint64(1)
_STRIDE = 61
"""Blocks overlap by three bytes, so that each holds every sequence that starts in its first `_STRIDE` bytes."""
_OWNED_BITS = np.uint64(2**_STRIDE - 1)


@compile_kernel
def scan_lines(buffer: ByteArray) -> tuple[int, int, bool]:
    """Return the number of LFs and of CRs without an LF in the padded `buffer`, and whether it is valid UTF-8."""
    line_feed_count = lone_cr_count = 0
    errors = carry = _ZERO
    for offset in range(0, len(buffer) - PADDING, _STRIDE):
        line_feeds = mask_equal_bytes(buffer, offset, _LINE_FEED)
        line_feed_count += count_set_bits(line_feeds & _OWNED_BITS)
        lone_crs = mask_equal_bytes(buffer, offset, _CARRIAGE_RETURN) & ~(line_feeds >> _ONE)
        lone_cr_count += count_set_bits(lone_crs & _OWNED_BITS)
        high_bytes = ~mask_lower_bytes(buffer, offset, 0x80)
        if not high_bytes | carry:
            continue
        continuations = high_bytes & mask_lower_bytes(buffer, offset, 0xC0)
        leads = (high_bytes ^ continuations) & _OWNED_BITS
        long_leads = leads & ~mask_lower_bytes(buffer, offset, 0xE0)
        expected = leads << _ONE | long_leads << np.uint64(2) | carry
        # Overlong forms, surrogates and code points above U+10FFFF show in the first two bytes.
        errors |= leads & mask_lower_bytes(buffer, offset, 0xC2)
        if long_leads & (mask_lower_bytes(buffer, offset, 0xE1) | ~mask_lower_bytes(buffer, offset, 0xED)):
            expected |= (leads & ~mask_lower_bytes(buffer, offset, 0xF0)) << np.uint64(3)
            next_below_90 = mask_lower_bytes(buffer, offset, 0x90) >> _ONE
            next_below_a0 = mask_lower_bytes(buffer, offset, 0xA0) >> _ONE
            errors |= leads & (
                ~mask_lower_bytes(buffer, offset, 0xF5)
                | mask_equal_bytes(buffer, offset, 0xE0) & next_below_a0
                | mask_equal_bytes(buffer, offset, 0xED) & ~next_below_a0
                | mask_equal_bytes(buffer, offset, 0xF0) & next_below_90
                | mask_equal_bytes(buffer, offset, 0xF4) & ~next_below_90
            )
        errors |= (expected ^ continuations) & _OWNED_BITS
        carry = expected >> np.uint64(_STRIDE)
    return line_feed_count, lone_cr_count, not errors
