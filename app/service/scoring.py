"""Predicting and evaluating."""

from app.core.sources import Source, Streamed
from app.model.fitted import Model
from app.options import conflict
from app.service.answers import score
from app.service.calls import Call, Context, Reply, open_rows, read_request, sent_tables
from app.service.csv_reply import CsvWriter
from app.service.json_reply import JsonWriter
from app.service.schemas import EvaluateRequest, PredictRequest, check_labels
from app.tables.names import Header
from app.tables.table import Table


def predict(context: Context, call: Call) -> Reply | None:
    return _predict(JsonWriter, context, call)


def predict_as_csv(context: Context, call: Call) -> Reply | None:
    return _predict(CsvWriter, context, call)


def _predict(writer: type[JsonWriter | CsvWriter], context: Context, call: Call) -> Reply | None:
    request = read_request(PredictRequest, call, context)
    loaded = context.registry.load(request.model, request.version)
    model = loaded.model
    if request.explain_direction and not request.explain:
        raise conflict("explain_direction", "explain", "Set `explain` to the number of reasons.")
    if call.is_json:
        tables = sent_tables(request)
        keep = {name: _kept_position(tables[0].header, model, name) for name in request.keep}
        rows = tables[-1].first_row + tables[-1].rows
        return score(context, writer(loaded, request), tables, rows, keep)
    opened = open_rows(call, request, context, [f.name for f in model.schema.used])
    keep = {name: _kept_position(opened.header, model, name) for name in request.keep}
    pieces: Source[Table] = Streamed(model.schema.parts(opened, (), keep.values()))
    return score(context, writer(loaded, request), pieces, opened.rows, keep, opened.notes)


def evaluate(context: Context, call: Call) -> Reply:
    from app.model import evaluation  # noqa: PLC0415 - it loads SciPy, which only helpers may

    request = read_request(EvaluateRequest, call, context)
    model = context.registry.load(call.extras["model"], request.version).model
    if request.labels is None:
        request.target = request.target or model.target
    opened = open_rows(call, request, context, [f.name for f in model.schema.used])
    check_labels(request, request.target, request.weight_column)
    target, weight = (
        None if name is None else opened.header.position(name, option)
        for name, option in ((request.target, "target"), (request.weight_column, "weight_column"))
    )
    group = opened.header.find(model.group) if model.group else None
    trials = opened.header.find(model.trials) if model.trials else None
    tables: Source[Table] = Streamed(
        model.schema.parts(opened, {target, weight, group, trials}, ())
    )
    result = evaluation.evaluate(
        model,
        tables,
        request,
        target=target,
        weight=weight,
        group=group,
        trials=trials,
        rows=opened.rows,
        notes=opened.notes,
    )
    return Reply([result.model_dump_json().encode()])


def _kept_position(header: Header, model: Model, name: str) -> int:
    features = model.schema.features
    if not header.named and len(header.names) == len(features):
        position = Header(tuple(feature.name for feature in features)).find(name)
        if position is not None:
            return position
    return header.position(name, "keep")
