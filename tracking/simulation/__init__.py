"""Simulated scenes, for training, the demo and the tests.

`clips.simulate` is the way in. It draws one of the `worlds`, whose bodies follow some kind of `motion` in front of
one of the `cameras`. `views` turns those into boxes, and `detectors` finds some of the boxes and makes up others.
The ranges are wide on purpose: they have to take in footage that nobody has measured.
"""
