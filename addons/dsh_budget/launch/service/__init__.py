"""Keep `serve` running, under the service manager of the user's own login."""
