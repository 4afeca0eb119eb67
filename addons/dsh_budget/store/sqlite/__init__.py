"""The store in the state folder: two SQLite files, the offload folder, and what stands in when they fail."""
