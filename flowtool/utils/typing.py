"""Aliases of the array types that the algorithms exchange. Naming one in a dataclass does not import numpy."""

lazy import numpy as np
lazy from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]
type Float32Array = NDArray[np.float32]
type LabelArray = NDArray[np.int32]
type IndexArray = NDArray[np.int64]
type ByteArray = NDArray[np.uint8]
type Mask = NDArray[np.bool_]
