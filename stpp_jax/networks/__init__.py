"""The scoring network, which rates boxes, links tracklets and polishes tracks, and what it shares with the cues."""
