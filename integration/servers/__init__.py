"""The backend servers of the integration tests."""
