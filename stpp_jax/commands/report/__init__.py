"""The page that `stpp report` writes."""
