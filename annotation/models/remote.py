"""What remote knowledge bases have said."""
