"""Recorded sessions, run through the same engine as live traffic, over a store in memory."""
