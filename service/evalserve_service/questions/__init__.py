"""The sections of a result, one file each."""
