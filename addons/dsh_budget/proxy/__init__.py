"""The live proxy: mitmproxy's hooks, the routes and the relay, around the engine."""
