"""The work, with no HTTP in it."""
