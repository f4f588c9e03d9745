"""Forecasts of quantiles."""
