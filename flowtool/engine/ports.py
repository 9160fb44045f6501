"""Ports, derived from the signature of a node's `run`."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from flowtool.engine.output_types import get_output_presentation
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils.formatting import quote_value


@dataclass(frozen=True)
class Port:
    name: str
    value_type: type[Any] = object
    """`object` on a placeholder, whose ports accept any type."""
    required: bool = False
    many: bool = False

    @property
    def type_name(self) -> str:
        """The untranslated display name of `value_type`."""
        return get_output_presentation(self.value_type).name

    def can_link_to(self, target: Port) -> bool:
        """Whether a link to `target` is allowed. An abstract type links to its subclasses (`reject_wrong_subtype`)."""
        if self.value_type is object or issubclass(self.value_type, target.value_type):
            return True
        return inspect.isabstract(self.value_type) and issubclass(target.value_type, self.value_type)

    def reject_wrong_subtype(self, value: object) -> None:
        """Raise FlowtoolError if `value` is another kind of this port's type, such as another kind of model."""
        if not isinstance(value, self.value_type) and get_output_presentation(type(value)).name == self.type_name:
            message = tr(
                "The input {name} needs a {expected}, but received a {actual}.",
                name=quote_value(self.name),
                expected=self.value_type.__name__,
                actual=type(value).__name__,
            )
            raise FlowtoolError(message)


def infer_input_ports(run: Callable[..., Any]) -> dict[str, Port]:
    """Return a port for each argument after `ctx`. `Sequence[X]` takes many links; a default makes it optional."""
    hints, ports = get_type_hints(run), {}
    for name, argument in list(inspect.signature(run).parameters.items())[2:]:
        if argument.kind is argument.VAR_KEYWORD:
            continue
        hint = hints[name]
        many = get_origin(hint) is Sequence
        value_type = get_args(hint)[0] if many or get_origin(hint) in (Union, UnionType) else hint
        ports[name] = Port(name, value_type, argument.default is argument.empty, many)
    return ports


def infer_output_ports(run: Callable[..., Any]) -> dict[str, Port]:
    """Return a port for each field of a returned named tuple, or else one named by the class's `port_name`."""
    return_type = get_type_hints(run)["return"]
    if return_type is NoneType or get_origin(return_type) is dict:
        return {}
    value_types = (
        get_type_hints(return_type) if issubclass(return_type, tuple) else {return_type.port_name: return_type}
    )
    return {name: Port(name, value_type) for name, value_type in value_types.items()}
