"""The shape of an error in a reply or a job's record."""

from app.options import Schema


class ErrorDetail(Schema):
    loc: list[str | int]
    """The path to the field, or to the row from 0 and the column."""
    msg: str
    """What is wrong there."""


class Error(Schema):
    code: str
    """A stable name for this kind of error."""
    detail: str
    """The cause, the place and the mend."""
    errors: list[ErrorDetail]
    """The places at fault; 20 at most."""
