"""Arguments: a Parquet folder, and an .npz of rows x with the optimum's probabilities p."""

import json
import sys
import time

import numpy as np
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession

settings = {
    "spark.driver.memory": "10g",
    "spark.ui.enabled": "false",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
}
spark = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
check = np.load(sys.argv[2])


def fit(tolerance):
    began = time.perf_counter()
    frame = spark.read.parquet(sys.argv[1])
    rows = VectorAssembler(inputCols=frame.columns[:-1], outputCol="features").transform(frame)
    model = LogisticRegression(
        labelCol="y", regParam=1 / frame.count(), tol=tolerance, maxIter=500
    ).fit(rows.select("features", "y"))
    p = 1 / (1 + np.exp(-(check["x"] @ model.coefficients.toArray() + model.intercept)))
    return time.perf_counter() - began, float(np.abs(p - check["p"]).max())


for power in range(4, 14):
    if fit(10.0**-power)[1] <= 1e-5:
        break
print(json.dumps(fit(10.0**-power)))  # again, with the JVM warm
