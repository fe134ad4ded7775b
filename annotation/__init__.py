"""Collects answers: projects, documents, tasks and their consensus."""
