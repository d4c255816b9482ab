"""Figures that are not part of `krrfast.plotting`, and what all figures share."""
