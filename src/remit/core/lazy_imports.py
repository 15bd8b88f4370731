"""A package's names, imported on first use, so that `remit --help` or one tool does not wait for the rest."""

import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any


@contextmanager
def collector_paused() -> Iterator[None]:
    """For large imports. They make many objects and no garbage, and collections can treble their time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def on_first_use(package: str, homes: Mapping[str, Sequence[str]]) -> Callable[[str], Any]:
    """The package's `__getattr__`. `homes` gives the names that each module under `remit` defines.

    Hide it from type checkers, to which it would make every misspelt name valid.
    """
    modules = {name: module for module, names in homes.items() for name in names}

    @collector_paused()
    def load(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"remit.{modules[name]}"), name)

    return load
