"""The result of running a node."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from typing import Any

from flowtool.corrections import Correction, append_override_advice
from flowtool.errors import Fix, FlowtoolWarning


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The outputs are also attributes: `result.data`, `result.model`."""

    outputs: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    seconds: float = 0.0
    error: str = ""
    skipped: bool = False
    """The node did not run, because an upstream node has no result."""
    traceback: str = ""
    """Set only for an unexpected exception."""
    inferred: Mapping[str, object] = field(default_factory=dict)
    available_values: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    fixes: tuple[Fix, ...] = ()
    """Suggested fixes for the error."""
    corrections: tuple[Correction, ...] = ()
    """What a loader corrected. Each message is also in `notes` or `warnings`."""
    iterations: Mapping[str, Any] = field(default_factory=dict)
    """The `nested_run.Iteration` for each value of a For Each."""

    def __getattr__(self, name: str) -> Any:
        outputs = self.__dict__.get("outputs", {})
        if name not in outputs:
            names = ", ".join(outputs) or "none"
            raise AttributeError(f"This node has no output {name!r}. It has: {names}.")  # not translated
        return outputs[name]

    def __repr__(self) -> str:
        outputs = (
            f"{name}: {getattr(output, 'shape_text', type(output).__name__)}" for name, output in self.outputs.items()
        )
        summary = ", ".join(outputs) or self.error or " ".join(self.notes) or "without outputs"  # not translated
        return f"<Result {summary}>"  # not translated

    def _repr_html_(self) -> str:
        parts = [f"<p>⚠ {escape(message)}</p>" for message in filter(None, [self.error, *self.warnings])]
        for name, output in self.outputs.items():
            output_html = output._repr_html_() if hasattr(output, "_repr_html_") else escape(type(output).__name__)
            parts.append(f"<p><code>.{escape(name)}</code></p>{output_html}")
        return "".join([*parts, *(f"<p>{escape(note)}</p>" for note in self.notes)])

    @property
    def nbytes(self) -> int:
        inner_bytes = sum(result.nbytes for _, results in self.iterations.values() for result in results.values())
        return int(inner_bytes) + sum(getattr(output, "nbytes", 0) for output in self.outputs.values())

    def issue_warnings(self, stacklevel: int) -> None:
        for message in append_override_advice(self.warnings, self.corrections):
            warnings.warn(message, FlowtoolWarning, stacklevel=stacklevel + 1)
