"""The multi-cue tracker: learned cues, as extra costs for the association core."""
