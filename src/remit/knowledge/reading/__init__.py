"""From a file's name and bytes to chunks that follow its structure."""

from remit.knowledge.reading.chunks import Chunk, Unreadable
from remit.knowledge.reading.formats import is_supported, read_document
from remit.knowledge.reading.limits import MAX_FILE_BYTES

__all__ = ["MAX_FILE_BYTES", "READER_VERSION", "Chunk", "Unreadable", "is_supported", "read_document"]

READER_VERSION = 1
"""Raised whenever the same bytes would give other chunks, so that an index knows to read them again."""
