"""Pydantic types for the arrays in a model file, which are nested lists with null for NaN."""

from functools import partial
from typing import Annotated, Any

from pydantic import PlainValidator
lazy import numpy as np
lazy from numpy.typing import NDArray

from flowtool.language import tr
from flowtool.utils.typing import FloatArray, LabelArray


def _parse_array(dtype: str, value: Any) -> NDArray[Any]:
    try:
        return np.array(value, dtype)
    except TypeError, ValueError, OverflowError:
        raise ValueError(tr("it should hold numbers, in rows of equal length")) from None


JsonFloatArray = Annotated[FloatArray, PlainValidator(partial(_parse_array, "float64"))]
JsonLabelArray = Annotated[LabelArray, PlainValidator(partial(_parse_array, "int32"))]
