"""Arguments: which client, the service's address, and a JSON file of rows. Prints its answers."""

import asyncio
import json
import sys
import urllib.request
from pathlib import Path

import numpy as np

kind, address, rows = sys.argv[1], sys.argv[2], json.loads(Path(sys.argv[3]).read_text())
x, columns = np.array(rows["numbers"]), rows["named"]


def triton(binary):
    import tritonclient.http as client

    server = client.InferenceServerClient(address)
    assert server.is_server_ready() and server.is_model_ready("numbers")
    matrix = client.InferInput(
        server.get_model_metadata("numbers")["inputs"][0]["name"], x.shape, "FP64"
    )
    matrix.set_data_from_numpy(x, binary_data=binary)
    inputs = []
    for about in server.get_model_metadata("named")["inputs"]:
        values = np.array(columns[about["name"]], float if about["datatype"] == "FP64" else object)
        inputs.append(client.InferInput(about["name"], values.shape, about["datatype"]))
        inputs[-1].set_data_from_numpy(values, binary_data=binary)
    outputs = (
        None
        if binary
        else [client.InferRequestedOutput(n, False) for n in ("predictions", "probabilities")]
    )
    first = server.infer("numbers", [matrix], outputs=outputs, request_compression_algorithm="gzip")
    second = server.infer("named", inputs, outputs=outputs)
    return {
        "numbers": first.as_numpy("probabilities"),
        "named": second.as_numpy("probabilities"),
        "labels": second.as_numpy("predictions").astype(str),
    }


async def kserve(binary):
    from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig

    client, url = InferenceRESTClient(RESTConfig(protocol="v2")), f"http://{address}"
    assert await client.is_server_ready(url) and await client.is_model_ready(url, "numbers")
    matrix = InferInput("input-0", list(x.shape), "FP64")
    matrix.set_data_from_numpy(x, binary_data=binary)
    request = InferRequest("numbers", [matrix], parameters={"binary_data_output": binary})
    reply = await client.infer(url, request, model_name="numbers")
    return {"numbers": reply.get_output_by_name("probabilities").as_numpy()}


def mlserver():
    import pandas as pd
    from mlserver.codecs import NumpyCodec, PandasCodec, StringCodec
    from mlserver.types import InferenceResponse

    pd.options.future.infer_string = False  # the codec does not know pandas 3's string type
    request = PandasCodec.encode_request(pd.DataFrame(columns), use_bytes=False)
    url, body = f"http://{address}/v2/models/named/infer", request.model_dump_json().encode()
    reply = urllib.request.urlopen(url, body).read()
    labels, shares = InferenceResponse.model_validate_json(reply).outputs
    return {
        "named": NumpyCodec.decode_output(shares),
        "labels": np.array(StringCodec.decode_output(labels)),
    }


if kind == "mlserver":
    found = mlserver()
else:
    found = triton("binary" in kind) if "triton" in kind else asyncio.run(kserve("binary" in kind))
print(json.dumps({name: values.tolist() for name, values in found.items()}))
