"""The pictures, one frame at a time."""

import functools

import jax
import numpy as np

from stpp_jax.checkpoints.model import Model
from stpp_jax.vision.second_look import SecondOpinion
from stpp_jax.vision.survey import KEYFRAMES_PER_SECOND
from stpp_jax.vision.watcher import Glimpse, Watcher
from tracking.association.core import Associator, Frame
from tracking.association.sightings import Spotter
from tracking.table import Video

Arrays = dict[str, np.ndarray]


class LiveSight:
    """For each picture, `glimpse` comes before the boxes are rated and matched, and `spot` after."""

    def __init__(self, model: Model, video: Video, device: jax.Device) -> None:
        self.watcher, self.spotter = Watcher(model, device), Spotter(video, model.settings.association)
        self.second = SecondOpinion(model, video.width, device) if "look" in model.weights else None
        self.spots, self.waited = model.settings.vision.sightings, np.zeros(())

    def glimpse(self, picture: np.ndarray, boxes: np.ndarray, levels: np.ndarray, dt: float) -> Glimpse:
        return self.watcher.glimpse(self.watcher.prepare(picture, boxes, levels, dt))

    def spot(self, associator: Associator, frame: Frame, picture: np.ndarray) -> None:
        """Looks for the lost tracks, as often as the offline sweeps do."""
        if self.second and self.spots:
            self.spotter.gallery.update(associator.tracks, frame._replace(embeddings=frame.looks))
            self.waited = self.waited + frame.dt
            if self.waited + frame.dt / 2 >= 1 / KEYFRAMES_PER_SECOND:
                self.waited = np.zeros(())
                self.spotter.spot(associator, functools.partial(self.second.look, picture))

    def _parts(self) -> dict[str, tuple[object, tuple[str, ...]]]:
        """Whatever has state, and the names of its arrays."""
        return {
            "sight": (self, ("waited",)),
            "camera": (self.watcher.camera, ("grey", "points")),
            "attention": (self.watcher.attention, ("boxes", "waits")),
            "scenery": (self.watcher.scenery, ("features", "age")),
            "spotter": (self.spotter.gallery, ("serials", "vectors")),
            "standards": (self.second and self.second.standards, ("labels", "sums")),
        }

    def arrays(self) -> Arrays:
        """The whole state, for `restore`."""
        parts = ((key, part, names) for key, (part, names) in self._parts().items() if part)
        return {f"{key}/{name}": np.asarray(getattr(part, name)) for key, part, names in parts for name in names}

    def restore(self, arrays: Arrays) -> None:
        for path in self.arrays():
            key, name = path.split("/")
            setattr(self._parts()[key][0], name, arrays[path])
