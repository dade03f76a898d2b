"""Pictures of scans and results."""
