"""Fixed limits on input. docs/operations.md lists them with the ones that settings change."""

from app.errors import TooLargeError

MB = 1 << 20

MAX_COLUMNS = 100_000
MAX_CLASSES = 2_000
MAX_EPOCHS = 100_000
MAX_FOLDS = 100
MAX_NAME_LENGTH = 1_000
MAX_TEXT_LENGTH = 1_000_000
MAX_PAGE_ROWS = 100_000
MAX_FORM_FIELDS = 2_000
MAX_FIELD_BYTES = 4_096
MAX_HESSIAN_SIDE = 6_000
MAX_FIRTH_TERMS = 200
MAX_FORMULA_LENGTH = 4_000
MAX_FORMULA_DEPTH = 50
MAX_FORMULA_TERMS = 500
MAX_FORMULA_COLUMNS = 2_000
MAX_FORMULA_DEGREE = 20
MAX_TERM_COLUMNS = 6
MAX_FLEXIBLE_EFFECTS = 2_000
MAX_PAIRS = 100
MAX_REPLY_VALUES = 200_000_000


def check_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        detail = f"The table has {count:,} columns; the limit is {MAX_COLUMNS:,}."
        raise TooLargeError("too_many_columns", detail)


def check_body(size: int, limit: int, what: str = "The body") -> None:
    if size > limit:
        detail = (
            f"{what} is larger than the limit of {limit // MB:,} MB (LOGITD_MAX_BODY_MB). "
            "Send fewer rows at a time, or train from `source`."
        )
        raise TooLargeError("body_too_large", detail)


def memory_error(limit: int, need: str = "This needs") -> TooLargeError:
    detail = (
        f"{need} more memory than the limit of {limit // MB:,} MB (LOGITD_MAX_MEMORY_MB). "
        "Use fewer rows, columns or classes, or train from `source`."
    )
    return TooLargeError("memory_limit", detail)
