"""The modules that an SVM needs only to fit or to predict. Each is imported on first use, so importing is quick."""

from typing import TYPE_CHECKING

from kernelsvm._runtime.imports import LateModule

__all__ = [
    "centres",
    "design",
    "exact",
    "fitted",
    "forms",
    "formulations",
    "model",
    "plan",
    "primal",
    "settings",
    "tall",
    "used_columns",
]

if TYPE_CHECKING:
    from kernelsvm._kernels import design, forms, used_columns
    from kernelsvm._prediction import model
    from kernelsvm._primal import solve as primal
    from kernelsvm._training import formulations, plan
    from kernelsvm.svm import _centres as centres
    from kernelsvm.svm import _exact as exact
    from kernelsvm.svm import _fitted as fitted
    from kernelsvm.svm import _settings as settings
    from kernelsvm.svm import _tall as tall
else:
    model = LateModule("kernelsvm._prediction.model")
    design = LateModule("kernelsvm._kernels.design")
    forms = LateModule("kernelsvm._kernels.forms")
    used_columns = LateModule("kernelsvm._kernels.used_columns")
    primal = LateModule("kernelsvm._primal.solve")
    formulations = LateModule("kernelsvm._training.formulations")
    plan = LateModule("kernelsvm._training.plan")
    centres = LateModule("kernelsvm.svm._centres")
    exact = LateModule("kernelsvm.svm._exact")
    fitted = LateModule("kernelsvm.svm._fitted")
    settings = LateModule("kernelsvm.svm._settings")
    tall = LateModule("kernelsvm.svm._tall")
