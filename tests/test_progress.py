import threading
import time

import pytest

from jointdyn import progress
from jointdyn.pipeline import console


@pytest.fixture
def heard(monkeypatch, capsys):
    """Waits for the next line that breaks a silence, and gives all that was said meanwhile."""
    monkeypatch.setattr(progress, "SILENT_SECONDS", 0.05)

    def listen():
        said = ""
        for _ in range(1000):
            time.sleep(0.01)
            if (said := said + capsys.readouterr().err).endswith(f"{progress.STILL}\n"):
                break
        return said.splitlines()

    return listen


def test_quick_work_is_silent_and_leaves_no_thread_even_if_it_fails(capsys):
    threads = threading.active_count()
    with pytest.raises(ZeroDivisionError):
        progress.step("quick")(lambda: 1 / 0)()
    assert list(progress.counted("ab", "outside any step")) == ["a", "b"]
    assert (capsys.readouterr().err, threading.active_count()) == ("", threads)


def test_the_innermost_step_breaks_a_silence_with_what_it_is_doing(heard):
    with progress.step("outer", "waiting"):
        with progress.step("fit"):
            progress.voice("main")("compiling")
            assert heard()[-1].endswith(" s] compiling ...")
            for number in progress.counted(range(4), "draws"):
                if number == 3:
                    heard()
                    [*_, line] = heard()
                    assert line.startswith("main [") and line.endswith("draws: 75% ...")
        heard()
        assert heard()[-1].endswith("waiting ...")


def test_a_finished_job_shows_its_own_last_word(tmp_path, capsys):
    (log := tmp_path / "main.log").write_text("main [9 s] converged\nmain [17 s] working ...\n")
    console.finished("fit/main", log)
    log.write_text("main [8 s] working ...\n")
    console.finished("checks/main", log)
    assert capsys.readouterr().err == "[fit/main] [9 s] converged\n[checks/main] done\n"
