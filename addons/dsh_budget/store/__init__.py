"""What we keep, and the one interface to it: `sqlite/` for the proxy and the reports, `memory` for replays."""
