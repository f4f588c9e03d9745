"""The tasks. Each is one object in its own file, and no other code asks which one it has."""
