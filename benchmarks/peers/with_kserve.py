import kserve
import numpy as np
import pandas as pd
import uvicorn
from pipelines import load


class Scorer(kserve.Model):
    def __init__(self, name, pipeline, convert):
        super().__init__(name)
        self.pipeline, self.convert, self.ready = pipeline, convert, True

    async def predict(self, payload, headers=None, response_headers=None):
        if isinstance(payload, dict):
            rows = self.convert(payload["instances"])
            return {"probabilities": self.pipeline.predict_proba(rows).tolist()}
        values = self.pipeline.predict_proba(payload.inputs[0].as_numpy())
        output = kserve.InferOutput("probabilities", list(values.shape), "FP64")
        output.set_data_from_numpy(values, binary_data=payload.use_binary_outputs)
        return kserve.InferResponse(
            "1", self.name, [output], use_binary_outputs=payload.use_binary_outputs
        )


if __name__ == "__main__":
    # KServe has no setting for its address, and a benchmark should stay on loopback.
    configure = uvicorn.Config.__init__
    uvicorn.Config.__init__ = lambda *given, **named: configure(
        *given, **named | {"host": "127.0.0.1"}
    )
    numbers, named = load()
    kserve.ModelServer().start(
        [Scorer("numbers", numbers, np.array), Scorer("named", named, pd.DataFrame)]
    )
