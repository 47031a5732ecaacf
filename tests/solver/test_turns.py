"""Local working sets get the share of the rounds that their pace earns."""

import numpy as np
import pytest

from kernelsvm._solver.turns import Turns


def play(turns, local_pace, n_rounds=200, decay=0.8):
    """Return whether each round was local, where every pace falls by `decay` in each round."""
    kinds = []
    for number in range(n_rounds):
        kinds.append(turns.is_local)
        turns.record((local_pace if turns.is_local else 1) * decay**number)
    return np.array(kinds)


@pytest.mark.parametrize("decay", [1, 0.8])
@pytest.mark.parametrize(("local_pace", "least", "most"), [(3, 0.9, 0.97), (1 / 3, 0.03, 0.1)])
def test_the_faster_kind_gets_most_rounds_but_never_all(local_pace, least, most, decay):
    assert least < play(Turns(), local_pace, decay=decay)[20:].mean() < most


def test_the_shares_follow_a_change_of_pace():
    turns = Turns()
    play(turns, 1e6)
    assert play(turns, 1 / 3)[50:].mean() < 0.1


@pytest.mark.parametrize("pace", [0, -1, np.nan, np.inf])
def test_rounds_without_a_usable_pace_leave_both_kinds_their_turns(pace):
    turns = Turns()
    for _ in range(50):
        turns.record(pace)
    assert play(turns, 3)[50:].mean() > 0.9
