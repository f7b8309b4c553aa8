"""Build the manual with ``sphinx-build -W docs build/site``."""

import re

project = "lupi_cvx"
copyright = "The lupi_cvx contributors"
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.mathjax",
    "sphinx.ext.napoleon",
    "sphinx-mathjax-offline",  # copies MathJax and its fonts into the site
]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

autodoc_default_options = {"members": True, "inherited-members": True}
autodoc_member_order = "groupwise"
autodoc_typehints = "none"  # the docstrings give the types
napoleon_custom_sections = [("Attributes", "params_style")]
default_role = "py:obj"  # `Fit` in a docstring becomes a link
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = project

# Methods of the feature stages and of Model that only the library calls.
INTERNAL = {"after", "fit_data", "kernel_views", "of_Z"}


def skip_internal(app, what, name, member, skip, options):
    """Also skip scikit-learn's routing methods, which our estimators do not need."""
    is_routing = name.endswith("_request") or name == "get_metadata_routing"
    return True if is_routing or name in INTERNAL else None


def unlink(app, what, name, member, options, lines):
    """A docstring inherited from scikit-learn links into its manual. Keep only the words."""
    if (getattr(member, "__module__", None) or "").startswith("sklearn."):
        text = re.sub(r":(?:ref|term):`([^`<]+?)\s*(?:<[^`]*>)?`", r"\1", "\n".join(lines))
        lines[:] = text.split("\n")


def setup(app):
    app.connect("autodoc-process-docstring", unlink)
    app.connect("autodoc-skip-member", skip_internal)
