"""Geometry on points and voxels. Lengths are metres and Z is up."""
