"""Each kind of body that the engine knows, one to a file."""
