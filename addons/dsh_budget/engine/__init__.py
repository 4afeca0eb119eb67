"""From a call's arrival to its row. `plan` and `settle` are pure; only a session's Worker acts on what they return."""
