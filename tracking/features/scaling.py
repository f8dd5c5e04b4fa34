"""Raw features on the scale that a network reads."""

import numpy as np

from tracking.compiled import compiled


@compiled
def standardised(features: np.ndarray, centres: np.ndarray, scales: np.ndarray, limit: float) -> np.ndarray:
    """(N, F) float32: (feature − centre) / scale, within ± `limit`, and 0 for NaN."""
    out, most = np.empty(features.shape, np.float32), np.float32(limit)
    for i in range(len(features)):
        for k in range(len(centres)):
            x = (features[i, k] - centres[k]) / scales[k]
            out[i, k] = min(max(x, -most), most) if x == x else np.float32(0)
    return out
