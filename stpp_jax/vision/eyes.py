"""Running the networks on crops."""

import functools

import jax
import numpy as np

from stpp_jax.checkpoints.model import Model, Params
from stpp_jax.layers import forward
from stpp_jax.settings import VisionSettings
from stpp_jax.vision.imagenet import imagenet_weights
from stpp_jax.vision.networks import VERDICT_SIZE, SecondLook, backbone_of, describe, perceive, project

BATCH_CROPS = 4  # on a CPU a larger batch is hardly quicker, and its padding costs as much as a crop


@functools.partial(jax.jit, static_argnums=0)
def _look(settings: VisionSettings, params: Params, pixels: jax.Array) -> jax.Array:
    features, colours = perceive(settings, params["backbone"], pixels)
    vectors = project(params["siamese"], describe(features, colours))
    return jax.numpy.hstack([forward(SecondLook(), params["head"], features), vectors])


class Eyes:
    """Looks at boxes, with a model that has the part `look`. Its backbone is ImageNet's, unless it has tuned one."""

    def __init__(self, model: Model, device: jax.Device | None = None) -> None:
        self.settings, params = model.settings.vision, model.weights["look"]
        backbone = params.get("backbone") or imagenet_weights(backbone_of(self.settings))
        self.params = jax.device_put(params | {"backbone": backbone}, device)

    def look(self, crops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(N, VERDICT_SIZE) verdicts and (N, look_size) appearance vectors for (N, H, W, 3) crops."""
        batches = np.resize(crops, (-(-len(crops) // BATCH_CROPS), BATCH_CROPS, *crops.shape[1:]))
        answers = jax.device_get([_look(self.settings, self.params, batch) for batch in batches])
        rows = np.array(answers, np.float32).reshape(-1, VERDICT_SIZE + self.settings.look_size)[: len(crops)]
        return rows[:, :VERDICT_SIZE], rows[:, VERDICT_SIZE:]
