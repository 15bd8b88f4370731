"""Threads, event loops and branches."""
