"""Values and rules with no I/O, and the interfaces of models, tools and stores."""
