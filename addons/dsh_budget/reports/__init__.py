"""Typed records made from rows and summaries, each once for the CLI, the page, /budget and the agent tools."""
