"""Describing what the registry holds."""

import orjson

from app.model.effects import effects
from app.options import Schema
from app.registry.format import Stored
from app.registry.store import Registry, State


class ModelSummary(Schema):
    model: str
    """The model's name."""
    live_version: int
    """The version that /predict uses by default."""
    versions: list[int]
    """Every stored version, oldest first."""
    updated_at: str
    """When it was last trained, promoted or pruned, in UTC."""


class ModelList(Schema):
    models: list[ModelSummary]
    """By name."""


def list_models(registry: Registry) -> ModelList:
    summaries = [
        ModelSummary(
            model=name, live_version=s.live, versions=list(s.versions), updated_at=s.updated_at
        )
        for name, s in registry.states()
    ]
    return ModelList(models=summaries)


def list_effects(stored: Stored) -> bytes:
    drivers = orjson.loads(stored.findings).get("drivers")
    return orjson.dumps(effects(stored.model, stored.estimates.rows, drivers))


def describe(name: str, state: State, version: int, stored: Stored) -> bytes:
    """The stored report, led by what only the registry knows."""
    head = {
        "model": name,
        "version": version,
        "live": version == state.live,
        "created_at": stored.created_at,
    }
    return orjson.dumps(head)[:-1] + b"," + stored.report[1:]
