"""What the host calls: starting, deciding on and carrying on tasks."""
