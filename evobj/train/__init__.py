"""The discovery loop, its mask memory and evolution."""
