"""Learns from the answers: whom to trust, and what to suggest."""
