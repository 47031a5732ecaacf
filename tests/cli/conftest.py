import pytest

from kernelsvm._cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in an empty folder, check its status, and return all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, status=0):
        code, (out, err) = main([*line.split(), *map(str, more)]), capsys.readouterr()
        assert code == status, err
        return out + err

    return run
