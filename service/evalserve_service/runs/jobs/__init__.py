"""The worker and its executors."""
