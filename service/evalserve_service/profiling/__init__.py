"""A first look at a dataset: its columns, how they hang together, and how well each tells a target."""
