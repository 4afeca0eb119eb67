"""The ledger and DSH's logs, joined: the bills, titles and levers that every report on money works from."""
