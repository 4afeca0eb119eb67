"""`trial`: every task under every arm, with the real DSH, judged by a check."""
