"""The export formats that need what `learning` knows."""

FORMATS = {}
