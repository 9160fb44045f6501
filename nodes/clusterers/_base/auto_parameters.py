"""Parameters that take a number, or "auto" for a value that the node determines."""

from typing import Any

from pydantic import ValidationInfo, ValidatorFunctionWrapHandler, field_validator

from flowtool.engine import Node, param


def make_auto_param(label: str, help: str, default: int | str = "auto", **param_options: Any) -> Any:
    return param(default, label, help, options={"auto": "Auto"}, **param_options)


class AutoParameterMixin(Node):
    @field_validator("*", mode="wrap")
    @classmethod
    def _validate_unless_auto(
        cls, value: object, handler: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> object:
        """Accept "auto" without validation where it is an option, since numeric bounds cannot apply to it."""
        return value if value == "auto" and "auto" in cls.parameters[str(info.field_name)].options else handler(value)
