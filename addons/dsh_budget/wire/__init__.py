"""Bytes to a Prompt or a Reply, and back. Nothing outside this folder knows any endpoint's JSON."""
