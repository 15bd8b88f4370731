"""The tools that come with remit, apart from those that a workspace gives."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["calculate"]

if TYPE_CHECKING:
    from remit.tools.calculator import calculate
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("remit.tools.calculator"), name)
