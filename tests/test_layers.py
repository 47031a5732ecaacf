"""The package's folders are its layers, and imports point down them."""

import re

import pytest
from folders import ROOT

PACKAGE = ROOT / "src" / "kernelsvm"
# Each layer may import only from itself and from those in later rows. docs/architecture.md shows the same table.
LAYERS = [
    ("__init__", "__main__"),
    ("_cli",),
    ("dask", "plot", "onnx"),
    ("_deploy",),
    ("io",),
    ("_search",),
    ("svm", "ridge"),
    ("_training",),
    ("_primal",),
    ("_smo",),
    ("_solver",),
    ("_base",),
    ("_prediction",),
    ("_kernels",),
    ("_linalg",),
    ("_runtime",),
    ("_exceptions", "_types", "_version"),
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
SOURCES = sorted(path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".pyi", ".pyx", ".pxd"))
IMPORT = re.compile(r'(?:^\s*(?:from|c?import) |(?:import_late|LateModule)\(f?")kernelsvm\b\.?(\w*)', re.MULTILINE)


def layer_of(path):
    return path.relative_to(PACKAGE).parts[0].partition(".")[0]


def imported_layers(text):
    return {name or "__init__" for name in IMPORT.findall(text)}


def test_every_form_of_import_is_seen():
    text = "from kernelsvm._smo cimport x\n    import kernelsvm.io\nfrom kernelsvm import SVC\nimport kernelsvmlike"
    assert imported_layers(text) == {"_smo", "io", "__init__"}
    assert imported_layers('import_late("kernelsvm.onnx"), LateModule("kernelsvm.svm._exact")') == {"onnx", "svm"}


@pytest.mark.parametrize("layer", sorted({layer_of(path) for path in SOURCES} - {"__init__"}))
def test_imports_point_down(layer):
    for path in (path for path in SOURCES if layer_of(path) == layer):
        text = path.read_text(encoding="utf-8")
        assert not re.search(r"^\s*from \.", text, re.MULTILINE), f"{path} hides a layer behind a relative import"
        for other in imported_layers(text) - {layer}:
            assert DEPTH[other] > DEPTH[layer], f"{path} imports {other}"


def test_the_root_stays_small():
    assert len([path for path in PACKAGE.iterdir() if path.is_file()]) <= 15


def test_the_manual_names_every_layer():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    for layer in {layer_of(path) for path in SOURCES} - {"__init__", "__main__"}:
        assert re.search(rf"`{layer}[/.]", page), layer
