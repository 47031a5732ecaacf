import gzip
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from folders import DATA
from libsvm import svmutil
from model_fixtures import FOLDER, sample
from numpy.testing import assert_allclose

import kernelsvm as K
from kernelsvm._cli import main
from kernelsvm._cli._probabilities import density_marks
from kernelsvm._cli._report import erasure, progress

needs_libsvm = pytest.mark.skipif(not shutil.which("svm-train"), reason="needs LIBSVM's programs")

X, CLASSES, TARGET = sample(90)
LABELS = np.array([5, -1, 2])[CLASSES]
WORDS = np.array(["oak", "red elm", "ash"])[CLASSES]
FRAME = pd.DataFrame(X, columns=["a", "b", "c"]).assign(kind=WORDS)


@pytest.fixture(autouse=True)
def files(run):
    wider = np.c_[sample(90, seed=1)[0], X[:, 1:] / 2]
    for name, features, y in ("train", X, LABELS), ("wide", wider, LABELS), ("narrow", wider[:, :2], LABELS):
        K.dump_svmlight_file(features, y, name, zero_based=False)
    K.dump_svmlight_file(X, TARGET, "real", zero_based=False)
    FRAME.to_csv("trees.csv", index=False)


def libsvm(line):
    return subprocess.run(f"svm-{line}".split(), capture_output=True, text=True, check=True).stdout


def text(name):
    return Path(name).read_text()


def header(name):
    return dict(line.split(" ", 1) for line in text(name).split("SV\n")[0].splitlines())


@pytest.mark.skipif(not DATA.exists(), reason="needs the shared data")
@pytest.mark.parametrize(
    ("name", "tuned", "accuracies"),
    [
        ("svmguide1", "-c 2 -g 2", ["66.925", "96.15", "96.875"]),
        ("svmguide3", "-c 128 -g 0.125", ["2.43902", "12.1951", "87.8049"]),
    ],
)
def test_the_practical_guide(run, name, tuned, accuracies):
    shutil.copy(DATA / f"{name}.gz", "raw.gz")
    shutil.copy(DATA / f"{name}.t.gz", "raw.t.gz")
    run("scale -l -1 -u 1 -s range -o scaled.gz raw.gz")
    run("scale -r range -o scaled.t.gz raw.t.gz")
    for (data, options), accuracy in zip([("raw", ""), ("scaled", ""), ("scaled", tuned)], accuracies, strict=True):
        run(f"train {options} {data}.gz")
        found = run(f"predict {data}.t.gz {data}.gz.model out").split()[2]
        if accuracy == "96.15":
            # Test row 1991 is on the wrong side of the exact boundary by 2.3e-4, which is less than the tolerance.
            # So its label depends on where a solver stops: svm-train gives 96.125% too, from -e 0.0005 down.
            value = K.load_libsvm_model("scaled.gz.model").decision_function(
                K.load_svmlight_file("scaled.t.gz")[0][1990]
            )
            assert abs(value - 2.3e-4) < 1e-3
            assert found == ("96.15%" if value < 0 else "96.125%")
        else:
            assert found == f"{accuracy}%"


@needs_libsvm
@pytest.mark.parametrize(
    "options", ["-s 0", "-s 1 -t 1 -r 1", "-s 2", "-s 3 -t 0", "-s 4", "-w5 3 -w-1 .5 -r -1e-1 -t 3"]
)
def test_each_side_predicts_alike_from_either_model(run, options):
    b = "-b 1" * (options != "-s 2")
    run(f"train {options} {b} -e 1e-6 -h 0 -m 10 train ours")
    libsvm(f"train {options} {b} -e 1e-6 train theirs")
    ours, theirs = header("ours"), header("theirs")
    assert list(ours) == list(theirs) and ours.get("label") == theirs.get("label")
    assert_allclose(np.float64(ours["rho"].split()), np.float64(theirs["rho"].split()), atol=1e-3)
    for model in "ours", "theirs":
        for line in f"wide {model}", f"narrow {model}", f"{b} wide {model}":
            assert run(f"predict {line} a") == libsvm(f"predict {line} b")
            if options[3] in "34":
                assert_allclose(np.loadtxt("a"), np.loadtxt("b"), atol=1e-10)
            else:
                assert text("a") == text("b")


