"""Chronos-2, in the peers' environment: `python chronos_peer.py CASES.json RESULTS.json`.

A case has hourly `kw` (null where missing), and `covariates` by name, which run on over the 24 hours to forecast.
The weights are run as bfloat16, which is faster on a processor that has it.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from chronos import Chronos2Pipeline

MODEL = "amazon/chronos-2"
HOURS = 24


def forecast(pipeline: Chronos2Pipeline, case: dict) -> list:
    """Give 24 hours × (lower bound, median, upper bound) of the 80% interval."""
    covariates = {name: np.array(values, np.float32) for name, values in case["covariates"].items()}
    inputs = {
        "target": np.array(case["kw"], np.float32),
        "past_covariates": {name: values[:-HOURS] for name, values in covariates.items()},
        "future_covariates": {name: values[-HOURS:] for name, values in covariates.items()},
    }
    quantiles, _ = pipeline.predict_quantiles([inputs], prediction_length=HOURS, quantile_levels=[0.1, 0.5, 0.9])
    return quantiles[0][0].tolist()


if __name__ == "__main__":
    chronos = Chronos2Pipeline.from_pretrained(MODEL, device_map="cpu", dtype=torch.bfloat16)
    cases = json.loads(Path(sys.argv[1]).read_text())
    Path(sys.argv[2]).write_text(json.dumps([forecast(chronos, case) for case in cases]))
