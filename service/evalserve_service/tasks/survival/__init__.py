"""The time to an event, which some rows were not followed long enough to show."""
