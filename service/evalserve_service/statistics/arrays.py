"""The types that the code is annotated with."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
ScoreType = Literal["probability", "score", "logit", "percent", "confidence"]
