"""Wiring: settings, URLs, the server and its commands."""
