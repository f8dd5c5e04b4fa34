"""The settings of training, and the schedules that start from other values."""

import dataclasses

from tracking.settings import Options, option

BOOKKEEPING = ("save_every", "log_every", "validate_every")  # these leave the weights as they are
# Training on simulation starts from these. It has scenes enough to learn for longer, and with less noise.
SIMULATION = {
    "simulated_clips": 600,
    "batch_size": 8,
    "link_steps": 8000,
    "polish_steps": 6000,
    "mark_noise": 0.5,
    "link_noise": 0.15,
    "weight_decay": 0.1,
}
# Fine-tuning starts from these. The simulated clips keep it from forgetting what a few sequences do not show.
FINE_TUNING = {
    "learning_rate": 0.0003,
    "weight_decay": 0.1,
    "mark_noise": 0.3,
    "link_noise": 0.15,
    "copies": 160,
    "simulated_clips": 60,
    "batch_size": 8,
    "mark_steps": 3000,
    "process_steps": 150,
    "link_steps": 2000,
    "polish_steps": 3000,
}
# For the benchmarks on people, which are crowded, and whose labels go on while a person is hidden.
PEDESTRIANS = {"start_score": 0.75, "match_bonus": -1.0, "coast_chance": 0.3, "fill_chance": 0.5}
PEDESTRIANS |= {"learning_rate": 0.0015, "weight_decay": 0.2, "link_noise": 0.25}  # and have video enough to learn more


@dataclasses.dataclass(frozen=True)
class TrainingSettings(Options):
    """How the parts are trained."""

    seed: int = option(0, "Seeds the first weights, the augmentation and the batches.", high=2**31 - 1)
    noisy_rule: str = option(
        "unmatched",
        "A noisy box is one left over by a one-to-one match, or (the paper's rule) one that overlaps no true box.",
        choices=("unmatched", "no_overlap"),
    )
    copies: int = option(240, "Augmented excerpts of your sequences, up to 300 frames each, to learn from.", low=1)
    simulated_clips: int = option(0, "Simulated clips that they learn from as well.", high=10_000)
    mark_steps: int = option(6000, "Steps for the network that rates a box by its marks.", low=1)
    process_steps: int = option(400, "Steps for the point process.", low=1)
    link_steps: int = option(
        3000, "Steps for the network that scores a pair of tracklets; half as many for its rivals.", low=2
    )
    polish_steps: int = option(5000, "Steps for the network that keeps, moves or drops the boxes of a track.", low=1)
    look_crops: int = option(
        8000, "Crops of each sequence that the second look and the Siamese network learn from.", low=100
    )
    look_steps: int = option(2500, "Steps for those two.", low=1)
    tune_backbone: bool = option(False, "Train the backbone with them, and store it in the checkpoint. It wants a GPU.")
    second_steps: int = option(1500, "Steps for each network that amends another in the light of the pictures.", low=1)
    cue_steps: int = option(1000, "Steps for the cues alone, and as many for their integrator.", low=1)
    tune_cues: bool = option(False, "Fine-tune the cues along with their integrator, and do not leave them frozen.")
    link_noise: float = option(0.3, "Noise added to the evidence for links and for polish.")
    batch_size: int = option(
        16, "Clips in a step of the point process, over all devices. The second look takes as many triplets.", low=1
    )
    clip_length: int = option(6, "Frames that the gradient flows back through.", low=1)
    label_share: float = option(0.0, "The share of clips whose event stream reads labels, not predictions.", high=1)
    learning_rate: float = option(0.003, "Adam's highest learning rate.", low=1e-12, high=1)
    weight_decay: float = option(0.2, "Decoupled weight decay.")
    mark_noise: float = option(0.4, "Noise added to the marks, which keeps the networks from learning scenes.")
    decay_every: int = option(0, "Take a tenth of the first rate off after this many steps. 0 gives a cosine.")
    bfloat16: bool = option(False, "Run the convolutions in bfloat16. Weights stay float32.")
    save_every: float = option(60.0, "Seconds between the saves that a killed run resumes from.")
    log_every: int = option(200, "Steps between the rows of the metrics log.", low=1)
    validate_every: int = option(5000, "Steps between validations of the point process.", low=1)