@needs_libsvm
@pytest.mark.parametrize("labels", [(-1, 1), (0, 1), (2, 1)])
def test_the_summary_and_label_order_are_those_of_svm_train(run, labels):
    K.dump_svmlight_file(X, np.array(labels)[np.sign(CLASSES)], "two", zero_based=False)
    ours, theirs = (
        out.split("obj = ")[1].split() for out in (run("train -e 1e-8 two a"), libsvm("train -e 1e-8 two b"))
    )
    assert header("a")["label"] == header("b")["label"] and ours[-4:] == theirs[-4:]
    assert_allclose([float(ours[0][:-1]), float(ours[3])], [float(theirs[0][:-1]), float(theirs[3])], atol=1e-4)


@needs_libsvm
@pytest.mark.parametrize("line", ["-v 90 -e 1e-7 train", "-v 90 -s 3 -e 1e-7 real"])
def test_leave_one_out_matches_svm_train(run, line):
    assert run(f"train -q {line}") == libsvm(f"train -q {line}")
    assert not list(Path().glob("*.model"))


@needs_libsvm
def test_the_noise_of_an_svr_is_close_to_that_of_svm_train(run):
    run("train -s 3 -b 1 real ours")
    libsvm("train -s 3 -b 1 real theirs")
    assert float(header("ours")["probA"]) == pytest.approx(float(header("theirs")["probA"]), rel=0.15)  # other folds


@needs_libsvm
def test_a_precomputed_kernel_with_shuffled_and_missing_rows(run):
    rows = np.random.default_rng(0).permutation(90)[:70]
    K.dump_svmlight_file(np.c_[np.arange(1, 91), X @ X.T + 1][rows], LABELS[rows], "gram")
    run("train -t 4 -e 1e-6 gram ours")
    libsvm("train -t 4 -e 1e-6 gram theirs")
    expected = libsvm("predict gram theirs expected")
    for model in "ours", "theirs":
        assert run(f"predict gram {model} a") == libsvm(f"predict gram {model} b") == expected
        assert text("a") == text("b") == text("expected")
    assert run("train -t 4 -v 70 gram") == libsvm("train -q -t 4 -v 70 gram")
    run("train -t 4 -s ridge gram ridge")
    run("predict gram ridge a")
    assert_allclose(np.loadtxt("a"), K.Ridge().fit(X[rows], LABELS[rows]).predict(X[rows]), atol=1e-8)


@needs_libsvm
@pytest.mark.parametrize("options", ["", "-l 0 -u 2 -y -1 1"])
def test_scale_matches_svm_scale(run, options):
    assert run(f"scale {options} -s ours real").startswith(libsvm(f"scale {options} -s theirs real"))
    assert text("ours") == text("theirs")
    assert "no range for these features, so they become 0: 4, 5" in run("scale -r theirs -o out wide")
    assert text("out") == libsvm("scale -r ours wide")


@needs_libsvm
@pytest.mark.parametrize("trained_on", ["zero", "train"])
def test_index_0_is_a_feature_like_any_other(run, trained_on):
    K.dump_svmlight_file(X, LABELS, "zero")
    run(f"train -s 3 -e 1e-7 {trained_on} ours")
    run(f"train -s 3 -e 1e-7 --format kernelsvm {trained_on} own")
    libsvm(f"train -s 3 -e 1e-7 {trained_on} theirs")
    for data in "zero", "wide":
        libsvm(f"predict {data} theirs expected")
        libsvm(f"predict {data} ours out")
        assert_allclose(np.loadtxt("out"), np.loadtxt("expected"), atol=1e-4)
        for model in "ours", "own", "theirs":
            assert ("one too low" in run(f"predict {data} {model} out")) == ((trained_on, data) == ("train", "zero"))
            assert_allclose(np.loadtxt("out"), np.loadtxt("expected"), atol=1e-4)


