"""Every write, as a named function that pages, API and commands share."""
