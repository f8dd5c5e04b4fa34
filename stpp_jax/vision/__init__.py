"""The learned parts that read the pictures."""
