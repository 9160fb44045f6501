"""The editor for a parameter that the node can infer, which shows the inferred value."""

from collections.abc import Mapping

from flowtool.data import Schema
from flowtool.engine import Parameter, Result
from flowtool.language import tr
from flowtool.ui.editors.simple import ChoiceEditor


class InferredChoiceEditor(ChoiceEditor):
    def __init__(self, parameter: Parameter) -> None:
        super().__init__(parameter)
        self._inferred_value: object = None
        self._available_values: tuple[str, ...] = ()

    def update_inferred_value(self, result: Result | None, available_values: Mapping[str, tuple[str, ...]]) -> None:
        """Read the inferred and available values. Without `result`, keep the latter, as one may fix the error."""
        self._inferred_value = result.inferred.get(self.parameter.name) if result else None
        self._available_values = available_values.get(self.parameter.name, () if result else self._available_values)

    def set_value(self, value: object, schema: Schema | None) -> None:
        parameter = self.parameter
        texts = {option: tr(text) for option, text in parameter.options.items()} | {
            option: option for option in self._available_values
        }
        inferred = self._inferred_value if value == parameter.default else None
        auto_text = (
            tr("Automatic") if inferred is None else tr("Auto: {value}", value=texts.get(str(inferred), inferred))
        )
        options = [(int(option) if parameter.type is int else option, text) for option, text in texts.items()]
        self.combo_box.set_options([(parameter.default, auto_text), *options], value)
