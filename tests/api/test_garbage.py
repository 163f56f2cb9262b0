import gc

from app.service import scoring
from app.service.calls import Call, context_for
from app.settings import Settings
from tests.support import BASE_X, BASE_Y


def test_a_prediction_leaves_nothing_for_the_garbage_collector(server):
    """A cycle keeps a request's parsed body alive, which costs a quarter of the serving rate."""
    server.train(BASE_X, BASE_Y)
    context = context_for(Settings(models_dir=server.models), inline=True)
    call = Call(True, (), b'{"features": [[1], [8]], "explain": 1}', {})
    scoring.predict(context, call)
    gc.collect()
    gc.disable()
    try:
        scoring.predict(context, call)
        assert gc.collect() == 0
    finally:
        gc.enable()
