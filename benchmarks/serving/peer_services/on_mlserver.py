"""A custom runtime, which is lighter than MLServer's one for scikit-learn."""

from fitted import probabilities
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceRequest, InferenceResponse


class Traits(MLModel):
    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        answer = probabilities(NumpyCodec.decode_input(payload.inputs[0]))
        return InferenceResponse(model_name=self.name, outputs=[NumpyCodec.encode_output("probabilities", answer)])
