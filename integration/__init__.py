"""toolgate among other people's clients, servers and test suites."""
