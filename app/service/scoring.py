"""Predicting and evaluating."""

from app.core.sources import Source, Streamed, total
from app.errors import no_rows_error
from app.model import evaluation
from app.model.fitted import Model
from app.options import conflict
from app.service import csv_reply, json_reply
from app.service.answers import Counts, answer, check_reply, usage
from app.service.calls import Call, Context, Reply, open_rows, read_request, sent_tables
from app.service.schemas import EvaluateRequest, PredictRequest, check_labels
from app.tables.names import Header
from app.tables.table import Table


def predict(context: Context, call: Call) -> Reply:
    request = read_request(PredictRequest, call, context)
    loaded = context.registry.load(request.model, request.version)
    model, opened = loaded.model, None
    if request.explain_direction and not request.explain:
        raise conflict("explain_direction", "explain", "Set `explain` to the number of reasons.")
    if call.is_json:
        tables = sent_tables(request)
        header, rows = tables[0].header, tables[-1].first_row + tables[-1].rows
    else:
        opened = open_rows(call, request, context, [f.name for f in model.schema.used])
        header, rows = opened.header, opened.rows
    check_reply(context, model, rows, request)
    keep = {name: _kept_position(header, model, name) for name in request.keep}
    form = csv_reply if call.extras.get("accept") == "csv" else json_reply

    def run(table: Table) -> tuple[list[object], Counts]:
        answers = answer(model, table, request, keep)
        return [form.write_rows(model, answers, request, alone=table.rows == rows)], answers.counts

    pieces, counts = (
        Streamed(model.schema.parts(opened, (), keep.values())).sum(run)
        if opened
        else total(map(run, tables))
    )
    if not any(counts.predicted):
        raise no_rows_error()
    notes = [*opened.notes, *counts.notes()] if opened else counts.notes()
    chunks, media_type, headers = form.write(loaded, request, pieces, notes)
    return Reply(chunks, media_type, headers, usage(loaded, counts))


def evaluate(context: Context, call: Call) -> Reply:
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
    tables: Source[Table] = Streamed(model.schema.parts(opened, {target, weight}, ()))
    result = evaluation.evaluate(
        model, tables, request, target=target, weight=weight, rows=opened.rows, notes=opened.notes
    )
    return Reply([result.model_dump_json().encode()])


def _kept_position(header: Header, model: Model, name: str) -> int:
    features = model.schema.features
    if not header.named and len(header.names) == len(features):
        position = Header(tuple(feature.name for feature in features)).find(name)
        if position is not None:
            return position
    return header.position(name, "keep")
