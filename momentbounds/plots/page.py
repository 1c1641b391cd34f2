"""A report and its figure as one HTML file that loads nothing else."""

import base64
import html
import io
from collections.abc import Sequence

from matplotlib.figure import Figure

from momentbounds.core.render import to_html
from momentbounds.core.report import Block
from momentbounds.plots.style import style

_PAGE = """\
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 60em; margin: 2em auto; padding: 0 1em;
 color: #111; background: #fff; overflow-wrap: break-word }}
h1 {{ font-size: 1.4em }}
table {{ border-collapse: collapse; margin: 1em 0; font-variant-numeric: tabular-nums }}
th, td {{ padding: 0.2em 0.7em; border-bottom: 1px solid #ddd }}
img {{ max-width: 100% }}
</style>
</head>
<body>
<h1>{title}</h1>
{report}
<img alt="A plot of the figures above" src="data:image/svg+xml;base64,{image}">
</body>
</html>
"""


def page(title: str, blocks: Sequence[Block], figure: Figure) -> str:
    """The same report always gives the same text."""
    image = io.BytesIO()
    with style():
        figure.savefig(image, format="svg", metadata={"Date": None})
    return _PAGE.format(
        title=html.escape(title),
        report=to_html(blocks),
        image=base64.b64encode(image.getvalue()).decode(),
    )