def test_scale_keeps_index_0(run):
    Path("zero").write_text("1 0:2 1:5\n2 0:4 2:3\n")
    Path("one").write_text("1 1:5\n2 2:6\n")
    assert run("scale -l 0 -s range zero") == "1 1:1 \n2 0:1 2:1 \n"
    assert run("scale -r range one").startswith("1 0:-1 1:1 \n2 0:-1 2:2 \n")
    run("scale -l 0 -s range one")
    output = run("scale -r range zero")
    assert output.startswith("1 1:1 \n2 2:0.5 \n") and output.endswith("become 0: 0\n")


def test_one_class_probabilities_are_those_of_libsvm(run):
    theirs = svmutil.svm_train(LABELS, X, "-q -s 2 -b 1 -e 1e-9")
    svmutil.svm_save_model("theirs", theirs)
    labels, _, shares = svmutil.svm_predict([], K.load_svmlight_file("narrow")[0], theirs, "-q -b 1")
    run("predict -b 1 narrow theirs out")
    assert text("out").startswith("label normal outlier\n")
    assert_allclose(np.loadtxt("out", skiprows=1), np.c_[labels, shares], atol=1e-9)

    values = np.ravel(svmutil.svm_predict([], X, theirs, "-q")[2])
    assert_allclose(density_marks(values), np.float64(header("theirs")["prob_density_marks"].split()), atol=1e-12)
    for form in "libsvm", "kernelsvm":
        run(f"train -s 2 -b 1 --format {form} train ours")
        run("predict -b 1 narrow ours out")
        assert_allclose(np.loadtxt("out", skiprows=1), np.c_[labels, shares], atol=0.101)
    assert "too few outliers" in run("train -s 2 -b 1 -n 0.01 train ours")


@pytest.mark.parametrize("kernel", ["linear", "rbf", "laplacian"])
def test_ridge_treats_features_that_it_never_saw_as_zeros(run, kernel):
    assert "kernelsvm's format" in run(f"train --type ridge --kernel {kernel} --alpha 0.1 --gamma 0.2 real model")
    run("predict wide model out")
    expected = K.Ridge(0.1, kernel=kernel, gamma=0.2).fit(np.c_[X, np.zeros((90, 2))], TARGET)
    assert_allclose(np.loadtxt("out"), expected.predict(K.load_svmlight_file("wide")[0]), atol=1e-9)


def test_a_table_is_matched_by_column_names_and_keeps_its_text_labels(run):
    run("train --label kind --weight oak=3 -b 1 trees.csv")
    in_order_of_appearance = K.SVC(gamma="auto", class_weight={0: 3}).fit(X, CLASSES)  # which settles a tie here
    expected = WORDS[in_order_of_appearance.predict(X)].tolist()
    Path("new.tsv.gz").write_bytes(gzip.compress(FRAME[["c", "a", "b"]].assign(note="x").to_csv(sep="\t").encode()))
    assert "Accuracy" not in run("predict new.tsv.gz trees.csv.model out")
    assert text("out").splitlines() == expected
    assert f"({(expected == WORDS).sum()}/90)" in run("predict --label 4 trees.csv trees.csv.model out")
    assert "no score" in run("predict train trees.csv.model out")
    assert run("predict -q -b 1 trees.csv trees.csv.model -").startswith('labels oak "red elm" ash\n')


