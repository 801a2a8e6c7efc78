"""An async endpoint, which spares BentoML its thread pool."""

import bentoml
import numpy as np
from fitted import probabilities


@bentoml.service(workers=1)
class Traits:
    @bentoml.api
    async def predict(self, row: list[float]) -> list[float]:
        return probabilities(np.array(row)).tolist()
