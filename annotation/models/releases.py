"""Named versions of a dataset."""
