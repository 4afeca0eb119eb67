"""G2: a long result goes to a file, and the prompt keeps an excerpt that points at it."""
