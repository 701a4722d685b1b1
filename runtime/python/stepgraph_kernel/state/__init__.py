"""Locations: where each kind keeps its value, and which version of each is live."""
