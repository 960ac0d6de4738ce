import sys
import time

from twopart.progress import progress_bar


def test_a_notebook_is_not_flooded(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ipykernel", None)
    with progress_bar("sampling", 200) as bar:
        for _ in range(200):
            time.sleep(0.012)
            bar.advance()
    assert 1 <= capsys.readouterr().err.count("sampling") <= 6
