"""The tables of format version 1."""
