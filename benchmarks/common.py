"""Data, timing and printing for all benchmarks."""

import os
import sys
import threading
import time
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil

SEED = int(os.environ.get("LOGITD_BENCH_SEED", "0"))
MB = 1 << 20


def synthetic(rows, columns, classes=2, correlation=0.0, positives=None, part=0):
    """Standard normal columns, and labels drawn from a softmax model of them."""
    weights = np.random.default_rng(SEED).standard_normal((columns, classes)) * 1.5 / columns**0.5
    random = np.random.default_rng([SEED, part, 1])
    x = random.standard_normal((rows, columns))
    if correlation:
        x = (1 - correlation) ** 0.5 * x + correlation**0.5 * random.standard_normal((rows, 1))
    scores = x @ weights + random.gumbel(size=(rows, classes))
    if positives:
        scores[:, 0] += np.quantile(scores[:, 1] - scores[:, 0], 1 - positives)
    return x, scores.argmax(axis=1)


def numbers_frame(*shape, **options):
    x, y = synthetic(*shape, **options)
    return pd.DataFrame(x, columns=[f"x{j}" for j in range(x.shape[1])]).assign(y=y)


def mixed_frame(rows):
    """Eight number columns, two with gaps; six categories of 2 to 40 levels; a text label."""
    random = np.random.default_rng(SEED)
    frame = pd.DataFrame(random.normal(50, 20, (rows, 8)).round(2)).add_prefix("n")
    score = (frame.to_numpy() - 50) @ random.normal(0, 0.02, 8)
    for index, count in enumerate((2, 3, 5, 8, 16, 40)):
        codes = random.choice(count, rows, p=random.dirichlet(np.full(count, 2)))
        frame[f"c{index}"] = pd.Categorical.from_codes(codes, [f"level {n}" for n in range(count)])
        score += random.normal(0, 0.5, count)[codes]
    for name in ("n0", "n1"):
        frame.loc[random.random(rows) < 0.05, name] = np.nan
    return frame.assign(y=np.where(score + random.logistic(size=rows) > 0, "yes", "no"))


def best_time(call, budget=2.0, least=2):
    """The shortest of several runs, and the last result."""
    times = []
    time.sleep(0.15)  # until the threads of the last contender's BLAS have stopped spinning
    while len(times) < least or (sum(times) < budget and len(times) < 40):
        began = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - began)
    return min(times), result


def peak_memory(processes, call):
    """The most that the processes hold together during the call, in MB, and its result."""
    peak, done = [0], threading.Event()

    def watch():
        while not done.wait(0.005):
            with suppress(psutil.Error):
                peak.append(sum(process.memory_info().rss for process in processes))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        result = call()
    finally:
        done.set()
        watcher.join()
    return max(peak) / MB, result


def chosen(cases):
    """The cases whose names contain a word from the command line; all if there is none."""
    words = sys.argv[1:]
    return {
        name: case for name, case in cases.items() if not words or any(w in name for w in words)
    }


def head(*titles):
    print()
    line(*titles)
    line(*["---"] * len(titles))


def line(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def ms(seconds):
    return f"{seconds * 1e3:,.1f}" if seconds < 0.1 else f"{seconds * 1e3:,.0f}"


def times(ratio):
    return f"{ratio:.1f}×"
