"""Pretraining in simulated rooms: one trainer, and one task a network."""
