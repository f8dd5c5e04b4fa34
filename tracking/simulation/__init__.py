"""Simulated scenes, for training, the demo and the tests."""
