"""Input past each stated limit, and input that is costly to check."""
