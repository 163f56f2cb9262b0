import bentoml
import numpy as np
import pandas as pd
from pipelines import load


@bentoml.service(workers=1, metrics={"enabled": False}, logging={"access": {"enabled": False}})
class Scorer:
    def __init__(self):
        self.of_numbers, self.of_named = load()

    @bentoml.api
    async def numbers(self, features: list[list[float]]) -> dict:
        return {"probabilities": self.of_numbers.predict_proba(np.array(features)).tolist()}

    @bentoml.api
    async def named(self, features: list[dict]) -> dict:
        return {"probabilities": self.of_named.predict_proba(pd.DataFrame(features)).tolist()}
