"""Published weights, such as the backbones' from ImageNet: from the Hugging Face hub or from a folder."""

import functools
import os
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import safetensors.numpy

from stpp_jax.checkpoints.model import Model, Params, Release
from stpp_jax.vision.backbones import Backbone, backbone_of
from tracking.errors import InputError
from tracking.io.atomic import digest_of

# What new weights are trained on. A checkpoint stores its own release.
RELEASES = {
    "resnet18": Release(
        "timm/resnet18.a1_in1k",
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    ),
    "resnet50": Release(
        "timm/resnet50.a1_in1k",
        "767268603ca0cb0bfe326fa87277f19c419566ef",
        "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    ),
    "vgg16": Release(
        "timm/vgg16.tv_in1k",
        "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    ),
}
FILE = "model.safetensors"
FOLDER_VARIABLE = "STPP_BACKBONE_DIR"
NORM_EPSILON = 1e-5


class Need(NamedTuple):
    """What to tell a user who has no network."""

    what: str
    variable: str  # of the environment, which may name a folder that has the file
    way_around: str


FOR_FRAMES = Need("the frames need ImageNet weights", FOLDER_VARIABLE, "pass --noappearance or --noframes")


def backbone_params(model: Model) -> Params:
    """On the model's device."""
    return model.params("imagenet", lambda: imagenet_weights(backbone_of(model.settings.vision), model.backbone))


def imagenet_weights(backbone: Backbone, release: Release | None = None) -> Params:
    release = release or RELEASES[backbone.architecture]
    return _read(backbone, release, locate(release))


def locate(release: Release, need: Need = FOR_FRAMES) -> Path:
    """The file in the folder that the user has named, and otherwise the hub's, which is fetched once."""
    folder = os.environ.get(need.variable)
    return Path(folder, FILE).expanduser() if folder else _from_hub(release, need)


def _from_hub(release: Release, need: Need = FOR_FRAMES) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(release.repository, FILE, revision=release.revision))
    except Exception as error:  # the hub's client passes on those of its HTTP library
        raise InputError(
            f"{need.what}, which could not be fetched ({type(error).__name__}): go online once, "
            f"or save {_address(release)} in a folder and name that in {need.variable}, or {need.way_around}"
        ) from error


def _address(release: Release) -> str:
    return f"https://huggingface.co/{release.repository}/resolve/{release.revision}/{FILE}"


def read_tensors(release: Release, path: Path) -> dict[str, np.ndarray]:
    if not path.is_file() or digest_of(path) != release.sha256:
        raise InputError(f"{path} is missing or damaged, or is not {_address(release)}")
    return safetensors.numpy.load_file(path)


@functools.cache
def _read(backbone: Backbone, release: Release, path: Path) -> Params:
    tensors = read_tensors(release, path)
    layers = jax.eval_shape(backbone.init, jax.random.key(0), np.zeros((1, 32, 32, 3)))["params"]
    return {"params": {name: folded_layer(tensors, name) for name in layers}}


def folded_layer(tensors: dict[str, np.ndarray], name: str) -> Params:
    """One convolution in Flax's layout, with the batch normalisation that follows it folded in."""
    kernel = tensors[f"{name}.weight"].transpose(2, 3, 1, 0)
    if f"{name}.bias" in tensors:
        return {"kernel": np.ascontiguousarray(kernel), "bias": tensors[f"{name}.bias"]}
    norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
    scale = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + NORM_EPSILON)
    bias = tensors[f"{norm}.bias"] - scale * tensors[f"{norm}.running_mean"]
    return {"kernel": np.ascontiguousarray(kernel * scale), "bias": bias}
