"""The cases behind the manual's figures, by table. `manual.py` measures them.

File names are relative to a folder of public data sets, which README.md describes.
"""

from typing import NamedTuple


class Contest(NamedTuple):
    """One model on one data set, against the peers.

    Without a `test` file, the rows are shuffled, the first `rows` are trained on, and the next ones are predicted.
    """

    name: str
    model: str
    parameters: dict
    train: str
    test: str | None = None
    rows: int | None = None
    layout: str = "dense"
    standardize: bool = False
    float32: bool = False
    # Only the rows of these classes are kept.
    classes: tuple = ()
    # Also time the fit on one thread.
    threads: bool = False
    note: str = ""


class Script(NamedTuple):
    """A command of this folder that prints Markdown. It runs in the folder of data sets."""

    name: str
    command: str


A9A = {"train": "a9a.gz", "test": "a9a.t.gz", "layout": "sparse"}
W7A = {"train": "w7a.gz", "test": "w7a.t.gz", "layout": "sparse"}
REUTERS = {"train": "reuters.gz", "test": "reuters.t.gz", "layout": "sparse"}
SECTOR = {"train": "sector.scale.gz", "test": "sector.t.scale.gz", "layout": "sparse"}
IJCNN1 = {"train": "ijcnn1.gz", "test": "ijcnn1.t.gz"}
USPS = {"train": "usps.gz", "test": "usps.t.gz"}
COD_RNA = {"train": "cod-rna_std.gz", "note": "standardised"}
CADATA = {"train": "cadata.gz", "standardize": True}
KIN40K = {"train": "kin40k.gz", "standardize": True}
LETTER = {"train": "letter.npz", "rows": 16_000, "standardize": True}
SHIRTS = {"train": "fashion.npz", "rows": 12_000, "classes": (0, 6), "note": "Fashion-MNIST classes 0 and 6"}

TABLES = {
    "svc": [
        Contest("heart", "SVC", {"C": 1, "gamma": 1 / 13}, "heart_scale.gz", rows=200),
        Contest("a9a", "SVC", {"C": 1, "gamma": 1 / 123}, **A9A),
        Contest("w7a", "SVC", {"C": 8, "gamma": 0.03}, **W7A),
        Contest("reuters", "SVC", {"C": 1, "gamma": 1}, **REUTERS),
        Contest("ijcnn1", "SVC", {"C": 32, "gamma": 2}, **IJCNN1, threads=True),
        Contest("cod-rna", "SVC", {"C": 1, "gamma": 0.125}, **COD_RNA, rows=49_535),
        Contest("letter", "SVC", {"C": 10, "gamma": 0.25}, **LETTER, threads=True, note="26 classes"),
        Contest(
            "usps-poly", "SVC", {"kernel": "poly", "C": 10, "gamma": 1 / 256, "coef0": 1}, **USPS, note="10 classes"
        ),
        Contest("shirts", "SVC", {"C": 10, "gamma": 1.8e-7}, **SHIRTS, threads=True),
        Contest("fashion", "SVC", {"C": 10, "gamma": 1.6e-7}, "fashion.npz", rows=15_000, note="10 classes"),
    ],
    "shapes": [
        Contest("tiny", "SVC", {"C": 1, "gamma": 1 / 13}, "heart_scale.gz", rows=30, note="heart"),
        Contest("usps-f32", "SVC", {"C": 10, "gamma": 0.008}, **USPS, float32=True, note="10 classes"),
        Contest("shirts-100", "SVC", {"C": 10, "gamma": 1 / 784, "cache_size": 100}, **SHIRTS, standardize=True),
        Contest("connect-4", "SVC", {"C": 1, "gamma": 0.05}, "connect-4.gz", rows=20_000, note="one-hot, 3 classes"),
        Contest("sector", "SVC", {"C": 10, "gamma": 0.5}, **SECTOR, note="text, 105 classes"),
    ],
    "formulations": [
        Contest("svr-cadata", "SVR", {"C": 10, "gamma": 0.125}, **CADATA, rows=16_000),
        Contest("svr-kin40k", "SVR", {"C": 4, "gamma": 0.25}, **KIN40K, rows=20_000, threads=True),
        Contest("nusvr-cadata", "NuSVR", {"C": 1, "nu": 0.5, "gamma": 0.125}, **CADATA, rows=16_000),
        Contest("nusvc-ijcnn1", "NuSVC", {"nu": 0.1, "gamma": 2}, **IJCNN1, threads=True),
        Contest("oneclass-cod-rna", "OneClassSVM", {"nu": 0.1, "gamma": 0.125}, **COD_RNA, rows=49_535),
        Contest("raw-german", "SVC", {"kernel": "linear", "C": 100}, "german.numer.gz", rows=800, note="unscaled"),
        Contest("linear-a9a", "SVC", {"kernel": "linear", "C": 1}, **A9A),
        Contest("bigC-cod-rna", "SVC", {"C": 8192, "gamma": 0.125}, **COD_RNA, rows=10_000, threads=True),
        Contest("bigC-abalone", "SVR", {"C": 8192, "gamma": 1}, "abalone_scale.gz", rows=3_500, note="SVR"),
    ],
    "kernel-ridge": [
        Contest("krr-kin40k", "KernelRidge", {"alpha": 0.01, "gamma": 0.2}, **KIN40K, rows=12_000),
        Contest("krr-cadata", "KernelRidge", {"alpha": 0.1, "gamma": 0.125}, **CADATA, rows=14_000),
        Contest("krr-usps", "KernelRidge", {"alpha": 0.01, "gamma": 0.008}, **USPS),
    ],
    "linear-ridge": [Script("ridge-shapes", "linear_ridge.py")],
    "ridge-scale": [
        Script("ridge-memory", "ridge_scale.py kin40k.gz"),
        Script("ridge-solvers", "ridge_scale.py --only solvers"),
    ],
    "growth": [
        Script("growth-generated", "growth.py"),
        Script("growth-fashion", "growth.py fashion.npz --rows 60000 -C 10"),
    ],
    "covtype": [Script("covtype", "covtype.py covtype.npz")],
    "rows": [Script("noisy-rows", "rows.py")],
    "cluster": [Script("dask", "cluster.py --only svc ridge svr centers")],
    "sharing": [Script("crowded", "sharing.py")],
    "sweep": [
        Script("seeded-problems", "sweep.py --seed 37"),
        Script("seeded-from-python", "sweep.py --seed 37 --from-python"),
        Script("seeded-linear", "sweep.py --seed 75 --linear"),
    ],
    "latency": [Script("small-calls", "latency.py")],
    "deploying": [Script("deploy", "deploy.py --data .")],
    "fingerprints": [Script("tanimoto", "fingerprints.py hiv_ecfp4.npz")],
    "search": [
        Script("grid", "search.py --data . --only svmguide1 pendigits --repeats 1"),
        Script("grid-letter", "search.py --data . --only letter --repeats 1"),
    ],
    "probabilities": [
        Script("probabilities-usps", "probabilities.py usps.gz usps.t.gz"),
        Script("probabilities-letter", "probabilities.py letter.npz --standardize"),
    ],
    "limits": [Script("hardware", "limits.py ijcnn1.gz w7a.gz fashion.npz --rows 15000")],
    "ablation": [
        Script("fast-paths", "ablation.py --skip bytes amx"),
        # These need a CPU with AVX-512 and VNNI, and one with AMX.
        Script("avx512-paths", "ablation.py bytes"),
        Script("amx-path", "ablation.py amx"),
    ],
}
