"""The base class of nodes: frozen parameters, and a `run` method whose signature defines the ports."""

import inspect
import re
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from flowtool.engine.context import Context
from flowtool.engine.parameter_types import ConditionText, FormulaText
from flowtool.engine.ports import Port, infer_input_ports, infer_output_ports
from flowtool.engine.result import Result
from flowtool.engine.table_history import record_table_histories
from flowtool.errors import FlowtoolError, require_type
from flowtool.language import mark_translatable, tr
from flowtool.parameters import Database, File, Parameter
from flowtool.utils.file_patterns import expand_path
from flowtool.utils.files import make_absolute
from flowtool.utils.formatting import format_did_you_mean, quote_value
from flowtool.utils.json_validation import format_validation_error
from flowtool.utils.parallel import ProgressCallback, set_cancellation_callback
from flowtool.utils.setting_names import format_setting


def _join_names(names: Collection[str]) -> str:
    return ", ".join(names) or tr("none")


@dataclass(frozen=True)
class Info:
    type: str
    title: str
    category: str
    icon: str = "puzzle-outline"
    """A name from Material Design Icons 6."""
    aliases: tuple[str, ...] = ()
    """Additional search terms, such as Weka's class names."""


@dataclass(frozen=True)
class DatabaseChange:
    description: str
    path: Path | None
    """The SQLite file, or None for a server."""


@dataclass(frozen=True)
class _PortsDescriptor:
    """A descriptor for a node's ports by name. On a node class, it gives the ports at the default parameters."""

    get_ports: Callable[[Node], Mapping[str, Port]]

    def __get__(self, node: Node | None, node_class: type[Node]) -> Mapping[str, Port]:
        return self.get_ports(node_class._get_default_node() if node is None else node)


