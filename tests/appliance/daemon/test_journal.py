import logging

from mien.daemon.journal import JournalHandler


def test_repeated_messages_are_suppressed_and_counted(capsys, monkeypatch):
    monkeypatch.delenv("JOURNAL_STREAM", raising=False)
    log = logging.Logger("test")
    log.addHandler(JournalHandler())
    for attempt in range(101):
        if attempt == 100:
            monkeypatch.setattr("mien.daemon.journal._WINDOW_SECONDS", 0)
        log.error("failed\n%d", attempt)
    assert capsys.readouterr().err.splitlines()[4:] == [
        "error: failed 4",
        "error: failed 100 (95 similar messages suppressed)",
    ]
