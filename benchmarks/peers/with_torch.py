"""Arguments: an .npz of standardised x and y, then learning rate, epochs and batch size."""

import json
import sys
import time

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits as loss_of

data = np.load(sys.argv[1])
rate, epochs, batch = float(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4])
x, y = torch.from_numpy(data["x"]), torch.from_numpy(data["y"]).double()


def fit():
    began = time.perf_counter()
    w = torch.full((x.shape[1],), 0.1, dtype=x.dtype, requires_grad=True)
    b = torch.zeros((), dtype=x.dtype, requires_grad=True)
    optimiser, history = torch.optim.SGD([w, b], rate), []
    for _ in range(epochs):
        order = torch.randperm(len(y)) if batch else None
        for rows, labels in (
            zip(x[order].split(batch), y[order].split(batch), strict=True) if batch else [(x, y)]
        ):
            optimiser.zero_grad()
            loss = loss_of(torch.addmv(b, rows, w), labels)
            loss.backward()
            optimiser.step()
        with torch.no_grad():  # a full batch has its loss already
            history.append(float(loss_of(torch.addmv(b, x, w), y) if batch else loss))
    return time.perf_counter() - began, history[-1]


runs = []
for threads in (torch.get_num_threads(), 1) * 2:
    torch.set_num_threads(threads)
    runs.append(fit())
print(json.dumps(min(runs)))
