"""Local servers that play the outside services, for the demo and the tests."""
