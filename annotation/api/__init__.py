"""The JSON API. `workers` has the calls of workers, and `calls` those of members."""
