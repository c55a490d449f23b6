import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from mien.cli.main import main as run_mien
from mienctl.benchmarks.conversation import simulate_conversation
from mienctl.cli.main import main
from support import find_program, wait_until
from support.media import read_demo_images, write_video

SOURCE = "</script><b>one</b>.mp4"


@pytest.fixture(scope="module")
def analysis(tmp_path_factory):
    directory = tmp_path_factory.mktemp("report")
    first, second = simulate_conversation(30, 2, 15, seed=4).assign(source=SOURCE), simulate_conversation(4, 1, 15)
    pd.concat([first, second]).to_csv(directory / "input.csv", index=False)
    outputs = {"-o": "frames.csv", "--events": "events.jsonl", "--stats": "stats.csv"}
    assert (
        run_mien(
            ["analyze", str(directory / "input.csv"), *(f"{flag}={directory / name}" for flag, name in outputs.items())]
        )
        == 0
    )
    return directory


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_program("chromium"))


@pytest.fixture
def open_report(browser, analysis, tmp_path):
    """Writes and opens a report. Fails on a script error, or on any request that leaves the file system."""
    page, errors = browser.new_page(viewport={"width": 1200, "height": 1400}), []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on(
        "request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or errors.append(request.url)
    )

    def open_page(*options):
        assert (
            main(["report", str(analysis / "frames.csv"), "-o", str(tmp_path / "report.html"), *map(str, options)]) == 0
        )
        page.goto((tmp_path / "report.html").as_uri())
        page.wait_for_selector("section.ready")
        return page

    yield open_page
    page.close()
    assert not errors


def get_plot_point(page, fraction):
    box = page.locator(".plot .nsewdrag").first.bounding_box()
    return box["x"] + fraction * box["width"], box["y"] + box["height"] / 2


def test_report_shows_the_statistics_quality_and_signals(open_report, analysis):
    page = open_report()
    values = (
        pd.read_csv(analysis / "stats.csv").query("source == @SOURCE and face == 0").set_index(["name", "metric"]).value
    )
    section = page.locator("section.ready")
    page.wait_for_selector(".heatmaplayer image")
    keys = ("face", "duration"), ("gesture_smile", "rate"), ("blink", "rate"), ("speaking", "duration")
    assert section.locator(".overview td").all_inner_texts()[:4] == [f"{values[key]:.1f}" for key in keys]
    assert (
        section.locator(".pair td").first.inner_text() == f"{values['synchrony_AU12_with_face_1', 'correlation']:.2f}"
    )
    frames = pd.read_csv(analysis / "frames.csv").query("source == @SOURCE and face == 0")
    untracked, _, _, turned_away = section.locator(".quality td").all_inner_texts()[:4]
    assert (untracked, turned_away) == (f"{1 - len(frames) / 450:.1%}", f"{(frames.yaw.abs() > 45).sum() / 450:.1%}")
    assert (section.locator(".plot .main-svg").count() > 1, section.locator(".heatmaplayer image").count()) == (True, 1)
    assert page.locator("b").count() == 0

    section.locator(".face select").first.select_option("AU06")
    page.wait_for_selector(".infolayer text:text-is('AU06')")
    trace = page.evaluate("document.querySelector('.plot').data.find(trace => trace.name == 'AU06')")
    plotted = pd.Series(trace["y"], dtype=float).dropna()
    assert plotted.tolist() == pytest.approx(frames.AU06.tolist(), abs=0.011)
    assert pd.Series(trace["x"])[plotted.index].tolist() == pytest.approx(frames.time.tolist(), abs=1e-3)

    page.select_option("#recording", "conversation.mp4")
    page.wait_for_selector("section.ready:visible:has-text('Synchrony needs two faces')")


def test_drag_zooms_every_face_and_a_click_seeks_the_video(open_report, analysis, tmp_path):
    video = write_video(tmp_path / "my clip #1.mp4", read_demo_images(0, 1) * 31, times=[*range(31)])
    page = open_report("--video", video, "--source", SOURCE, "--events", analysis / "events.jsonl")
    get_time, get_range = (
        "document.querySelector('video').currentTime",
        "document.querySelectorAll('.plot')[1].layout.xaxis.range",
    )
    wait_until(lambda: page.evaluate("document.querySelector('video').readyState"))
    page.mouse.click(*get_plot_point(page, 0.8))
    assert page.evaluate(get_time) == pytest.approx(24, abs=0.1)
    page.mouse.move(*get_plot_point(page, 0.2))
    page.mouse.down()
    page.mouse.move(*get_plot_point(page, 0.4), steps=4)
    page.mouse.up()
    wait_until(lambda: page.evaluate(get_range) == pytest.approx([6, 12], abs=0.1))
    assert page.evaluate(get_time) == pytest.approx(24, abs=0.1)
    page.mouse.click(*get_plot_point(page, 0.5))
    assert page.evaluate(get_time) == pytest.approx(9, abs=0.1)
    page.locator("[data-title=Autoscale]").first.click()
    wait_until(lambda: page.evaluate(get_range) == pytest.approx([0, 30], abs=0.01))


def test_bad_inputs_are_refused_and_other_files_are_kept(analysis, tmp_path, capsys):
    (page := tmp_path / "index.html").write_text("<!doctype html><title>mine</title>")
    pd.read_csv(analysis / "frames.csv").rename(columns={"gesture_nod": "gesture_wave"}).to_csv(
        tmp_path / "lab.csv", index=False
    )
    for frames, output, message in (
        (analysis / "frames.csv", page, "--force"),
        (analysis / "stats.csv", tmp_path / "new.html", "no header with frame, time and face"),
        (tmp_path / "lab.csv", tmp_path / "new.html", "another bundle"),
    ):
        assert main(["report", str(frames), "-o", str(output)]) == 1
        assert message in capsys.readouterr().err
    assert "mine" in page.read_text()
