"""Prometheus metrics, summed over workers. Labels come from routes and stored models alone."""

import multiprocessing
import os
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest, values
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from app.service.calls import Usage
from app.settings import shared_folder

_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS"))
_BUCKETS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10, 60, 600)


class Metrics:
    """A version's series end when it is deleted. Its number is never given again."""

    def __init__(self) -> None:
        if multiprocessing.parent_process() and _FOLDER not in os.environ:
            os.environ[_FOLDER] = str(shared_folder())
            values.ValueClass = values.get_value_class()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        self.counters: dict[str, tuple[Counter, Any]] = {}
        request, version = ["route", "method", "status"], ["model", "version"]

        def counter(name: str, text: str, labels: list[str]) -> Any:
            made = Counter(f"logitd_{name}", text, labels, registry=registry)
            series = lru_cache(maxsize=8_192)(made.labels)
            self.counters[f"logitd_{name}"] = made, series
            return series

        seconds = Histogram(
            "logitd_request_seconds",
            "Time to answer a request.",
            request,
            registry=registry,
            buckets=_BUCKETS,
        )
        self.seconds = lru_cache(maxsize=1_024)(seconds.labels)
        self.rows = counter(
            "predicted_rows", "Rows scored, by predicted class.", [*version, "class"]
        )
        self.missing = counter("missing_values", "Missing cells in scored rows.", version)
        self.unseen = counter(
            "unseen_values", "Levels in scored rows that training lacked.", version
        )
        self.out_of_range = counter(
            "out_of_range_values", "Numbers in scored rows far outside training's range.", version
        )
        self.jobs = counter("jobs", "Trainings that ended.", ["state"])

    def count_request(self, route: str, method: str, status: int, seconds: float) -> None:
        self.seconds(route, method if method in _METHODS else "other", status).observe(seconds)

    def count_rows(self, usage: Usage) -> None:
        for label, count in zip(usage.classes, usage.predicted, strict=True):
            if count:
                self.rows(usage.model, usage.version, label).inc(count)
        if usage.oddities:
            self.missing(usage.model, usage.version).inc(usage.oddities.gaps.total())
            self.unseen(usage.model, usage.version).inc(usage.oddities.unseen.total())
            self.out_of_range(usage.model, usage.version).inc(usage.oddities.out_of_range.total())

    def count_job(self, state: str) -> None:
        self.jobs(state).inc()

    def render(self, jobs: Mapping[str, int], is_stored: Callable[[str, int], bool]) -> bytes:
        """The counts, with the queue as it stands on disk."""
        registry = self.registry
        if _FOLDER in os.environ:
            MultiProcessCollector(registry := CollectorRegistry())  # type: ignore[no-untyped-call]
        families, is_stored = list(registry.collect()), cache(is_stored)
        for family in families:
            self._drop_deleted(family, is_stored)
        active = GaugeMetricFamily("logitd_jobs_active", "Trainings under way.", labels=["state"])
        for state, count in jobs.items():
            active.add_metric([state], count)
        return generate_latest(_Snapshot([*families, active]))

    def _drop_deleted(self, family: Metric, is_stored: Callable[[str, int], bool]) -> None:
        samples, family.samples = family.samples, []
        for sample in samples:
            labels = sample.labels
            if "model" not in labels or is_stored(labels["model"], int(labels["version"])):
                family.samples.append(sample)
            elif _FOLDER not in os.environ:  # the files that several workers share cannot forget
                counter, series = self.counters[family.name]
                counter.remove(*labels.values())
                series.cache_clear()


class _Snapshot(NamedTuple):
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families
