"""Reads that pages, API, commands and actions share."""
