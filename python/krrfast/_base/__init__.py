"""Argument checks and exceptions."""
