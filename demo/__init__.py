"""A gateway in front of a small orders API: `make demo`."""
