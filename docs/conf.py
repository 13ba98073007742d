import sklearn_vnmf

project = "sklearn_vnmf"
release = sklearn_vnmf.__version__
html_theme = "furo"
html_title = project
html_show_copyright = False
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
templates_path = ["_templates"]
exclude_patterns = ["_build", "_templates"]
myst_heading_anchors = 3
autodoc_typehints = "none"
numpydoc_show_class_members = False
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
    "abort_on_example_error": True,
}


def skip_inherited_member(app, what, name, member, skip, options):
    """Skip members inherited from scikit-learn or NumPy, such as get_params."""
    module = getattr(member, "__module__", None) or ""
    return skip or name.endswith("_request") or module.split(".")[0] in ("sklearn", "numpy")


def setup(app):
    app.connect("autodoc-skip-member", skip_inherited_member)
