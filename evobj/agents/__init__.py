"""The policy and its PPO set-up."""
