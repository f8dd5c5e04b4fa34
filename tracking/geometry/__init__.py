"""Boxes, their neighbours, the camera's motion and the ground plane."""
