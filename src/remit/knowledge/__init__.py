"""Projects, their documents, and memory."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from remit.core.knowledge import Document as Document
    from remit.core.knowledge import DocumentNotFound as DocumentNotFound
    from remit.core.knowledge import Hit as Hit
    from remit.core.knowledge import Memory as Memory
    from remit.core.knowledge import MemoryNotFound as MemoryNotFound
    from remit.core.knowledge import Passage as Passage
    from remit.knowledge.base import Knowledge as Knowledge
    from remit.knowledge.importing import Imported as Imported
    from remit.knowledge.importing import Progress as Progress
    from remit.knowledge.memory import Memories as Memories
    from remit.knowledge.project import Project as Project
    from remit.knowledge.searching import Hits as Hits
else:
    # Names load on first use, so that a process that only reads a file does not wait for the rest.
    _HOMES = {
        "core.knowledge": ["Document", "DocumentNotFound", "Hit", "Memory", "MemoryNotFound", "Passage"],
        "knowledge.base": ["Knowledge"],
        "knowledge.importing": ["Imported", "Progress"],
        "knowledge.memory": ["Memories"],
        "knowledge.project": ["Project"],
        "knowledge.searching": ["Hits"],
    }
    __all__ = sorted(name for names in _HOMES.values() for name in names)

    def __getattr__(name):
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"remit.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
