"""The discovery environment, its batched form and the reward."""
