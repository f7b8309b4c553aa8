"""Build the manual with ``sphinx-build -W docs build/site``."""

project = "lupi_cvx"
copyright = "The lupi_cvx contributors"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give the types
autodoc_inherit_docstrings = False
napoleon_custom_sections = [("Attributes", "params_style")]
default_role = "code"

html_theme = "furo"
html_title = project


def skip_routing(app, what, name, member, skip, options):
    """scikit-learn adds ``set_*_request`` methods, whose docstrings link into its own manual."""
    return name.endswith("_request") or skip


def setup(app):
    app.connect("autodoc-skip-member", skip_routing)
