"""Inviting people to a project's roles."""
