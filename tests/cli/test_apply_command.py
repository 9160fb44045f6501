from pathlib import Path

import pytest

CASES = Path(__file__).parents[1] / "io" / "export_cases"


@pytest.mark.parametrize("case", ["apply_other_units", "apply_mostly_empty"])
def test_mismatched_rows_need_the_option(run_cli, tmp_path, case):
    model_path, output_path = tmp_path / "model.json", tmp_path / "scored.csv"
    assert run_cli("cluster", CASES / case / "data.csv", "-k", "4", "--model", model_path)[0] == 0
    arguments = "apply", model_path, CASES / case / "new.csv", "-o", output_path
    exit_code, _, stderr = run_cli(*arguments)
    assert (exit_code, output_path.exists()) == (1, False)
    assert '"income"' in stderr
    assert "--allow-mismatch" in stderr
    exit_code, stdout, _ = run_cli(*arguments, "--allow-mismatch")
    assert (exit_code, output_path.exists()) == (0, True)
    assert "major shift" in stdout
