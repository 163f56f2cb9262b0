import joblib
import orjson
from fastapi import FastAPI, Response
from pydantic import BaseModel

pipeline = joblib.load("text.joblib")
app = FastAPI()


class Texts(BaseModel):
    features: list[dict[str, str]]


@app.post("/predict")
async def predict(body: Texts):
    probabilities = pipeline.predict_proba([row["text"] for row in body.features]).copy("C")
    fields = {"predictions": probabilities.argmax(1), "probabilities": probabilities}
    content = orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(content, media_type="application/json")
