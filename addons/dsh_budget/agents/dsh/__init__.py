"""DeepSeek Harness: its wording and tools, its session logs, and its settings."""
