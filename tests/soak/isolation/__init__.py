"""One caller or backend must not stop the others."""