def test_a_model_keeps_its_scaling(run):
    run("train --scale --label kind trees.csv model")
    run("predict --label kind trees.csv model out")
    scaled = 2 * (X - X.min(axis=0)) / np.ptp(X, axis=0) - 1
    expected = K.SVC(gamma="auto").fit(scaled, WORDS).predict(scaled).tolist()
    assert text("out").splitlines() == K.load_model("model").predict(FRAME.iloc[:, :3]).tolist() == expected


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.model")), ids=lambda path: path.stem)
def test_predict_takes_any_saved_estimator(run, path):
    shutil.copy(path, "model")
    run("predict train model out")
    expected, found = K.load_model(path).predict(X), np.loadtxt("out", dtype=str, encoding="utf-8")
    if expected.dtype.kind == "f":
        assert_allclose(found.astype(float), expected, atol=1e-12)
    else:
        assert found.tolist() == expected.astype(str).tolist()


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("fit train", 2, "not a command"),
        ("train", 2, "training_file"),
        ("train -t 13 train", 2, "2 rbf"),
        ("train -v 1 train", 2, "at least 2 folds"),
        ("train --jobs 0 train", 2, "'0' is not a number of threads"),
        ("predict --jobs 0 train model out", 2, "'0' is not a number of threads"),
        ("compress --centers 0 train model out", 2, "'0' is not a positive integer"),
        ("train -t chi2 --format libsvm train", 2, "cannot hold the chi2 kernel"),
        ("train train -w1", 2, "a label and a weight"),
        ("train -s ridge --format libsvm real", 2, "cannot hold ridge"),
        ("scale -s a -r b train", 2, "together"),
        ("train absent", 1, "absent: No such file"),
        ("train -c -1 train", 1, "must be a positive"),
        ("train real", 1, "for regression"),
        ("train train train", 1, "overwritten"),
        ("train train absent/model", 1, "folder does not exist"),
        ("train trees.csv", 1, "trees.csv"),
        ("train --label kind -s 3 trees.csv", 1, "numeric labels"),
        ("train --label kind --format libsvm trees.csv", 1, "32-bit integers"),
        ("train -t 4 train", 1, "needs 0:N"),
        ("predict train train out", 1, "not a keyword"),
        ("predict -b 1 train model out", 1, "no probability estimates"),
        ("predict numbers.csv model out", 1, "--label"),
        ("scale --label kind trees.csv", 1, "'oak'"),
    ],
)
def test_a_failure_is_one_line_and_writes_nothing(run, line, status, cause):
    run("train train model")
    np.savetxt("numbers.csv", np.c_[LABELS, X], delimiter=",")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    (message,) = run(line, status=status).splitlines()
    assert message.startswith("kernelsvm: error: ") and cause in message
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_quiet_help_and_warnings(run, capsys):
    assert run("train -q train") == run("predict -q train train.model out") == ""
    assert run("train -q -w9 2 train") == "kernelsvm: warning: a weight is given for the label 9, which no row has\n"
    Path("slip.csv").write_text(text("trees.csv").replace("oak", "Oak.", 1))
    assert "'Oak.' and 'oak' look alike" in run("train -q --label kind slip.csv")
    assert "predict" in run("--help")
    for command in "train", "predict", "scale":
        with pytest.raises(SystemExit, match="0"):
            main([command, "--help"])
        assert "--label COLUMN" in capsys.readouterr().out


def test_a_slow_step_shows_progress_on_a_terminal_and_then_erases_it(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress("working", quiet=False):
        while "\rworking, " not in capsys.readouterr().err:
            time.sleep(0.05)
    assert capsys.readouterr().err.endswith(erasure())


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_the_module_reads_a_pipe_and_keeps_progress_on_the_terminal():
    screen, terminal = os.openpty()
    command = [sys.executable, "-m", "kernelsvm", "train", "-"]
    done = subprocess.run(command, input=text("train"), text=True, stdout=subprocess.PIPE, stderr=terminal, check=True)
    shown = os.read(screen, 1 << 16)
    os.close(terminal)
    os.close(screen)
    assert b"\rSVC" in shown and done.stdout.startswith("optimization finished")
    assert header("stdin.model")["label"] == "5 -1 2"
