"""Declaring tools, and the tools that come with remit."""
