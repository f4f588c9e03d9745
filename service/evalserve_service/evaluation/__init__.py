"""From a request to checked predictions to a report."""
