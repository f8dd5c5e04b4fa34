"""The spatio-temporal point process that rates detections."""
