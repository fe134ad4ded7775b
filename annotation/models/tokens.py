"""Members' keys to the API."""
