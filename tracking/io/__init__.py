"""Reading and writing boxes, calibrations and video. Pictures are (height, width, 3) BGR uint8 arrays."""
