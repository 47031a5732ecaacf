"""The modules that ridge needs only to fit or to predict. Each is imported on first use, so importing is quick."""

from typing import TYPE_CHECKING

from kernelsvm._runtime.imports import LateModule

__all__ = [
    "centres",
    "dual",
    "duals",
    "expansion",
    "leave_one_out",
    "linear",
    "model",
    "nystrom",
    "plan",
    "positive",
    "primal",
]

if TYPE_CHECKING:
    from kernelsvm._kernels import nystrom
    from kernelsvm._prediction import expansion, linear, model
    from kernelsvm._training import plan
    from kernelsvm.ridge import _leave_one_out as leave_one_out
    from kernelsvm.ridge._dual import solve as dual
    from kernelsvm.ridge._primal import centres, duals, positive
    from kernelsvm.ridge._primal import solve as primal
else:
    nystrom = LateModule("kernelsvm._kernels.nystrom")
    expansion = LateModule("kernelsvm._prediction.expansion")
    linear = LateModule("kernelsvm._prediction.linear")
    model = LateModule("kernelsvm._prediction.model")
    plan = LateModule("kernelsvm._training.plan")
    leave_one_out = LateModule("kernelsvm.ridge._leave_one_out")
    dual = LateModule("kernelsvm.ridge._dual.solve")
    centres = LateModule("kernelsvm.ridge._primal.centres")
    duals = LateModule("kernelsvm.ridge._primal.duals")
    positive = LateModule("kernelsvm.ridge._primal.positive")
    primal = LateModule("kernelsvm.ridge._primal.solve")
