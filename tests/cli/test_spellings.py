"""The same values as different programs write them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

X = np.random.default_rng(0).normal(size=(40, 2))
FLAGS = X[:, 0] > 0


def write(name, **columns):
    pd.DataFrame(columns).to_csv(name, index=False)


@pytest.mark.parametrize("trained", [("False", "True"), ("0", "1")])
@pytest.mark.parametrize("tested", [("FALSE", "TRUE"), ("false", "true"), ("0", "1"), ("0.0", "1.0")])
def test_labels_of_equal_value_are_scored_as_the_same(run, trained, tested):
    for name, (no, yes) in ("old.csv", trained), ("new.csv", tested):
        write(name, a=np.sign(X[:, 0]), y=np.where(FLAGS, yes, no))
    run("train --label y old.csv model")
    assert "Accuracy = 100%" in run("predict --label y new.csv model out")


def test_categories_of_equal_value_are_the_same(run):
    codes = np.arange(40) % 3
    write("old.csv", g=np.append(codes, np.nan), y=np.append(codes, 0))
    write("new.csv", g=codes, y=codes)
    run("train --label y --one-hot g old.csv model")
    assert run("predict --label y new.csv model out").startswith("Accuracy = 100%")


def test_a_category_is_not_guessed_among_two_of_its_value(run):
    write("old.csv", g=["7", "07"] * 20, y=[0, 1] * 20)
    write("new.csv", g=["007"], y=[0])
    run("train --label y --one-hot g old.csv model")
    assert "categories that training did not" in run("predict --label y new.csv model out")


@pytest.mark.parametrize("spellings", [("False", "True"), ("00", "01")])
def test_regression_reads_flags_and_padded_codes_as_numbers(run, spellings):
    outputs = []
    for no, yes in spellings, ("0", "1"):
        write("data.csv", a=X[:, 0], y=np.where(FLAGS, yes, no))
        run("train -s 3 --label y data.csv model")
        outputs.append(run("predict --label y data.csv model out") + Path("out").read_text())
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize(("first", "step"), [(10**17, 1), (10**17, 1024), (-(2**53), -1)])
def test_long_ids_keep_their_digits(run, first, step):
    ids = first + step * FLAGS
    write("data.csv", a=np.sign(X[:, 0]), y=ids)
    run("train --label y data.csv model")
    run("predict --label y data.csv model out")
    assert Path("out").read_text().split() == list(map(str, ids))


@pytest.mark.parametrize(("header", "row"), [("a,colour", "#N/A,"), ("colour,a", "#ff0000,")])
@pytest.mark.parametrize("comment", ["#note", "# note,"])
def test_a_row_that_begins_like_a_comment_is_kept(run, header, row, comment):
    write("old.csv", a=X[:, 0], colour=np.where(FLAGS, "#ff0000", ""), y=FLAGS)
    run("train --label y --fill 0 --one-hot colour old.csv model")
    Path("new.csv").write_text(f"{header}\n{row}\n{comment}\n{row}\n")
    run("predict new.csv model out")
    assert len(Path("out").read_text().split()) == 2


def test_a_missing_value_in_a_table_of_one_column(run):
    write("old.csv", a=X[:, 0], y=FLAGS)
    run("train --label y --fill 0 old.csv model")
    Path("excel.csv").write_text("a\n1\n#N/A\n2\n")
    run("predict excel.csv model out")
    assert len(Path("out").read_text().split()) == 3
    write("pandas.csv", a=[1, np.nan, 2])
    assert "line 3: a line of empty cells" in run("predict pandas.csv model out")


def test_the_default_header_of_pandas_is_not_read_as_a_row_without_a_word(run):
    pd.concat([pd.DataFrame(X), pd.Series(1 * FLAGS)], axis=1).to_csv("old.csv", index=False)
    pd.DataFrame(X).to_csv("new.csv", index=False)
    assert "line 1: 0, 1, ... is read as a row" in run("train --label 3 old.csv model")
    assert "line 1: 0, 1, ... is read as a row" in run("predict new.csv model out")
