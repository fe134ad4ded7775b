"""Linkers and their parts. Records in, suggestions out; no Django."""
