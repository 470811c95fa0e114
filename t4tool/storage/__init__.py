"""Every durable write, rename and deletion, and reading what the storage holds instead of what is cached."""
