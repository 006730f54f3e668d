"""The test map, and choosing the tests that a change may reach."""
