"""The video's pictures, as (height, width, 3) BGR uint8 arrays. Work on boxes alone never imports this package."""
