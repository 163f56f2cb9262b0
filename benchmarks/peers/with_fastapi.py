import numpy as np
import orjson
import pandas as pd
from fastapi import FastAPI, Response
from pipelines import load
from pydantic import BaseModel

numbers, named = load()
app = FastAPI()


class Numbers(BaseModel):
    features: list[list[float]]
    explain: int = 0


class Named(BaseModel):
    features: list[dict[str, float | str | None]]


def reply(probabilities, **more):
    fields = {"predictions": probabilities.argmax(1), "probabilities": probabilities, **more}
    return Response(
        orjson.dumps(fields, np.ndarray.tolist, orjson.OPT_SERIALIZE_NUMPY),
        media_type="application/json",
    )


@app.post("/numbers")
async def from_numbers(body: Numbers):
    x = np.array(body.features)
    if not body.explain:
        return reply(numbers.predict_proba(x))
    scaled = numbers[0].transform(x)
    moves = scaled * numbers[-1].coef_
    top = np.argsort(-np.abs(moves))[:, : body.explain].tolist()
    explanations = [
        [{"feature": j, "value": row[j], "contribution": own[j]} for j in chosen]
        for row, own, chosen in zip(body.features, moves.tolist(), top, strict=True)
    ]
    return reply(numbers[-1].predict_proba(scaled), explanations=explanations)


@app.post("/named")
async def from_named(body: Named):
    return reply(named.predict_proba(pd.DataFrame(body.features)))
