"""The tools over one folder: `tools` declares them, and `folder` keeps them inside it."""
