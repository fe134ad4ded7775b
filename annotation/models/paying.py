"""Paying workers through an outside platform."""
