"""The site's settings. Build it with `sphinx-build docs site`; it needs no network to build or to read."""

import re
from pathlib import Path

from docutils import nodes
from latex2mathml.converter import convert

project = "kdesample"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_enable_extensions = ["dollarmath"]
myst_dmath_double_inline = True
myst_heading_anchors = 3
smartquotes = False

default_role = "literal"
autodoc_default_options = {"members": True, "member-order": "bysource"}
autodoc_typehints = "none"
napoleon_use_ivar = True
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = project
html_show_copyright = html_show_sourcelink = False
html_math_renderer = "mathml"

READING_ORDER = [
    "density",
    "samplers",
    "tables",
    "command-line",
    "teaching",
    "switching",
    "maths",
    "performance",
    "limits",
    "api",
]


def add_contents(app, page, source):
    """Give the first page the sidebar's list of pages, so that its Markdown stays plain."""
    if page == "index":
        others = sorted(file.stem for file in Path(app.srcdir).glob("*.md") if file.stem != page)
        pages = [name for name in READING_ORDER if name in others]
        pages += [name for name in others if name not in pages]
        source[0] += "\n\n```{toctree}\n:hidden:\n\n" + "\n".join(pages) + "\n```\n"


def write_maths(writer, node):
    """Maths as MathML, which browsers draw with no script or font to fetch."""
    block = isinstance(node, nodes.math_block)
    mathml = convert(node.astext().replace("{aligned}", "{align*}"), display="block" if block else "inline")
    if unknown := re.search(r">(\\[A-Za-z]+)<", mathml):
        raise ValueError(f"latex2mathml does not know {unknown[1]}, in {node.astext()}")
    writer.body.append(f'<div class="math-wrapper">{mathml}</div>' if block else mathml)
    raise nodes.SkipNode


def setup(app):
    app.connect("source-read", add_contents)
    app.add_html_math_renderer("mathml", (write_maths, None), (write_maths, None))
