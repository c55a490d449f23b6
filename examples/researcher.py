"""Compare smiling between the two halves of a recording, and plot it. Needs the extra `tools`.

python examples/researcher.py interview.mp4 results
"""

import sys
from pathlib import Path

import pandas as pd

import mien


def main(video, output_directory="results"):
    frames = mien.to_pandas(mien.Analyzer().file(video))
    events = mien.detect_events(frames)

    # In a real study, pass the path of an ELAN, BORIS or CSV file as `intervals`.
    end = frames["time"].max()
    conditions = pd.DataFrame({"start": [0, end / 2], "end": [end / 2, end], "label": ["first half", "second half"]})
    statistics = mien.compute_statistics(frames, events, intervals=conditions)
    print(
        statistics.query("name == 'AU12'").pivot(index=["face", "interval"], columns="metric", values="value").round(2)
    )

    directory = Path(output_directory)
    directory.mkdir(parents=True, exist_ok=True)
    statistics.to_csv(directory / "statistics.csv", index=False)
    mien.plot_timeline(frames, ["AU12", "emotion_joy", "yaw"]).savefig(directory / "timeline.png")
    mien.plot_statistics(statistics, "AU12", "mean_intensity").savefig(directory / "smiling.png")


if __name__ == "__main__":
    main(*sys.argv[1:])
