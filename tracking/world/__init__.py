"""The ground plane, in metres: from a calibrated camera that stands still."""
