"""The kernel. Start with `episode`, then `gate`, then `runner`."""
