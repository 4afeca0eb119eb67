"""`dsh-budget demo`. The conversations and their usage are simulated; the engine is real."""
