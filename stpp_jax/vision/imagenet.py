"""The backbones' ImageNet weights, from the Hugging Face hub or from a folder."""

import functools
import os
from pathlib import Path

import jax
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from stpp_jax.checkpoints.model import Params
from stpp_jax.vision.backbones import Backbone
from tracking.errors import InputError

REPOSITORIES = {"resnet18": "timm/resnet18.a1_in1k", "resnet50": "timm/resnet50.a1_in1k", "vgg16": "timm/vgg16.tv_in1k"}
FILE = "model.safetensors"
FOLDER_VARIABLE = "STPP_BACKBONE_DIR"
NORM_EPSILON = 1e-5


def imagenet_weights(backbone: Backbone) -> Params:
    """The file is that in the folder which STPP_BACKBONE_DIR names, and otherwise the hub's, which is fetched once."""
    folder = os.environ.get(FOLDER_VARIABLE)
    return _read(backbone, Path(folder, FILE).expanduser() if folder else _from_hub(backbone.architecture))


def _from_hub(architecture: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository = REPOSITORIES[architecture]
    if isinstance(cached := try_to_load_from_cache(repository, FILE), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, FILE))
    except Exception as error:  # the hub's client passes on those of its HTTP library
        raise InputError(
            f"the frames need the ImageNet weights of {architecture}, which could not be fetched "
            f"({type(error).__name__}): go online once, or save {FILE} from https://huggingface.co/{repository} in a "
            f"folder and name that in {FOLDER_VARIABLE}, or pass --noframes"
        ) from error


@functools.cache
def _read(backbone: Backbone, path: Path) -> Params:
    shapes = jax.eval_shape(backbone.init, jax.random.key(0), np.zeros((1, 32, 32, 3)))["params"]
    try:
        tensors = load_file(path)
        layers = {name: _layer(tensors, name) for name in shapes}
        if all(layers[name]["kernel"].shape == shapes[name]["kernel"].shape for name in shapes):
            return {"params": layers}
    except (SafetensorError, KeyError, FileNotFoundError):
        pass
    raise InputError(f"{path} is missing or damaged, or is not the {FILE} of {REPOSITORIES[backbone.architecture]}")


def _layer(tensors: dict[str, np.ndarray], name: str) -> Params:
    """One convolution in Flax's layout, with the batch normalisation that follows it folded in."""
    kernel = tensors[f"{name}.weight"].transpose(2, 3, 1, 0)
    if f"{name}.bias" in tensors:
        return {"kernel": np.ascontiguousarray(kernel), "bias": tensors[f"{name}.bias"]}
    norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
    scale = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + NORM_EPSILON)
    bias = tensors[f"{norm}.bias"] - scale * tensors[f"{norm}.running_mean"]
    return {"kernel": np.ascontiguousarray(kernel * scale), "bias": bias}
