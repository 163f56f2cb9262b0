import lightgbm
import numpy as np
import orjson
from fastapi import FastAPI, Response
from pydantic import BaseModel

booster = lightgbm.Booster(model_file="trees.txt")
app = FastAPI()


class Numbers(BaseModel):
    features: list[list[float]]


@app.get("/health")
async def health():
    return {}


@app.post("/predict")
async def predict(body: Numbers):
    found = booster.predict(np.array(body.features), num_threads=1)
    fields = {"predictions": found > 0.5, "probabilities": np.column_stack([1 - found, found])}
    return Response(orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY))
