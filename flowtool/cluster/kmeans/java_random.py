"""The generator in the public specification of java.util.Random, needed to reproduce Weka's seeds."""

MULTIPLIER = 25214903917
MODULUS = 1 << 48


class JavaRandom:
    def __init__(self, seed: int) -> None:
        self.state = (seed ^ MULTIPLIER) % MODULUS

    def _generate_bits(self, bit_count: int) -> int:
        self.state = (self.state * MULTIPLIER + 11) % MODULUS
        return self.state >> (48 - bit_count)

    def draw_int(self, bound: int) -> int:
        """Return a uniform integer in [0, bound), as Java's `nextInt(bound)`."""
        if bound & (bound - 1) == 0:
            return bound * self._generate_bits(31) >> 31
        while True:
            bits = self._generate_bits(31)
            # Reject values in the last, incomplete multiple of `bound`: they would bias the result low.
            if bits - bits % bound + bound <= 1 << 31:
                return bits % bound

    def draw_double(self) -> float:
        """Return a uniform float in [0, 1), as Java's `nextDouble()`."""
        return ((self._generate_bits(26) << 27) + self._generate_bits(27)) / (1 << 53)

    def draw_int32(self) -> int:
        """Return a signed 32-bit integer, as Java's `nextInt()`."""
        return (self._generate_bits(32) ^ 1 << 31) - (1 << 31)
