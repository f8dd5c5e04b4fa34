"""From one stored format to the next. Each migration is a pure function of the stored data, and never changes.

format_1.json has what that format left unsaid: each network's inputs, its backbones, and its default settings.
"""

import functools
import json
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from stpp_jax.checkpoints.model import Params

Json = dict[str, Any]
Arrays = dict[str, np.ndarray]

# These settings of format 1 shaped gains and a rule that the association core no longer has.
RETIRED = ("confirmation", "match_bias", "score_weight", "level_weight")
# Under these, weights of format 1 track as they did. They filled gaps and coasted boldly.
FORMAT_1_HABITS = {"fill_chance": 0.0, "coast_chance": 0.3}
EVEN_BIAS, LEAD_SHIFT = 11.0, 1.0  # from its gains to log odds
LEAST_SCORE = 0.3  # its gains gave a weaker box next to no chance
UNSTATED = {"shortest_step": 0.15}  # what a checkpoint had, if it is older than the setting


@functools.cache
def format_1() -> Json:
    return json.loads(Path(__file__).with_name("format_1.json").read_text(encoding="utf-8"))


def _checkpoint_1_to_2(manifest: Json, weights: Params) -> tuple[Json, Params]:
    """Five networks become scorers, whose hand-written factors become centres and scales, and LSTMs become Flax's."""
    facts, settings = format_1(), manifest["settings"]
    weights, architectures = _with_flax_lstms(weights), {}
    for part in weights.keys() & facts["inputs"].keys():
        layers = dict(weights[part]["params"])
        dense = [layer for _, layer in sorted(layers.pop("MLP_0").items())]
        if part == "marks":
            head = layers.pop("MLP_1")["Dense_0"]
            head = head | {"bias": head["bias"] + np.float32(facts["base_rating"])}
        else:
            head = layers.pop("Dense_0") if part == "pairs" else dense.pop()
        hidden = {f"Dense_{k}": layer for k, layer in enumerate(dense)}
        weights[part] = {"params": layers | {"hidden": hidden, "head": head}}

        inputs = facts["inputs"][part]
        unread = facts["marks_over_time"] if part == "marks" and settings["marks"] == "frame" else ()
        architectures[part] = {
            "features": list(inputs),
            "centres": [centre for centre, _ in inputs.values()],
            "scales": [math.inf if name in unread else scale for name, (_, scale) in inputs.items()],
            "limit": facts["mark_limit"] if part == "marks" else math.inf,
            "widths": [len(layer["bias"]) for layer in dense],
            "outputs": len(head["bias"]),
            "lstm_units": settings["motion_units"] if part == "pairs" else 0,
        }
    added = {
        "format": 2,
        "settings": FORMAT_1_HABITS | _current(settings),
        "digest": manifest["weights"].removeprefix("weights-"),
        "backbone": facts["backbones"][settings["backbone"]],
        "architectures": architectures,
    }
    return manifest | added, weights


def _current(settings: Json) -> Json:
    """Any of format 1's settings, as they are now understood."""
    current = {name: value for name, value in settings.items() if name not in RETIRED}
    if "match_bias" in settings:
        current["match_bonus"] = settings["match_bias"] - EVEN_BIAS
    if "min_lead" in settings:
        current["min_lead"] = settings["min_lead"] - LEAD_SHIFT
    if "min_score" in settings:
        current["min_score"] = max(settings["min_score"], LEAST_SCORE)
    return current


def _with_flax_lstms(tree: Params) -> Params:
    """An LSTM was a module's first two dense layers, of which the second had no bias. Each held all four gates."""
    if not isinstance(tree, dict):
        return tree
    tree = {name.replace("Sequel_", "HistoryLSTM_"): _with_flax_lstms(branch) for name, branch in tree.items()}
    read, recall = tree.get("Dense_0", {}), tree.get("Dense_1", {})
    if list(recall) != ["kernel"] or recall["kernel"].shape[1] != 4 * recall["kernel"].shape[0]:
        return tree
    cell: Params = {}
    quarters = (np.split(array, 4, axis=-1) for array in (read["kernel"], recall["kernel"], read["bias"]))
    for gate, from_input, from_hidden, bias in zip("ifog", *quarters, strict=True):
        cell |= {f"i{gate}": {"kernel": from_input}, f"h{gate}": {"kernel": from_hidden, "bias": bias}}
    del tree["Dense_0"], tree["Dense_1"]
    renumbered = {re.sub(r"(?<=^Dense_)\d+", lambda k: str(int(k[0]) - 2), name): tree[name] for name in tree}
    return renumbered | {"lstm": cell}


