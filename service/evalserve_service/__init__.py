"""The service layer: all of evalserve's logic, without HTTP."""
