"""Rebuilds the shipped model from the simulator alone: `python -m meterlens_ebike.ship`."""

from meterlens_ebike.model import FOREST, SHIPPED
from meterlens_ebike.training import train
from meterlens_shared.model_archive import pack_model

if __name__ == "__main__":
    fitted = train(FOREST)
    metrics = fitted.evaluate(fitted.model)
    summary = fitted.summary | {"note": "Trained on simulated loads only. Train on your own recordings to do better."}
    SHIPPED.write_bytes(pack_model("ebike-monitor", FOREST, fitted.model.files(), metrics, summary))
    print(metrics)
