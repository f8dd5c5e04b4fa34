"""The point process over the tracker's outcomes. It takes a step twice a second, and so can remember for minutes.

The synchronous stream reads what was present since the last tick, and the asynchronous one what happened. Together they
give the intensity of each event until the next tick. Like the small networks, it runs on NumPy's arrays and on JAX's.
"""

import math
from collections.abc import Iterator

import numpy as np

from stpp_jax.checkpoints.model import Array, Params
from stpp_jax.networks.layers import Memory, dense, joined, mlp, new_dense, new_mlp, patches, tanh, update_memory
from stpp_jax.point_process import grid
from stpp_jax.point_process.ratings import CONFUSING, NOISY, RATING_SIZE
from stpp_jax.settings.process import ProcessSettings
from tracking.features.outcomes import EVENTS, OUTCOMES, PRESENCE, TRUTHS, new_maps
from tracking.table import BoxTable, State, Video

TICK_SECONDS, FEWEST_FRAMES = 0.5, 4  # between two ticks
SLACK = 0.01  # frames, so that rounding cannot move a tick
STREAMS = {"sync": len(PRESENCE), "events": len(OUTCOMES)}  # and how many channels of a tally each reads
USUAL_FRAMES = 10  # in a tick
FIRST_LOG_INTENSITY = -3.0
LONGEST_MEMORY = 100  # ticks, of a channel before training
TINY = 1e-6
STILL = np.array([1, 0], complex)


def tick(params: Params, memories: dict[str, Memory], tally: Array, frames: Array) -> tuple[dict[str, Memory], Array]:
    """Takes the (..., H, W, channels) tally of (...) frames. Returns the (..., H, W, EVENTS) log intensities too."""
    xp, frames = tally.__array_namespace__(), frames[..., None, None, None]
    pace = xp.broadcast_to(xp.log(frames / USUAL_FRAMES), (*tally.shape[:-1], 1))
    seen = {"sync": tally[..., : len(PRESENCE)] / frames, "events": tally[..., len(PRESENCE) :]}
    memories = {name: _advance(params[name], memories[name], xp.asinh(seen[name])) for name in STREAMS}
    return memories, mlp(params["intensity"], joined([*(memories[name]["hidden"] for name in STREAMS), pace]))


def _advance(params: Params, memory: Memory, maps: Array) -> Memory:
    """Eq. 7 or 8: a 1 × 1 layer for ψ, and a ConvLSTM."""
    inputs = joined([tanh(dense(params["features"], maps)), memory["hidden"]])
    return update_memory(dense(params["cell"], patches(inputs)), memory["cell"])


def new_network(settings: ProcessSettings, seed: int) -> Params:
    rng, channels = np.random.default_rng(seed), settings.channels
    # Each channel starts as a running mean over a time of its own: clips are too short to learn that.
    patience = np.log(np.geomspace(1, LONGEST_MEMORY, channels, dtype=np.float32))
    bias = np.concatenate([-patience, patience, np.ones_like(patience), np.zeros_like(patience)])
    network = {
        name: {
            "features": new_dense(rng, inputs, channels),
            "cell": new_dense(rng, 9 * 2 * channels, 4 * channels) | {"bias": bias},
        }
        for name, inputs in STREAMS.items()
    }
    intensity = new_mlp(rng, 2 * channels + 1, 4 * channels, len(EVENTS))
    intensity["Dense_1"]["bias"] += FIRST_LOG_INTENSITY
    return network | {"intensity": intensity}


def new_memories(settings: ProcessSettings, *batch: int) -> dict[str, Memory]:
    blank = np.zeros((*batch, settings.grid_height, settings.grid_width, settings.channels), np.float32)
    return {name: {"hidden": blank, "cell": blank} for name in STREAMS}


def new_state(settings: ProcessSettings) -> State:
    """The maps, the streams' memories, and the frames, the seconds and the camera's warp since the last tick."""
    since = {"frames": 0, "seconds": 0.0, "warp": STILL}
    return new_maps(settings.grid_height, settings.grid_width) | since | {"memories": new_memories(settings)}


def spans(state: State, detections: BoxTable, video: Video) -> Iterator[tuple[BoxTable, Video, bool]]:
    """The video in pieces that no tick falls within, and whether one follows each. If so, the caller must take it."""
    start = 0
    while start < video.length:
        until_tick = math.ceil((TICK_SECONDS - state["seconds"]) * video.fps - SLACK)
        wanted = max(until_tick, FEWEST_FRAMES - state["frames"], 1)
        stop = min(start + wanted, video.length)
        boxes, part = detections, video
        if stop - start < video.length:
            boxes, part = detections[detections.between(start, stop)], video.part(start, stop)
            boxes = boxes.replace(frames=boxes.frames - start)
        state["frames"] = state["frames"] + part.length
        state["seconds"] = state["seconds"] + part.length / video.fps
        for zoom, shift in () if part.warps is None else part.warps:
            state["warp"] = zoom * state["warp"] + (0, shift)
        yield boxes, part, part.length == wanted
        start = stop


def observe(params: Params, state: State, video: Video) -> None:
    """A tick. The memories first follow the camera, as far as it is known."""
    memories = state["memories"]
    if (state["warp"] != STILL).any():
        warp = grid.unit_warps(state["warp"][None], video.width, video.height)
        memories = {
            name: {kind: grid.carry(maps[None], warp)[0] for kind, maps in memory.items()}
            for name, memory in memories.items()
        }
    state["memories"], state["log_intensity"] = tick(params, memories, state["tally"], np.float32(state["frames"]))
    restart(state)


def rate_by_ratio(state: State, log_intensities: np.ndarray, settings: ProcessSettings) -> np.ndarray:
    """The paper's rating, (N, RATING_SIZE): the share of noisy boxes that is expected at each place, as a logit."""
    shares = np.nan_to_num(np.exp(log_intensities[:, TRUTHS.index("noisy")]))
    if settings.sample_events:
        state["draws"] = state.get("draws", 0) + 1
        shares = np.random.default_rng([settings.sampling_seed, state["draws"]]).random(len(shares)) < shares
    ratings, shares = np.zeros((len(shares), RATING_SIZE), np.float32), np.clip(shares, TINY, 1 - TINY)
    ratings[:, NOISY], ratings[:, CONFUSING] = np.log(shares / (1 - shares)), np.log(TINY)
    return ratings


def restart(state: State) -> None:
    state.update(tally=np.zeros_like(state["tally"]), frames=0, seconds=0.0, warp=STILL)
