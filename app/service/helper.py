"""What a helper process loads while it waits, and how it answers a call."""

import pkgutil
from dataclasses import replace

import joblib  # noqa: F401 - loaded ahead of the first training

import app.service.scoring
import app.service.training  # noqa: F401 - loaded ahead of the first call
from app.service.calls import Call, Reply, context_for
from app.settings import Settings


def answer(settings: Settings, name: str, call: Call, body: int, out: int) -> Reply:
    """Make the call, and leave its reply's bytes in the file `out`."""
    context = context_for(settings, inline=False)
    reply: Reply = pkgutil.resolve_name(name)(context, replace(call, body=body))
    with open(out, "wb", closefd=False) as file:
        file.writelines(reply.chunks)
    return replace(reply, chunks=())
