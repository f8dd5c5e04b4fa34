"""What a video teaches about any kind of embedding, without labels.

The crops of one tracklet show the same object, and those of one frame do not. The first say in which directions an
object varies, and those are shrunk. Both say which cosines to expect of one object and of two, and that turns a cosine
into a likelihood ratio. Among identical things the two expectations meet, and appearance counts for nothing.
"""

import numpy as np

LARGEST_SIZE = 384  # of an embedding: finding the metric takes time by its cube
LAGS = np.array([0.0, 0.5, 1, 2, 4])  # seconds, at which the likeness of an object to its past self is tallied
DIFFERENT = len(LAGS)  # the row of a tally that is for two objects
PRIOR_PAIRS = 10.0  # that a guess counts as
FADING = 0.85  # the guess at how much of the contrast lasts from one lag to the next
LEAST_DOUBT = 0.2  # of a cosine, as a share of the contrast
BLUR = 0.1  # the weight at which a mean embedding is half noise
CLOSEST = 1.2  # contrasts above the cosine of two objects
LEAST_VARIATION = 0.05  # of the variance among all boxes, which the boxes of one object are taken to have at least


def unit(vectors: np.ndarray) -> np.ndarray:
    """(N, D) float32, scaled to length 1. One that is zero or not finite becomes zero, and says nothing."""
    vectors = vectors.astype(np.promote_types(vectors.dtype, np.float32), copy=False)
    lengths = np.sqrt(np.vecdot(vectors, vectors))[:, None]
    return np.divide(vectors, lengths, np.zeros(vectors.shape, np.float32), where=(lengths > 0) & (lengths < np.inf))


def basis_for(size: int) -> np.ndarray:
    """(size, LARGEST_SIZE at most) directions, along which vectors keep their angles, or nearly."""
    if size <= LARGEST_SIZE:
        return np.eye(size, dtype=np.float32)
    return np.linalg.qr(np.random.default_rng(0).normal(size=(size, LARGEST_SIZE)))[0].astype(np.float32)


def whitening_of(within: np.ndarray, variance: float) -> np.ndarray:
    """(D, D): takes vectors to where those of one object differ by about 1/2 in any direction, or by less.

    `within` is their (D, D) covariance, and `variance` that of one value among all objects.
    """
    floor = max(within.diagonal().mean(), LEAST_VARIATION * variance) + 1e-9
    return np.linalg.inv(np.linalg.cholesky(within + floor * np.eye(len(within)))).T.astype(within.dtype)


def tally(same: np.ndarray, seconds: np.ndarray, different: np.ndarray) -> np.ndarray:
    """(len(LAGS) + 1, 3) counts, sums and squares of the cosines of one object, `seconds` apart, and of two."""
    rows = np.append(np.searchsorted((LAGS[1:] + LAGS[:-1]) / 2, seconds), np.full(len(different), DIFFERENT))
    cosines = np.append(same, different)
    return np.column_stack([np.bincount(rows, cosines**power, DIFFERENT + 1) for power in range(3)])


def clarity_of(weights: np.ndarray) -> np.ndarray:
    """Of mean embeddings, whose weights are in units of those that were tallied: a mean of few crops is blurred."""
    return np.sqrt(weights * (1 + BLUR) / (weights + BLUR))


def log_ratios(sums: np.ndarray, cosines: np.ndarray, seconds: np.ndarray, clarity: np.ndarray) -> np.ndarray:
    """(P,): how far cosines speak for one object that is seen again after so many `seconds`, and against two.

    Both kinds of cosine are taken to be normal, with one variance. The true tails are heavy, so a cosine that lies
    beyond either mean says hardly more than that mean does.

    Args:
        sums: A `tally`.
        clarity: (P,) the share of the usual contrast that a pair can show, by how well it was seen.
    """
    counts = sums[:, 0]
    if not (counts[DIFFERENT] and counts[:DIFFERENT].any()):
        return np.zeros(len(cosines))
    means, squares = sums[:, 1:].T / np.maximum(counts, 1e-9)
    spreads = squares - means**2
    variance = (np.average(spreads[:DIFFERENT], weights=counts[:DIFFERENT]) + spreads[DIFFERENT]) / 2
    contrast = clarity * np.interp(seconds, LAGS, _contrasts(counts[:DIFFERENT], means[:DIFFERENT] - means[DIFFERENT]))
    variance = variance * (1 + PRIOR_PAIRS / counts[DIFFERENT]) + (LEAST_DOUBT * contrast) ** 2 + 1e-6
    excess = (cosines - means[DIFFERENT]).clip(0, CLOSEST * contrast)
    return (excess - contrast / 2) * contrast / variance


def _contrasts(counts: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """At each lag, by how much one object is more alike than two. A lag with few pairs leans on the one before."""
    contrasts, guess = np.empty(len(LAGS)), measured[np.flatnonzero(counts)[0]]
    for k, count in enumerate(counts):
        contrasts[k] = (count * measured[k] + PRIOR_PAIRS * guess) / (count + PRIOR_PAIRS)
        guess = FADING * contrasts[k]
    return contrasts.clip(min=0)
