"""What a loader decided on the user's behalf, and the settings that override each decision."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from flowtool.errors import Fix
from flowtool.utils.setting_names import format_setting_assignment


class Correction(NamedTuple):
    """One entry of a loader's list of corrections. Readers, parsing and role inference append it to `LoadResult`."""

    message: str
    """What was done, and why. It names no setting, since each interface presents `overrides` in its own syntax."""
    is_warning: bool = False
    """True if it changes which columns are clustered, turns cells into missing values, or may be wrong."""
    overrides: tuple[Fix, ...] = ()
    """Each has a short button label and loader settings. `types` and `roles` need only the columns to change."""

    def format_with_advice(self) -> str:
        """Return `message`, followed by the settings of each override in the syntax of the current interface."""
        advice = (
            f"{override.label}: {' '.join(format_setting_assignment(*item) for item in override.params.items())}"
            for override in self.overrides
        )
        return f"{self.message} [{'; '.join(advice)}]" if self.overrides else self.message


def resolve_overrides(corrections: Iterable[Correction], options: Mapping[str, Any]) -> list[Correction]:
    """Merge each override's mappings into those of `options`, so that it keeps the user's other columns.

    A correction is dropped if it is a duplicate, or if `options` already contain one of its overrides.
    """
    resolved: dict[str, Correction] = {}
    for correction in corrections:
        overrides = tuple(
            override._replace(
                params={
                    name: {**options.get(name, {}), **value} if isinstance(value, Mapping) else value
                    for name, value in override.params.items()
                }
            )
            for override in correction.overrides
        )
        if not any(override.params.items() <= options.items() for override in overrides):
            resolved.setdefault(correction.message, correction._replace(overrides=overrides))
    return list(resolved.values())


def append_override_advice(messages: Iterable[str], corrections: Sequence[Correction]) -> list[str]:
    """Return `messages`, in which each one that belongs to a correction also names its overriding settings."""
    corrections_by_message = {correction.message: correction for correction in corrections}
    return [corrections_by_message.get(message, Correction(message)).format_with_advice() for message in messages]
