"""The site's settings. Build it with `sphinx-build docs site`; it needs no network to build or to read."""

from pathlib import Path

project = "kdesample"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx-mathjax-offline"]
myst_enable_extensions = ["dollarmath"]
myst_dmath_double_inline = True
myst_heading_anchors = 3
smartquotes_action = "D"  # dashes only: quotes in docstrings are code

default_role = "literal"
autodoc_default_options = {"member-order": "bysource"}
autodoc_typehints = "none"
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = project
html_show_copyright = html_show_sourcelink = False

READING_ORDER = [
    "density",
    "samplers",
    "langevin",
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


def setup(app):
    app.connect("source-read", add_contents)
