"""DSH's configuration: reading where it will send calls, and changing that on request."""
