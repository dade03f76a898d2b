"""SPAIR3D (Wang et al., 2021): graph layers, the glimpse VAE, and the scene model that is built from them."""
