"""Factories of tools for the web, databases, notifications and documents."""
