from tercet_trainer import progress


def test_nested_progress_in_a_log_is_plain_lines(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SECONDS_A_LINE", 0)
    with progress.bar("tuning", 2, "trial") as outer, progress.bar("fit", 3, "epoch") as inner:
        inner.update()
        outer.update()
    log = capsys.readouterr().err
    assert {line.partition(":")[0] for line in log.splitlines()} == {"tuning", "fit"}
    assert "1/3" in log and "\x1b" not in log and "\r" not in log
