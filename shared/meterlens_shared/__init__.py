"""What the gateway and the five services have in common."""

import os

# ONNX Runtime reads this when it is imported, and otherwise sends telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
