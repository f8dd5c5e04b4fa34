"""Trained models: in memory, on disk, and from earlier formats."""
