"""`local:` models, run by llama.cpp on this machine."""

from remit.models.local.model import LocalModel

__all__ = ["LocalModel"]
