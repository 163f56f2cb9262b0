"""Receiving a body within the limit: small ones into memory, others into a file."""

import asyncio
import zlib
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from urllib.parse import parse_qsl

from fastapi import Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from app.api.connection import REFUSAL
from app.api.exchange import CHUNK, server_of
from app.api.media import FILE_TYPES, FORM, JSON, JSON_LINES, media_type
from app.errors import BadInputError, WrongTypeError, quote
from app.jobs.spool import Spool
from app.limits import MAX_FIELD_BYTES, MAX_FORM_FIELDS, check_body
from app.service.calls import INLINE_BYTES, Call
from app.service.service import Submission

_OTHER_TYPES = ", ".join((JSON_LINES[0], *FILE_TYPES))
_GZIP = b"\x1f\x8b"

Query = list[tuple[str, str]]


async def receive_table(request: Request) -> Submission:
    extras = request.path_params
    headers, text = request.scope["logitd.headers"], request.scope["query_string"]
    query: Query = parse_qsl(text.decode(errors="replace"), keep_blank_values=True) if text else []
    kind, charset = media_type(headers.get(b"content-type", b""))
    if charset and "encoding" not in dict(query):
        query.append(("encoding", charset))
    if kind == JSON or kind in FILE_TYPES:
        return await receive(request, Call(kind == JSON, query, b"", extras))
    if kind in JSON_LINES:
        return await receive(request, Call(True, query, b"", extras, is_lines=True))
    if kind == FORM:
        return await _receive_form(request, query)
    has_body = headers.get(b"content-length", b"0") != b"0" or b"transfer-encoding" in headers
    if not has_body and any(name == "source" for name, _ in query):
        return Submission(Call(True, query, b"{}", extras))
    detail = (
        f"The Content-Type header is {quote(kind) if kind else 'missing'}. "
        f"Send `Content-Type: {JSON}`, or one of {_OTHER_TYPES} and {FORM}."
    )
    raise WrongTypeError("unsupported_type", detail)


async def receive(request: Request, call: Call, limit: int | None = None) -> Submission:
    """The call with its body."""
    headers, service = request.scope["logitd.headers"], server_of(request).service
    limit = limit or service.max_body
    check_body(int(headers.get(b"content-length", 0)), limit)
    first = await request.receive()
    body = first.get("body", b"")
    plain = b"content-encoding" not in headers and not body.startswith(_GZIP)
    if (
        plain
        and first["type"] == "http.request"
        and not first.get("more_body")
        and len(body) <= INLINE_BYTES
    ):
        call.body = body
        return Submission(call)
    chunks = _unpacked(_chunks(request, first), limit, _is_packed(headers))
    return await _gather(chunks, call, service.new_spool())


async def _chunks(
    request: Request, message: Mapping[str, object] | None = None
) -> AsyncIterator[bytes]:
    while True:
        message = message or await request.receive()
        if message["type"] != "http.request":
            raise ClientDisconnect
        if refusal := request.scope.get(REFUSAL):
            raise refusal
        yield message.get("body", b"")  # type: ignore[misc]
        if not message.get("more_body"):
            return
        message = None


def _is_packed(headers: Mapping[bytes, bytes]) -> bool:
    """Whether the body is declared to be compressed."""
    coding = headers.get(b"content-encoding", b"identity").strip().lower().decode("latin-1")
    if coding not in ("identity", "gzip", "x-gzip", "deflate"):
        detail = f"Content-Encoding {quote(coding)} is not read. Send gzip, or no encoding."
        raise WrongTypeError("unsupported_type", detail)
    return coding != "identity"


async def _unpacked(
    chunks: AsyncIterator[bytes], limit: int, packed: bool
) -> AsyncGenerator[bytes]:
    """The bytes, through gzip if they are said to be or look it, and never more than the limit."""
    received = size = 0
    inflater = zlib.decompressobj(32 + zlib.MAX_WBITS)
    async for chunk in chunks:
        packed = packed or (not received and chunk.startswith(_GZIP))
        received += len(chunk)
        check_body(received, limit)
        if not packed:
            yield chunk
            continue
        rest, piece = chunk, b""
        while rest or len(piece) == CHUNK:
            if inflater.eof and rest:  # gzip files may be joined end to end
                inflater = zlib.decompressobj(32 + zlib.MAX_WBITS)
            try:
                piece = inflater.decompress(rest, CHUNK)
            except zlib.error:
                raise BadInputError("unreadable_body", "The body is not valid gzip.") from None
            rest = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            size += len(piece)
            check_body(size, limit, "What the body unpacks to")
            yield piece
            if inflater.eof and not rest:
                break
            await asyncio.sleep(0)
    if packed and not inflater.eof:
        raise BadInputError("unreadable_body", "The gzipped body is cut short.")


async def _gather(chunks: AsyncIterator[bytes], call: Call, spool: Spool) -> Submission:
    chunks = _counted(chunks, spool)
    try:
        held = await _take(chunks)
        if spool.size <= INLINE_BYTES:
            call.body = b"".join(held)
            spool.close()
            return Submission(call)
        while held:  # a thread writes one megabyte while the next one arrives
            writing = asyncio.get_running_loop().run_in_executor(None, spool.write, held)
            try:
                held = await _take(chunks)
            finally:
                await writing
    except BaseException:
        spool.close()
        raise
    return Submission(call, spool)


async def _counted(chunks: AsyncIterator[bytes], spool: Spool) -> AsyncGenerator[bytes]:
    async for chunk in chunks:
        spool.reserve(len(chunk))
        yield chunk


async def _take(chunks: AsyncIterator[bytes]) -> list[bytes]:
    """The next chunks, until they are more than a call may hold in memory."""
    held, size = [], 0
    async for chunk in chunks:
        held.append(chunk)
        if (size := size + len(chunk)) > INLINE_BYTES:
            break
    return held


async def _receive_form(request: Request, query: Query) -> Submission:
    headers, service = request.scope["logitd.headers"], server_of(request).service
    limit = service.max_body
    check_body(int(headers.get(b"content-length", 0)), limit)
    tally = service.new_spool()  # of what the parser keeps in a file of its own
    stream = _counted(_unpacked(_chunks(request), limit, _is_packed(headers)), tally)
    try:
        form = await MultiPartParser(
            request.headers,
            stream,
            max_files=1,
            max_fields=MAX_FORM_FIELDS,
            max_part_size=MAX_FIELD_BYTES,
        ).parse()
    except (MultiPartException, ValueError, LookupError) as error:
        why = error.message if isinstance(error, MultiPartException) else "It is malformed."
        raise BadInputError("unreadable_body", f"The form cannot be read. {why}") from None
    finally:
        tally.close()
    try:
        file = form.get("file")
        if not isinstance(file, UploadFile):
            detail = "The form needs an upload named `file`, as in curl -F file=@data.csv."
            raise BadInputError("no_file", detail, [(["file"], "Required.")])
        # A browser sends the fields that were left empty too.
        query += [
            (name, value) for name, value in form.multi_items() if isinstance(value, str) and value
        ]
        is_json = (file.filename or "").lower().removesuffix(".gz").endswith(".json")
        call = Call(is_json, query, b"", request.path_params)
        return await _gather(_unpacked(_upload(file), limit, False), call, service.new_spool())
    finally:
        await form.close()


async def _upload(file: UploadFile) -> AsyncIterator[bytes]:
    while chunk := await file.read(4 * CHUNK):
        yield chunk
