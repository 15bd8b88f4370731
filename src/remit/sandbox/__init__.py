"""Running a model's Python in another process, with nothing in reach but what is granted."""
