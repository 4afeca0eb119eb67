"""DSH's session logs on disk, read-only, as the requests that it sent and the replies that it got."""
