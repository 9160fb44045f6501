"""The functions that run on a Dask worker."""

import importlib.metadata
import pickle
from collections.abc import Callable
from typing import Any, NoReturn

from flowtool import language
from flowtool.errors import FlowtoolError
from flowtool.store.partitions import get_row_and_byte_counts
from flowtool.utils import parallel
from flowtool.utils.setting_names import SettingFormatter, set_setting_formatter


class PickledValue:
    """A pickled value that Dask passes on without traversing it."""

    def __init__(self, content: bytes) -> None:
        self._content = content

    @property
    def value(self) -> Any:
        return pickle.loads(self._content)


class DetachedTablePlaceholderBackend:
    """The store of a table that was sent to a worker without its rows."""

    def run(self, *arguments: Any, **options: Any) -> NoReturn:
        raise RuntimeError("A function on a Dask worker can read only the blocks in its arguments.")  # not translated

    persist = run


class _TaskResult:
    """A task's value or error, with the size that Dask uses to schedule transfers and spilling."""

    def __init__(self, value: Any, error: FlowtoolError | None = None) -> None:
        self.value, self.error = value, error

    def __sizeof__(self) -> int:
        return get_row_and_byte_counts(self.value)[1] + 1000


def run_task(function: bytes, *arguments: PickledValue | _TaskResult) -> _TaskResult:
    """Call the pickled `function`. A FlowtoolError is returned, since Dask would log it with the user's data."""
    try:
        with parallel.disable_pool_for_current_thread():
            return _TaskResult(pickle.loads(function)(*map(unwrap_result, arguments)))
    except FlowtoolError as error:
        return _TaskResult(None, error.with_traceback(None))


def call_with_client_message_format(
    code: str, formatter: SettingFormatter, function: Callable[..., Any], *arguments: Any
) -> Any:
    """Call `function` with the client's language and setting names, so that its messages match the client's."""
    if language.get_language() != code:
        language.use(code)
    set_setting_formatter(formatter)
    return function(*arguments)


def get_result_row_and_byte_counts(item: _TaskResult) -> _TaskResult:
    return _TaskResult(get_row_and_byte_counts(item.value), item.error)


def unwrap_result(result: PickledValue | _TaskResult) -> Any:
    if isinstance(result, _TaskResult) and result.error:
        raise result.error
    return result.value


def make_worker_version_getter() -> Callable[[], str]:
    """Return a nested function, which is pickled by value and so also runs where flowtool is not installed."""

    def get_installed_flowtool_version() -> str:
        return next((distribution.version for distribution in importlib.metadata.distributions(name="flowtool")), "")

    return get_installed_flowtool_version
