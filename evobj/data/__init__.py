"""Scan files, mask files and data sets."""
