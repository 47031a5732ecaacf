import runpy

import matplotlib.pyplot as plt
import pytest
from folders import ROOT

EXAMPLES = ROOT / "examples"
EXPECTED = {
    "demo": "Accuracy on 10,000 new rows: 9",
    "least_squares_to_kernel_ridge": "and gamma = 1\n",
    "margins_to_kernels": "there is no hard margin",
    "serve_a_model": '200 {"labels": ["inside", "outside"]',
    "text_classification": "\nsailing\n",
    "tune_a_regressor": "R squared of 0.9",
}


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_example(script, tmp_path, monkeypatch, capsys):
    plt.switch_backend("agg")
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    plt.close("all")
    assert EXPECTED[script.stem] in capsys.readouterr().out
