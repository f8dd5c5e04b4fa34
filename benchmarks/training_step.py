"""Times a training step of the marked point process against the same network in eager PyTorch, channels-last.

Both start from the same weights and batch, and the script stops unless their losses agree.
For one core, run it under `JAX_NUM_CPU_DEVICES=1 OMP_NUM_THREADS=1 taskset -c 0`.
"""

import functools
import time

import jax
import numpy as np
import torch
from torch.nn import functional as F

from stpp_jax import runtime
from stpp_jax.checkpoints.model import Model
from stpp_jax.settings import Settings
from stpp_jax.training.examples import Example
from stpp_jax.training.labels import label_detections
from stpp_jax.training.loop import Progress, Task, device_layout, make_optimiser, train_step
from stpp_jax.training.parts import recipes_of
from stpp_jax.training.process_task import USUAL_BOXES, Clips, process_task
from stpp_jax.training.scorer_task import Rows, scorer_task
from tracking.features.marks import mark
from tracking.scores import calibrate, new_history
from tracking.simulation.street import street_scene

runtime.share_cores(batch_size=16)
DEVICE = "cuda" if jax.default_backend() == "gpu" else "cpu"
STEPS, ROUNDS = 7, 3


def tensors(tree, trained=False):
    def convert(array):
        tensor = torch.tensor(np.asarray(array), device=DEVICE)
        if trained and tensor.ndim == 4:
            tensor = tensor.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
        return tensor.requires_grad_(trained)

    return jax.tree.map(convert, tree)


def dense(layer, x):
    return x @ layer["kernel"] + layer["bias"]


def mlp(layers, x):
    for k in range(len(layers)):
        x = dense(layers[f"Dense_{k}"], x.relu() if k else x)
    return x


def cell(layer, hidden, memory, inputs):
    """Maps are (B, H, W, C), which is channels-last once it is permuted."""
    gates = F.conv2d(torch.cat([inputs, hidden], -1).permute(0, 3, 1, 2), layer["kernel"], layer["bias"], padding=1)
    write, forget, show, candidate = gates.permute(0, 2, 3, 1).chunk(4, -1)
    memory = forget.sigmoid() * memory + write.sigmoid() * candidate.tanh()
    return show.sigmoid() * memory.tanh(), memory


def shares(start, stop, cells):
    edges = torch.arange(cells, device=DEVICE)
    return (torch.minimum(stop[..., None] * cells, edges + 1) - torch.maximum(start[..., None] * cells, edges)).relu()


def timed(maps, seconds):
    return torch.cat([maps, (torch.log1p(30 * seconds) / 3)[:, None, None, None].expand(*maps.shape[:-1], 1)], -1)


def frame_loss(p, state, boxes, embedding, prior, dt, labels):
    hidden, memory, event_hidden, event_memory, silence = state
    rows, columns = (
        shares(boxes[..., 1], boxes[..., 3], hidden.shape[1]),
        shares(boxes[..., 0], boxes[..., 2], hidden.shape[2]),
    )
    area = (rows.sum(-1) * columns.sum(-1))[..., None]

    def paint(values):
        return torch.einsum("bkh,bkwc->bhwc", rows, columns[..., None] * values[..., None, :])

    def pool(maps):
        return (columns[..., None] * torch.einsum("bkh,bhwc->bkwc", rows, maps)).sum(2) / area.clamp(min=1e-9)

    good, size = (-prior[..., :1]).sigmoid(), torch.log(boxes[..., 3:] - boxes[..., 1:2] + 1e-3)
    signature = torch.cat([good, 1 - good, (size + 2) / 2, dense(p["mark_features"], embedding) / 2], -1)
    hidden, memory = cell(p["sync_cell"], hidden, memory, paint(signature / area.clamp(0.1, 1)).tanh())
    silence = silence + dt
    features = torch.cat([hidden, mlp(p["evolution"], timed(event_hidden, silence))], -1)
    intensity = F.softplus(dense(p["readout"], features))
    rating = prior + mlp(
        p["box_head"], torch.cat([prior / 3, signature, 3 * pool(features), torch.log(pool(intensity) + 1e-3) / 3], -1)
    )

    events = rating[..., :2].detach().sigmoid() * (boxes[..., 2:3] > boxes[..., :1])
    advanced = cell(
        p["event_cell"],
        event_hidden,
        event_memory,
        dense(p["event_features"], timed(paint(events).clamp(max=1), silence)).tanh(),
    )
    happened = (events > 0.5).flatten(1).any(1)
    kept = (torch.where(happened[:, None, None, None], *pair) for pair in zip(advanced, state[2:4], strict=True))

    true = paint(torch.cat([labels.events, 1 - labels.weight[..., None]], -1)).clamp(max=1)
    maps = ((1 - true[..., 2:]) * (intensity - true[..., :2] * torch.log(intensity + 1e-6))).sum(-1).mean()
    marks = labels.weight * F.binary_cross_entropy_with_logits(rating[..., :2], labels.events, reduction="none").sum(-1)
    moves = (
        labels.offset_weight
        * 2
        * torch.log1p((rating[..., 2:] - labels.offsets).abs() @ rating.new_tensor([0.15, 0.15, 0.1, 0.1]))
    )
    return (hidden, memory, *kept, silence * ~happened), maps + (marks + moves).sum(-1).mean() / USUAL_BOXES


