from benchmarks import chaos


def test_a_short_run_loses_doubles_misplaces_and_leaks_nothing(tmp_path):
    report = chaos.run(tmp_path, seed=1, messages=64, fault_count=8)
    assert (report.lost, report.doubled, report.misplaced, report.leaked) == ([], [], [], [])
    assert len(report.strikes) == 8