class Node(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    info: ClassVar[Info]
    run: ClassVar[Callable[..., Any]]
    inputs: ClassVar[_PortsDescriptor] = _PortsDescriptor(lambda node: node.get_input_ports())
    outputs: ClassVar[_PortsDescriptor] = _PortsDescriptor(lambda node: node.get_output_ports())
    parameters: ClassVar[Mapping[str, Parameter]]
    leading_parameters: ClassVar[tuple[str, ...]] = ()
    trailing_parameters: ClassVar[tuple[str, ...]] = ()
    """The parameters that are listed first and last, wherever they are declared."""

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        names = sorted(
            cls.model_fields, key=lambda name: (name not in cls.leading_parameters, name in cls.trailing_parameters)
        )
        cls.parameters = {name: Parameter.from_field(name, cls.model_fields[name]) for name in names}

    @classmethod
    @cache
    def _infer_ports(cls) -> tuple[Mapping[str, Port], Mapping[str, Port]]:
        """Return the inputs and outputs of `run`. This imports their types, so it waits until they are needed."""
        return (infer_input_ports(cls.run), infer_output_ports(cls.run)) if hasattr(cls, "run") else ({}, {})

    @classmethod
    @cache
    def _get_default_node(cls) -> Node:
        return cls.model_construct()

    def get_input_ports(self) -> Mapping[str, Port]:
        """Override this if the inputs depend on the parameters. `run` takes the additional ones as `**inputs`."""
        return self._infer_ports()[0]

    def get_output_ports(self) -> Mapping[str, Port]:
        """Override this if the outputs depend on the parameters. `run` then returns a `dict` by port name."""
        return self._infer_ports()[1]

    @classmethod
    def expand_weka_options(cls, text: str, values: Mapping[str, Any]) -> Mapping[str, Any]:
        """Override this to return the parameters for a `weka_options` string. `values` are the other parameters."""
        return {"weka_options": text}  # which `create` rejects as an unknown parameter

    @classmethod
    def create(cls, values: Mapping[str, Any]) -> Self:
        values = dict(values)
        if "weka_options" in values:
            values |= cls.expand_weka_options(str(values.pop("weka_options")), values)
        for name in values:
            cls.get_parameter(name)
        try:
            node = cls.model_validate(values, by_name=False)
        except ValidationError as error:
            first_error = error.errors()[0]
            reason = format_validation_error(first_error)
            if not first_error["loc"]:
                raise FlowtoolError(f"{tr(cls.info.title)}: {reason}") from None
            name, value = str(first_error["loc"][0]), quote_value(str(first_error["input"]))
            setting = format_setting(name, cls.parameters[name].label)
            message = tr("{setting} cannot be {value}: {reason}.", setting=setting, value=value, reason=reason)
            raise FlowtoolError(message) from None
        for name in *node.inputs, *node.outputs:
            if "." in name:  # the separator of node id and port in a flow file
                raise FlowtoolError(tr("The port name {name} cannot contain a period.", name=quote_value(name)))
        return node

    @classmethod
    def get_parameter(cls, name: str) -> Parameter:
        if name not in cls.parameters:
            hint = format_did_you_mean(name, cls.parameters) or " " + tr(
                "It has: {names}.", names=_join_names(cls.parameters)
            )
            raise FlowtoolError(
                tr("{title} has no parameter {name}.", title=tr(cls.info.title), name=quote_value(name)) + hint
            )
        return cls.parameters[name]

    @classmethod
    def get_description(cls) -> str:
        return " ".join(inspect.cleandoc(cls.__doc__ or "").split())

    @classmethod
    @cache
    def get_file_parameters(cls) -> Mapping[str, File]:
        return {name: p.names for name, p in cls.parameters.items() if isinstance(p.names, File)}

    @classmethod
    def is_saver(cls) -> bool:
        return any(file.written for file in cls.get_file_parameters().values())

    def with_params(self, values: Mapping[str, Any]) -> Self:
        return self.create({**dict(self), **values})

    def with_transformed_paths(self, transform: Callable[[str], object]) -> Self:
        paths = {}
        for name, file in self.get_file_parameters().items():
            if file.is_path(getattr(self, name)):
                path = str(transform(getattr(self, name)))
                paths[name] = path if file.is_path(path) else f"./{path}"  # or it would name a connection
        return self.with_params(paths) if paths else self

    def get_paths_with_file_specs(self, *, written: bool) -> list[tuple[Path, File]]:
        """Return each input or output path that is set, with its parameter's `File` declaration. Omit databases."""
        declarations = ((getattr(self, name), file) for name, file in self.get_file_parameters().items())
        return [
            (make_absolute(path), file)
            for path, file in declarations
            if path and file.written == written and not isinstance(file, Database)
        ]

    def get_paths(self, *, written: bool) -> list[Path]:
        return [path for path, _ in self.get_paths_with_file_specs(written=written)]

    def expand_input_paths(self) -> list[Path]:
        """Return the input files, with each directory or pattern expanded."""
        declarations = self.get_paths_with_file_specs(written=False)
        return [member for path, file in declarations for member in expand_path(path, file.extensions) or [path]]

    def is_date_dependent(self) -> bool:
        """Return whether a formula parameter calls today()."""
        formulas = (
            name for name, parameter in self.parameters.items() if parameter.type in (FormulaText, ConditionText)
        )
        return any(re.search(r"(?i)today\s*\(", getattr(self, name)) for name in formulas)

    def selects_population(self) -> bool:
        """Return whether the node only chooses or orders the rows to be studied.

        Cross-validation divides the output of such a node into folds. Any other node that removes or repeats rows
        is part of training: it runs on each training fold, and never affects the test rows.
        """
        return False

    def reads_database(self) -> bool:
        """Return whether the result can change although the settings and files do not. Each Run then fetches it."""
        return False

    def get_database_change(self) -> DatabaseChange | None:
        """Return the existing database table that the node would change, if any."""
        return None

    def get_replaced_table(self) -> tuple[str, str] | None:
        """Return the connection and the name of the database table whose rows the node would discard, if any."""
        return None

    def get_inner_variable_names(self) -> frozenset[str]:
        """Return the variables that the nodes inside this one refer to."""
        return frozenset()

    def has_side_effects(self) -> bool:
        """Return whether the node is a saver or contains one."""
        return self.is_saver()

    def get_cache_identity(self) -> object:
        """Return a value whose `repr` changes with every parameter that the result depends on."""
        return self

    def adapt_as_replacement(self, old_node: Node) -> Self:
        """Return the node that takes the place and the links of `old_node`."""
        return self

    def get_caption(self) -> str:
        """Return the summary that is shown under the node's title."""
        return ", ".join(path.name for written in (False, True) for path in self.get_paths(written=written))

    def get_option_labels(self, name: str) -> Mapping[str, str]:
        """Return the labels of the choices of the parameter `name`, which may depend on other parameters."""
        return self.parameters[name].options

    def describe_missing_input(self, linked_inputs: Collection[str]) -> str:
        """Return what the user must still link or set, or an empty string."""
        required = [port for port in self.inputs.values() if port.required]
        for port in required or self.inputs.values():
            if port.name not in linked_inputs and (required or not linked_inputs):
                type_names = dict.fromkeys(
                    tr(other.type_name) for other in ([port] if required else self.inputs.values())
                )
                return tr("Wire a {kind} to its input.", kind=f" {tr('or')} ".join(type_names))
        unset = [file for name, file in self.get_file_parameters().items() if not getattr(self, name)]
        return (tr("Choose where to save.") if unset[0].written else tr("Choose a file.")) if unset else ""

    def get_params_without_postprocessing(self) -> dict[str, Any]:
        """Return the parameters that `run` depends on, without those of `postprocess`."""
        return self.model_dump(
            exclude={name for name, parameter in self.parameters.items() if parameter.postprocessing}
        )

    def postprocess(self, ctx: Context, outputs: Mapping[str, Any]) -> Mapping[str, Any]:
        """Apply the post-processing parameters to the cached `outputs` of `run`. This must be fast."""
        return outputs

    def execute_run(self, ctx: Context, inputs: Mapping[str, Any]) -> Result:
        """Return the intermediate result of `run`, before `postprocess`."""
        for name, argument in inputs.items():
            for value in argument if self.inputs[name].many else [argument]:
                self.inputs[name].reject_wrong_subtype(value)
        start_time = time.perf_counter()
        with set_cancellation_callback(ctx.tick):
            returned = self.run(ctx, **inputs)
        if isinstance(returned, dict):
            outputs = {name: returned[name] for name in self.outputs}
        else:
            outputs = dict(zip(self.outputs, returned if isinstance(returned, tuple) else [returned], strict=False))
        seconds = time.perf_counter() - start_time
        return Result(
            outputs,
            tuple(ctx.notes),
            tuple(ctx.warnings),
            seconds,
            inferred=ctx.inferred,
            available_values=ctx.available_values,
            corrections=tuple(ctx.corrections),
            iterations=ctx.iterations,
        )

    def execute_postprocess(
        self, intermediate: Result, inputs: Mapping[str, Any], progress_callback: ProgressCallback
    ) -> Result:
        start_time = time.perf_counter()
        ctx = Context(progress_callback, list(intermediate.notes), list(intermediate.warnings))
        with set_cancellation_callback(progress_callback):
            outputs = record_table_histories(self, inputs, self.postprocess(ctx, intermediate.outputs))
        seconds = intermediate.seconds + time.perf_counter() - start_time
        return replace(
            intermediate, outputs=outputs, notes=tuple(ctx.notes), warnings=tuple(ctx.warnings), seconds=seconds
        )

    def execute(self, ctx: Context, inputs: Mapping[str, Any]) -> Result:
        return self.execute_postprocess(self.execute_run(ctx, inputs), inputs, ctx.tick)

    def __call__(self, /, *positional_inputs: Any, **inputs: Any) -> Result:
        """Run the node. Positional inputs are assigned to the remaining ports in order."""
        remaining_ports = [name for name in self.inputs if name not in inputs]
        if len(positional_inputs) > len(remaining_ports):
            template = mark_translatable("{title} was given too many inputs. It has: {ports}.")
            raise FlowtoolError(tr(template, title=tr(self.info.title), ports=_join_names(self.inputs)))
        inputs |= zip(remaining_ports, positional_inputs, strict=False)
        for name, argument in list(inputs.items()):
            if name not in self.inputs:
                template = mark_translatable("{title} has no input {name}. It has: {ports}.")
                raise FlowtoolError(
                    tr(template, title=tr(self.info.title), name=quote_value(name), ports=_join_names(self.inputs))
                )
            port = self.inputs[name]
            values = list(argument) if port.many and isinstance(argument, list | tuple) else [argument]
            for value in values:
                port.reject_wrong_subtype(value)
                require_type(value, port.value_type, f"{quote_value(name)} takes a {port.type_name}")  # not translated
            inputs[name] = values if port.many else argument
        if missing_input := self.describe_missing_input(inputs):
            raise FlowtoolError(f"{tr(self.info.title)}: {missing_input}")
        result = self.with_transformed_paths(make_absolute).execute(Context(), inputs)
        result.issue_warnings(stacklevel=2)
        return result
