"""Scores for predicted masks."""
