"""Results as Vega-Lite."""
