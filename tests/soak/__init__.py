"""Long and costly runs on a real Envoy, which are too slow for the suite: `make soak`."""
