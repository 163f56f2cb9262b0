"""The commands and their flags, which come from the API's own schemas."""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import Any, Literal, NoReturn, get_args, get_origin

from pydantic import BaseModel

from app import __version__
from app.errors import LogitdError
from app.options import EvaluateOptions, PredictOptions, ReadOptions, TrainOptions, list_options
from app.settings import PREFIX, Settings

DEFAULT_URL = "http://127.0.0.1:8000"

_FILE = "a CSV, TSV, Parquet, xlsx or JSON file, gzipped or not; - for standard input"
_SWITCH = {bool, type(None), Literal["auto"]}
"""An option of these types is a pair of flags, on and off; without either it is left to decide."""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")


def main(argv: Sequence[str] | None = None) -> None:
    arguments = build_parser().parse_args(argv)
    schema = getattr(arguments, "schema", None)
    given = {
        n: v
        for n in (schema.model_fields if schema else ())
        if (v := getattr(arguments, n)) is not None
    }
    try:
        # Each side is loaded only when it is needed, so that --help is quick.
        if arguments.command == "serve":
            from app.cli.serve import serve  # noqa: PLC0415

            serve(given)
        else:
            from app.cli import commands  # noqa: PLC0415

            commands.run(arguments, given)
    except LogitdError as error:
        _fail(error.detail)
    except BrokenPipeError:
        os._exit(1)  # the reader has all that it wants, as with `| head`
    except OSError as error:
        _fail(f"{error.filename or 'Cannot go on'}: {error.strerror or error}.")
    except KeyboardInterrupt:
        _fail("Interrupted.", 130)


def build_parser() -> Parser:
    parser = Parser(prog="logitd", description="Logistic regression as a service.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def client(name: str, text: str) -> Parser:
        command = commands.add_parser(name, help=text, description=text)
        url = os.environ.get(f"{PREFIX}URL") or DEFAULT_URL
        command.add_argument(
            "--url", default=url, help=f"The service: {PREFIX}URL, or {DEFAULT_URL}."
        )
        command.add_argument("--key", help=f"Its key: {PREFIX}API_KEY, or {PREFIX}PREDICT_KEY.")
        command.add_argument("--json", action="store_true", help="Print the API's reply as it is.")
        return command

    about = f"Each flag is also a variable: --models-dir is {PREFIX}MODELS_DIR."
    _add_flags(commands.add_parser("serve", help="Start the service.", description=about), Settings)
    train = client("train", "Train a model on a file.")
    train.add_argument("file", metavar="FILE", nargs="?", help=f"{_FILE}; none with --source")
    _add_flags(train, TrainOptions)
    predict = client("predict", "Score a file; CSV goes to standard output.")
    predict.add_argument("file", metavar="FILE", help=_FILE)
    _add_flags(predict, PredictOptions)
    evaluate = client("evaluate", "Judge a model on a labelled file.")
    evaluate.add_argument("file", metavar="FILE", help=_FILE)
    evaluate.add_argument("--model", default="default", help="The model's name.")
    _add_flags(evaluate, EvaluateOptions)
    models = client("models", "List the models, or describe one.")
    models.add_argument("model", metavar="MODEL", nargs="?", help="the model to describe")
    models.add_argument("--version", type=int, help="The version to describe: the live one.")
    for command in (train, models):
        command.add_argument(
            "--csv", action="store_true", help="Print the coefficient table as CSV."
        )
    promote = client("promote", "Make a version the live one.")
    promote.add_argument("model", metavar="MODEL", help="the model's name")
    promote.add_argument("version", metavar="VERSION", type=int, help="the version's number")
    return parser


def _add_flags(command: argparse.ArgumentParser, schema: type[BaseModel]) -> None:
    command.set_defaults(schema=schema)
    for name, field in sorted(
        schema.model_fields.items(), key=lambda item: item[0] in ReadOptions.model_fields
    ):
        text, extra = field.description or "", dict[str, Any](metavar="VALUE")
        if set(get_args(field.annotation) or [field.annotation]) <= _SWITCH:
            extra = {"action": argparse.BooleanOptionalAction}
        elif words := _words(field.annotation):
            extra = {"metavar": "|".join(words)}
        elif name in list_options(schema):
            text, extra = f"{text} Repeat for more.", extra | {"action": "append"}
        if field.default not in (None, (), False):
            text += f" Default: {str(field.default).lower()}."
        command.add_argument(f"--{name.replace('_', '-')}", help=text.replace("%", "%%"), **extra)


def _words(annotation: Any) -> tuple[str, ...]:
    """The values of an option that takes only a few words."""
    kinds = [annotation] if get_origin(annotation) is Literal else get_args(annotation)
    own = [kind for kind in kinds if kind is not type(None)]
    return get_args(own[0]) if len(own) == 1 and get_origin(own[0]) is Literal else ()


def _fail(message: str, status: int = 1) -> NoReturn:
    sys.stderr.write(f"logitd: {' '.join(message.split())}\n")
    sys.exit(status)
