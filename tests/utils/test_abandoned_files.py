import os

from flowtool.utils.files import write_atomically


def test_save_removes_only_abandoned_temporary_files(tmp_path):
    abandoned, recent, unrelated = (tmp_path / f".flowtool-{name}.tmp" for name in ("0" * 12, "1" * 12, "notes"))
    with write_atomically(tmp_path / "slow.csv") as slow_file:
        abandoned.touch()
        unrelated.touch()
        for path in tmp_path.iterdir():
            os.utime(path, (0, 0))
        recent.touch()
        with write_atomically(tmp_path / "quick.csv"):
            pass
        slow_file.write(b"complete")
    assert {path.name for path in tmp_path.iterdir()} == {"slow.csv", "quick.csv", recent.name, unrelated.name}
    assert (tmp_path / "slow.csv").read_bytes() == b"complete"