def torch_stepper(model, task, batch):
    params, marks = tensors(model.weights["process"]["params"], trained=True), tensors(model.weights["marks"]["params"])
    state = [*task.carry["sync"].values(), *task.carry["events"].values(), task.carry["silence"]]
    shape = model.architectures["marks"]
    centres, scales = tensors((np.float32(shape.centres), np.float32(shape.scales)))
    clips, start, leaves = tensors(batch), tensors(state), jax.tree.leaves(params)
    optimiser = torch.optim.AdamW(leaves, 1e-4)

    def step():
        standard = ((clips.marks - centres) / scales).nan_to_num().clamp(-shape.limit, shape.limit)
        embedding = mlp(marks["hidden"], standard + clips.noise).relu()
        prior = dense(marks["head"], embedding)
        state, loss, length = start, 0, clips.dt.shape[1]
        for t in range(length):
            frame = jax.tree.map(lambda x, t=t: x[:, t], (clips.boxes, embedding, prior, clips.dt, clips.labels))
            state, part = frame_loss(params, state, *frame)
            loss = loss + part / length
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(leaves, 1.0)
        optimiser.step()
        return loss.item()

    return step


def jax_stepper(model, task, batch):
    params, optimiser = model.weights["process"], make_optimiser(model.settings.training, Task(None, None, None, 100))
    layout = device_layout(task)
    arguments = jax.device_put((Progress(params, optimiser.init(params), task.carry), batch), (layout, layout.carry))
    step = jax.jit(functools.partial(train_step, task.loss, optimiser))
    return lambda: float(jax.block_until_ready(step(*arguments))[1])


def random_model(example, rng):
    """A marked process with both streams, at the default sizes, and its task. No weight is zero."""
    settings = Settings().changed(streams="sync_async")
    recipe, detections = recipes_of(settings, None)["marks"], example.detections
    marks = mark({}, recipe.features, detections, example.video)
    labels = label_detections(detections, example.truth, "unmatched")
    rater = scorer_task(recipe, [Rows({"features": marks}, labels)], seed=0)

    def shaken(params):
        return jax.tree.map(lambda x: np.float32(x + rng.normal(0, 0.05, x.shape)), params)

    model = Model(settings).with_part("marks", shaken(rater.params), rater.architecture)
    task = process_task(model, Clips([example], [marks], [labels], settings.training))
    return model.with_part("process", shaken(task.params)), task


def seconds_of(step):
    """By the clock, and of CPU time."""
    start = time.perf_counter(), time.process_time()
    step()
    return np.subtract((time.perf_counter(), time.process_time()), start)


def main():
    sequence, truth = street_scene(crowd=25)
    example = Example(*sequence[:2], calibrate(new_history(), sequence.detections), truth)
    model, task = random_model(example, np.random.default_rng(0))
    batch = task.batch(0)
    steppers = [make(model, task, batch) for make in (jax_stepper, torch_stepper)]
    np.testing.assert_allclose(*(step() for step in steppers), rtol=1e-3)
    # Each takes a few steps in a row, since PyTorch's threads go on spinning for a while after one.
    seconds = [[[seconds_of(step) for _ in range(STEPS)] for step in steppers] for _ in range(ROUNDS)]
    speeds = batch.dt.size / np.median(seconds, axis=2).min(axis=0)
    print(f"{jax.devices()[0].device_kind}, {jax.device_count()} devices and {torch.get_num_threads()} threads")
    for unit, (ours, theirs) in zip(("s", "CPU s"), speeds.T, strict=True):
        print(f"{ours:.0f} against {theirs:.0f} frames/{unit}, {ours / theirs:.2f}x")


if __name__ == "__main__":
    main()
