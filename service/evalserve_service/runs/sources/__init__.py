"""Parquet files that stay where they are, under roots that the operator names."""
