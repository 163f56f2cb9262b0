"""The page's calls to a helper. A worker imports this, and must not load Matplotlib."""

from app.service.calls import Call, Context, Reply


def draw_plot(context: Context, call: Call) -> Reply:
    from app.web.plots import draw  # noqa: PLC0415

    return draw(context, call)
