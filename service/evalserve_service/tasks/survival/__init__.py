"""The survival task: the time to an event, with censored rows."""
