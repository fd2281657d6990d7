"""Makes the DuckDB file from the tables, and its anonymous copy."""
