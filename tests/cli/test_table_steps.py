"""An ordinary CSV file is trained on as scikit-learn would after pandas had prepared it."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import svm

from kernelsvm import load_model, save_model

STEPS = "--drop id,note --one-hot town --fill median"
TRAIN = f"train -s 3 -g 0.1 -e 1e-8 --label price {STEPS}"


def houses(n_rows, seed):
    rng = np.random.default_rng(seed)
    size, town = rng.normal(size=n_rows).round(2), rng.choice(["Zürich", "Le Mans, West", "NA"], n_rows)
    notes = rng.choice(["flat 3 of 4 on 2 floors", 'a "big" one', "two\nlines", ""], n_rows)
    table = {"id": np.arange(n_rows) + 7, "size": np.where(rng.random(n_rows) < 0.2, np.nan, size), "note": notes}
    return pd.DataFrame(table | {"town": town, "garden": size > 0.5, "price": size + (town == "NA")})


OLD, NEW = houses(60, 0), houses(20, 1)


def expected(fill):
    X, T = (pd.get_dummies(frame[["size", "town", "garden"]].fillna(fill), dtype=float) for frame in (OLD, NEW))
    return svm.SVR(gamma=0.1, tol=1e-8).fit(X, OLD.price).predict(T)


@pytest.fixture(autouse=True)
def files(run):
    OLD.to_csv("old.csv", index=False)
    NEW.to_csv("new.csv", index=False)


@pytest.mark.parametrize(("word", "fill"), [("median", OLD["size"].median()), ("mean", OLD["size"].mean()), (-1, -1)])
def test_predict_repeats_the_steps(run, word, fill):
    assert "warning" not in run(f"{TRAIN} --fill {word} old.csv model")
    NEW[["garden", "town", "size"]].to_csv("other.csv", sep=";", decimal=",", na_rep="n/a")
    NEW.drop(columns="price").to_csv("bare.csv", index=False, header=False)
    NEW[["size", "town", "garden"]].to_csv("features.csv", index=False, header=False)
    save_model(load_model("model"), "model")
    for name in "new", "other", "bare", "features":
        run(f"predict {name}.csv model out")
        assert_allclose(np.loadtxt("out"), expected(fill), atol=1e-5)
    names = ["size", "town=Le Mans, West", "town=NA", "town=Zürich", "garden"]
    assert load_model("model").feature_names_in_.tolist() == names


@pytest.mark.parametrize("header", [False, True])
def test_columns_by_number(run, header):
    for name, frame in ("old", OLD), ("new", NEW):
        frame[["price", "id", "town", "garden", "size"]].to_csv(name, index=False, header=header)
    run("train -s 3 -g 0.1 -e 1e-8 --label 1 --drop 2 --one-hot 3 --fill 0 old model")
    run("predict --label 1 new model out")
    assert_allclose(np.loadtxt("out"), expected(0), atol=1e-5)


@pytest.mark.parametrize("header", [False, True])
def test_a_table_of_text_alone(run, header):
    OLD[["town", "note"]].assign(y=OLD.town == "NA").to_csv("words", index=False, header=header)
    run("train --label 3 --one-hot 1,2 words model")
    assert "100% (60/60)" in run("predict --label 3 words model out")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_the_encoding_is_kept_and_can_be_overridden(run, encoding):
    OLD.to_csv("old.csv", index=False, encoding=encoding)
    NEW.to_csv("same.csv", index=False, encoding=encoding)
    assert "--encoding" in run(f"{TRAIN} old.csv model", status=1)
    run(f"{TRAIN} --encoding {encoding} old.csv model")
    for line in "same.csv", "--encoding utf-8 new.csv":
        run(f"predict {line} model out")
        assert_allclose(np.loadtxt("out"), expected(OLD["size"].median()), atol=1e-5)


def test_each_refusal_names_a_flag_that_mends_it(run):
    OLD.rename(columns={"town": "home town"}).to_csv("old.csv", index=False)
    flags = []
    for _ in range(3):
        message = run("train -s 3 --label price old.csv", *flags, status=1)
        flag = "--fill" if "missing" in message and "--fill" not in flags else "--one-hot"
        flags += shlex.split(re.search(rf"{flag} ('.*?'|\w+)", message)[0])
    assert "column id looks like a row id, which predicts nothing; try --drop id" in run(
        "train -s 3 --label price old.csv", *flags
    )


@pytest.mark.parametrize(
    ("name", "values", "warns"),
    [
        ("n", np.arange(60)[::-1] * 3, True),
        ("n", np.arange(60) * 7 % 60, True),
        ("CustomerId", np.arange(60) * 701 % 997, True),
        ("paid", np.arange(60) * 701 % 997, False),
        ("id", np.arange(60) // 2, False),
        ("n", np.arange(60) / 7, False),
    ],
)
def test_what_looks_like_a_row_id(run, name, values, warns):
    OLD[["garden", "town"]].assign(**{name: values}).to_csv("ids.csv", index=False)
    assert (f"--drop {name}" in run("train -q --label town ids.csv")) == warns


def test_a_new_category_warns_and_sets_no_feature(run):
    run(f"{TRAIN} old.csv model")
    Path("new.csv").write_text("size,town,garden\n1,Oslo,TRUE\n")
    assert "'Oslo'" in run("predict new.csv model out")
    model = load_model("model")
    row = pd.DataFrame([[1, 0, 0, 0, 1]], columns=model.feature_names_in_)
    assert np.loadtxt("out") == pytest.approx(model.predict(row)[0])


def test_categories_that_look_alike_warn(run):
    Path("old.csv").write_text(Path("old.csv").read_text("utf-8").replace("Zürich", "Zu\u0308rich", 1), "utf-8")
    assert "categories of column town, 'Zu\\u0308rich' and 'Z\\xfcrich' look alike" in run(f"{TRAIN} old.csv model")


def test_balanced_weights_combine_with_others(run):
    run(f"train -t 0 -e 1e-8 --balanced -wTrue 2 --label garden {STEPS} old.csv model")
    counts = OLD.garden.value_counts()
    assert_allclose(load_model("model").class_weight_, [30 / counts[False], 60 / counts[True]])


@pytest.mark.parametrize("kind", ["epsilon-svr", "ridge"])
def test_tune_keeps_the_steps_and_the_scaling(run, kind):
    run(f"tune -s {kind} -v 2 --label price {STEPS} old.csv model")
    run("predict new.csv model out")
    assert np.corrcoef(np.loadtxt("out"), NEW.price)[0, 1] > 0.8


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--drop price", "more than one of"),
        ("--drop town", "more than one of"),
        ("--drop 9", "no column 9"),
        ("--drop colour", "no column is named 'colour'"),
        ("--encoding klingon", "no text encoding"),
        ("--format libsvm", "cannot hold --one-hot or --fill"),
    ],
)
def test_mistakes(run, options, cause):
    assert cause in run(f"{TRAIN} {options} old.csv model", status=1)


def test_a_row_that_is_cut_short_is_not_filled(run):
    Path("cut.csv").write_text("y,a,b\n0,1,2\n1,3,\n0,4")
    assert "line 4: 2 columns" in run("train --label y --fill 0 cut.csv", status=1)


@pytest.mark.parametrize("change", [{"kind": "date"}, {"categories": ["a"]}, {"fill": "0"}, {"colour": 1}])
def test_a_model_with_faulty_steps_is_not_saved(run, change):
    run(f"{TRAIN} old.csv model")
    model = load_model("model")
    model.table_["columns"][3] |= change
    with pytest.raises(ValueError, match="table_ must be"):
        save_model(model, "model")


@pytest.mark.parametrize(("text", "warns"), [("1,1\n,\n9,9\n", True), ("1,1\n\n9,9\n,\n,\n", False)])
def test_predict_names_a_line_of_empty_cells_that_would_shift_its_output(run, text, warns):
    Path("known.csv").write_text("a,b,y\n1,1,no\n2,,no\n,,\n8,9,yes\n9,8,yes\n")
    Path("unknown.csv").write_text("a,b\n" + text)
    assert "empty cells" not in run("train --label y --fill mean known.csv model")
    assert ("line 3: a line of empty cells" in run("predict unknown.csv model out")) == warns
    assert Path("out").read_text().split() == ["no", "yes"]


def sums(header, separator=","):
    """Write a table whose last column is the sum of the two before it."""
    rows = [[*range(header.count(separator) - 2), a, b, a + b] for a in range(5) for b in range(4)]
    Path("sums.csv").write_text("\n".join([header, *(separator.join(map(str, row)) for row in rows)]))


def predictions(run, text, options=""):
    """Return what the model predicts for a file of this text, and what the command printed."""
    Path("new.csv").write_text(text)
    printed = run(f"predict {options} new.csv model out")
    return np.loadtxt("out", ndmin=1).round(3).tolist(), printed


RIDGE = "train -s ridge -t 0 --alpha 1e-9 --label y"


def test_leading_rows_with_gaps_are_not_titles(run):
    sums("c,a,b,y")
    run(f"{RIDGE} --fill 0 sums.csv model")
    assert predictions(run, "NA,,\n?,,\n0,2,3\n0,1,1\n0,1,3\n") == ([0, 0, 5, 2, 4], "")
    assert predictions(run, "Sales,,\nc,a,b\n0,1,2\n0,2,3\n") == ([3, 5], "")
    values, printed = predictions(run, "Sales,,\n0,2,1\n0,2,3\n")
    assert values == [3, 5]
    assert "line 1: this short line of text is skipped as a title" in printed


def test_a_first_row_of_known_categories_is_data(run):
    Path("text.csv").write_text("u,p,1\nv,q,2\nv,r,3\nu,q,4\n")
    run("train -s 3 --label 3 --one-hot 1,2 text.csv model")
    assert len(predictions(run, "u,p\nv,q\nv,r\n")[0]) == 3
    assert len(predictions(run, "u,\nv,q\nv,r\n")[0]) == 3


def test_one_column_is_not_split_at_its_commas_or_spaces(run):
    Path("line.csv").write_text("id;x;y\n1;0,5;0,5\n2;1,5;1,5\n3;4;4\n")
    run(f"{RIDGE} --drop id line.csv model")
    for text in "x\n1,5\n2,25\n", '\n"x"\r\n"1,5"\r\n2,25\r\n', '"x"\n"1",1.5\n"2",2.25\n', "x\nz,x\n0,1.5\n0,2.25\n":
        assert predictions(run, text) == ([1.5, 2.25], "")
    Path("zones.csv").write_text("t,y\nZone 1,5\nZone 2,7\nZone 1,5\n")
    run(f"{RIDGE} --one-hot t zones.csv model")
    assert predictions(run, "t\nZone 2\nZone 1\n") == ([7, 5], "")


def test_an_unquoted_separator_beside_an_empty_last_cell_is_noticed(run):
    sums("a,b,y")
    run(f"{RIDGE} sums.csv model")
    assert "line 3: more cells" in predictions(run, "a,b,notes\n1234,7,\n1,234,7,\n1234,7,x\n")[1]
    assert predictions(run, "a,b,notes\n1,7,,\n2,7,x,\n3,7,,\n") == ([8, 9, 10], "")


def test_a_code_that_looks_like_a_huge_number_is_text(run):
    Path("codes.csv").write_text("code,y\n3e12345678901234567890,1\nab,2\nab,2\n")
    run(f"{RIDGE} --one-hot code codes.csv model")
    values, printed = predictions(run, "code\n3e12345678901234567890\n4e12345678901234567890\nzz\n")
    assert values == [1, 1.5, 1.5]
    assert "'zz'" in printed


@pytest.mark.parametrize("header", ["x,x,y", "c,,,y", "# a,a,y"])
def test_repeated_names_match_in_their_order(run, header):
    sums(header)
    run(f"{RIDGE} sums.csv model")
    run("predict --label y sums.csv model out")
    assert_allclose(np.loadtxt("out"), [a + b for a in range(5) for b in range(4)], atol=1e-6)


def test_a_name_that_begins_like_a_comment_matches_in_any_place(run):
    for header in "# a,b,y", "b,# a,y":
        sums(header)
        run(f"{RIDGE} sums.csv model")
        assert predictions(run, "# a,b\n1,2\n") == predictions(run, "b,# a\n1,2\n") == ([3], "")


def test_a_first_column_without_a_name_is_used_if_asked_for(run):
    Path("towns.csv").write_text(",b,y\nu,0,1\nv,0,2\nu,1,1\nv,1,2\n")
    run(f"{RIDGE} --one-hot 1 towns.csv model")
    assert predictions(run, ",b\nv,5\nu,5\n") == ([2, 1], "")


def test_scale_refuses_one_file_for_both_outputs(run):
    sums("a,b,y")
    assert "a file of their own" in run("scale --label y -s same -o ./same sums.csv", status=2)
    assert not Path("same").exists()


@pytest.mark.parametrize(
    "text", ["Town\nNew York\nRome\n", "# two towns\ntown\nNew York\nRome\n", "town\nNew York,\nRome,\n"]
)
def test_one_column_as_people_save_it(run, text):
    Path("towns.csv").write_text("town,y\nNew York,5\nRome,7\nRome,7\n")
    run(f"{RIDGE} --one-hot town towns.csv model")
    assert predictions(run, text) == ([5, 7], "")


def test_a_blank_line_in_one_column_may_be_a_missing_value(run):
    Path("line.csv").write_text("x,y\n1,1\n2,2\n")
    run(f"{RIDGE} --fill 0 line.csv model")
    assert "line 3: a line of empty cells" in predictions(run, "x\n1\n\n2\n")[1]
    assert predictions(run, "\nx\n1\n2\n\n") == ([1, 2], "")


def test_a_spare_column_in_a_kernel_table_is_noticed(run):
    X, y = np.arange(6.0)[:, None], np.array([0, 0, 0, 1, 1, 1])
    np.savetxt("kernel.csv", np.c_[y, X @ X.T], delimiter=",")
    run("train -t 4 --label 1 kernel.csv model")
    assert "warning" not in run("predict --label 1 kernel.csv model out")
    assert "give --label" in run("predict kernel.csv model out")


@pytest.mark.parametrize("command", ["train -q --label y - sums.csv", "scale --label y -s sums.csv -"])
def test_standard_input_is_not_overwritten(run, monkeypatch, command):
    sums("a,b,y")
    with open("sums.csv") as stream:
        monkeypatch.setattr("sys.stdin", stream)
        assert "also an input" in run(command, status=1)


def test_scale_writes_a_dash_to_standard_output_and_notices_a_lost_column(run):
    sums("a,b,y")
    assert run("scale --label y -s ranges -o - sums.csv").startswith("0 1:-1 2:-1")
    assert "has only 1" in run("scale --label y --drop a -r ranges sums.csv")


def test_ridge_is_tuned_with_a_named_gamma(run):
    sums("a,b,y")
    assert "Best parameters" in run("tune -s ridge -g scale --label y sums.csv model")


def test_a_fold_with_one_weighted_class_predicts_it(run):
    Path("few.csv").write_text("x,y\n0,0\n0,0\n1,1\n1,1\n1,1\n1,1\n5,2\n")
    assert "Accuracy = 57.1429%" in run("train -v 7 -w0 0 --label y few.csv")


def test_compress_notices_features_that_the_model_lacks(run):
    Path("narrow").write_text("".join(f"{k % 7} 1:{k % 7} 2:{k % 5}\n" for k in range(70)))
    Path("wide").write_text(Path("narrow").read_text().replace("\n", " 3:1\n"))
    run("train -s 3 narrow model")
    assert "past the model's 2" not in run("compress narrow model small")
    assert "past the model's 2" in run("compress wide model small")
