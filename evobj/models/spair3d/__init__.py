"""SPAIR3D's graph layers and glimpse VAE."""