def _tracker_1_to_2(header: Json, arrays: Arrays) -> tuple[Json, Arrays]:
    """The arrays find their places in one tree. Of the shipped weights' settings, only the user's changes are kept."""
    facts, options = format_1(), dict(header["arguments"])
    arguments = {name: options.pop(name) for name in ("image_size", "fps", "class_agnostic", "filter")}
    shipped = header["weights"] in (None, facts["shipped_digest"])
    if shipped:
        options = {name: value for name, value in options.items() if value != facts["settings"][name]}
    external = bool(arrays["gallery/vectors"].shape[1])

    tree = {new: arrays[old] for old, new in facts["tracker_paths"].items() if old in arrays}
    tree |= _association_1_to_2(arrays, "", "association/") | {"time": np.array(header["time"])}
    gallery = "gallery" if external else "spotter"
    if f"{gallery}/vectors" in arrays and arrays[f"{gallery}/vectors"].size:
        tree["association/gallery/serials"] = arrays[f"{gallery}/serials"]
        tree["association/gallery/means"] = arrays[f"{gallery}/vectors"]
    for label in arrays.get("labels", ()):
        fields = _fields(arrays[f"{label}/history"]) | _fields(arrays[f"{label}/census"])
        tree |= {f"marks/{label}/census": _records(fields), f"marks/{label}/shapes": arrays[f"{label}/shapes"]}
        tree |= _association_1_to_2(arrays, f"{label}/", f"marks/{label}/trails/")
    for label, sums in zip(arrays.get("standards/labels", ()), arrays.get("standards/sums", ()), strict=True):
        tree[f"verdicts/{label}"] = sums
    added = {
        "format": 2,
        "packaged": "shipped" if shipped else None,
        "external_embeddings": external,
        "arguments": arguments,
        "options": _current(options),
    }
    return header | added, tree


def _association_1_to_2(arrays: Arrays, old: str, new: str) -> Arrays:
    names = {"surprise": "residual", "lead": "margin", "absence": "last_gap"}
    tracks = arrays[f"{old}tracks"]
    fields, scene_fields = _fields(tracks), _fields(arrays[f"{old}scene"])
    # The filter's estimate stands in for the boxes that were not kept.
    position, levels = fields["position"], fields["level"]
    guesses = {"point": position, "expected": position, "origin": position[:, :2], "mean_level": levels}
    guesses |= {"width": np.exp(position[:, 2]), "stretch": np.ones(len(tracks)), "chance": fields["recent_score"]}
    guesses |= {"ceiling": np.ones(len(tracks))}
    pool = _records(
        {names.get(name, name): column for name, column in fields.items()} | guesses | {"votes": tracks["hits"]}
    )
    learned = {
        "count": np.array([len(tracks)]),
        "runs": np.minimum(scene_fields["births"], 1),
        "agility": scene_fields["agility"][:, None] * [1.0, 0.13, 0.05, 0.05],
        "aspect": np.array([np.mean(position[:, 2] - position[:, 3]) if len(tracks) else 0.0]),
        "log_height": np.array([np.mean(position[:, 3]) if len(tracks) else 0.0]),
    }
    scene = _records(scene_fields | learned)
    return {f"{new}pool": pool, f"{new}scene": scene}


def _fields(records: np.ndarray) -> Arrays:
    return {name: records[name] for name in records.dtype.names or ()}


def _records(fields: Arrays) -> np.ndarray:
    dtype = [(name, column.dtype, column.shape[1:]) for name, column in fields.items()]
    return np.asarray(np.rec.fromarrays(list(fields.values()), dtype))


CHECKPOINTS = {1: _checkpoint_1_to_2}
TRACKERS = {1: _tracker_1_to_2}
