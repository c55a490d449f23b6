// Draws the report's plots. Only the visible time range is drawn, reduced to about one point per pixel.
"use strict";

const UNKNOWN_BYTE = 255;
const BUCKET_COUNT = 500;
const MARGIN = { l: 150, r: 130, t: 8, b: 40 };
const PANEL_HEIGHT = 85, PANEL_GAP = 14, LANE_HEIGHT = 15;
const PANELS = [
  { title: "intensity", names: ["AU12", "AU04", "AU02"], range: [0, 5.1] },
  { title: "affect", names: ["valence", "arousal", "emotion_joy"], range: [-1.05, 1.05] },
  { title: "head, °", names: ["yaw", "pitch"] },
];
const LINE_COLOURS = ["#1765a3", "#d98324", "#3d9970"];
const LANE_COLOURS = { gesture: "#1765a3", emotion: "#d98324", state: "#8a5fb0", speech: "#3d9970", quality: "#c0392b" };
const CONFIG = { responsive: true, displaylogo: false, showTips: false, doubleClick: "autosize", modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "autoScale2d", "toImage"]] };

/** Plotly reads markup in names. */
function escapeMarkup(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
}

async function decodeSignal(signal) {
  const compressed = Uint8Array.from(atob(signal.data), character => character.charCodeAt(0));
  const stream = new Blob([compressed]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** The minimum and maximum of each bucket of samples in `range`, in time order. Null is unknown. */
function reduceSignal(timeline, signal, range) {
  const toIndex = time => Math.min(Math.max(Math.round((time - timeline.start) / timeline.period), 0), signal.bytes.length);
  const first = Math.max(toIndex(range[0]) - 1, 0), stop = Math.min(toIndex(range[1]) + 2, signal.bytes.length);
  const bucketLength = Math.ceil((stop - first) / BUCKET_COUNT), x = [], y = [];
  for (let start = first; start < stop; start += bucketLength) {
    let low = -1, high = -1;
    for (let index = start; index < Math.min(start + bucketLength, stop); index++) {
      if (signal.bytes[index] === UNKNOWN_BYTE) continue;
      if (low < 0 || signal.bytes[index] < signal.bytes[low]) low = index;
      if (high < 0 || signal.bytes[index] > signal.bytes[high]) high = index;
    }
    for (const index of new Set([Math.min(low, high), Math.max(low, high)])) {
      x.push(timeline.start + timeline.period * (index < 0 ? start : index));
      y.push(index < 0 ? null : signal.low + signal.step * signal.bytes[index]);
    }
  }
  return { x, y };
}

/** Line segments for the spans in `range`, each at least one pixel long, and merged where they then touch. */
function reduceLane(spans, position, range) {
  const resolution = (range[1] - range[0]) / BUCKET_COUNT / 2, x = [];
  for (let index = 0; index < spans.length; index += 2) {
    const start = spans[index], end = Math.max(spans[index + 1], start + resolution);
    if (end < range[0] || start > range[1]) continue;
    if (x.length && start <= x.at(-2)) x[x.length - 2] = end;
    else x.push(start, end, null);
  }
  return { x, y: x.map(time => (time === null ? null : position)) };
}

class TimelineView {
  constructor(element, timeline, recording) {
    Object.assign(this, { timeline, recording, plot: element.querySelector(".plot"), playhead: element.querySelector(".playhead") });
    this.select = element.querySelector("select");
    this.select.append(...Object.keys(timeline.signals).map(name => new Option(name)));
    this.select.addEventListener("change", () => this.draw());
    this.plot.addEventListener("click", event => this.seekVideo(event));
  }

  async draw() {
    const { signals, lanes } = this.timeline;
    const panels = [...PANELS, { title: "", names: [this.select.value] }]
      .map(panel => ({ ...panel, names: panel.names.filter(name => name in signals) }))
      .filter(panel => panel.names.length);
    for (const name of panels.flatMap(panel => panel.names)) signals[name].bytes ??= await decodeSignal(signals[name]);
    const range = [...this.recording.range], laneHeight = LANE_HEIGHT * Math.max(lanes.length, 1);
    const height = laneHeight + panels.length * (PANEL_HEIGHT + PANEL_GAP);
    const layout = {
      height: height + MARGIN.t + MARGIN.b, margin: { ...MARGIN, autoexpand: false }, font: { size: 11 }, hovermode: "x",
      dragmode: this.plot.layout?.dragmode ?? "zoom",
      xaxis: { range, title: { text: "seconds" }, zeroline: false, hoverformat: ".2f" },
      yaxis: {
        domain: [0, laneHeight / height], range: [Math.max(lanes.length, 1) - 0.5, -0.5], fixedrange: true, zeroline: false,
        tickvals: lanes.map((_, index) => index), ticktext: lanes.map(lane => escapeMarkup(lane.name)),
      },
    };
    const traces = lanes.map((lane, index) => ({
      ...reduceLane(lane.spans, index, range), mode: "lines", showlegend: false, hoverinfo: "skip",
      line: { width: LANE_HEIGHT - 5, simplify: false, color: LANE_COLOURS[lane.kind] ?? "#778" },
    }));
    panels.forEach((panel, index) => {
      const top = 1 - (index * (PANEL_HEIGHT + PANEL_GAP)) / height, id = index + 2;
      layout[`yaxis${id}`] = { domain: [top - PANEL_HEIGHT / height, top], title: { text: panel.title }, range: panel.range, fixedrange: true, zerolinecolor: "#ccd" };
      layout[`legend${id}`] = { x: 1.005, y: top, yanchor: "top" };
      traces.push(...panel.names.map((name, position) => ({
        ...reduceSignal(this.timeline, signals[name], range), name: escapeMarkup(name), mode: "lines", yaxis: `y${id}`,
        legend: `legend${id}`, showlegend: true, yhoverformat: ".2f", line: { width: 1, simplify: false, color: LINE_COLOURS[position] },
      })));
    });
    const isNew = !this.plot.layout;
    await Plotly.react(this.plot, traces, layout, CONFIG);
    if (isNew) this.plot.on("plotly_relayout", change => this.applyZoom(change));
    this.movePlayhead();
  }

  applyZoom(change) {
    if (change["xaxis.autorange"]) this.recording.setRange(this.recording.plots.range);
    else if (Object.keys(change).some(key => key.startsWith("xaxis.range"))) this.recording.setRange(this.plot.layout.xaxis.range);
  }

  get plotWidth() {
    return this.plot.clientWidth - MARGIN.l - MARGIN.r;
  }

  seekVideo(event) {
    const { range, video } = this.recording;
    const fraction = (event.clientX - this.plot.getBoundingClientRect().left - MARGIN.l) / this.plotWidth;
    if (video && fraction >= 0 && fraction <= 1 && !event.target.closest(".modebar")) {
      video.currentTime = range[0] + fraction * (range[1] - range[0]);
    }
  }

  movePlayhead() {
    const { range, video } = this.recording;
    const fraction = video ? (video.currentTime - range[0]) / (range[1] - range[0]) : -1;
    this.playhead.hidden = fraction < 0 || fraction > 1;
    this.playhead.style.left = `${MARGIN.l + fraction * this.plotWidth}px`;
  }
}

function drawSynchrony(element, data) {
  const traces = [
    { type: "heatmap", x: data.edges, y: data.lags, z: data.windows, zsmooth: data.edges.length > 100 && "fast", zmin: -1, zmax: 1, colorscale: "RdBu", name: "r", colorbar: { thickness: 10, title: { text: "r" } } },
    { x: data.overall, y: data.lags, xaxis: "x2", mode: "lines", name: "overall", line: { color: LINE_COLOURS[0] } },
  ];
  const layout = {
    margin: { ...MARGIN, t: 24 }, font: { size: 11 }, showlegend: false, yaxis: { title: { text: "lag, s" }, fixedrange: true },
    xaxis: { domain: [0, 0.78], title: { text: "correlation of AU12 in each window, by seconds" } },
    xaxis2: { domain: [0.82, 1], title: { text: "overall r" }, rangemode: "tozero" },
  };
  return Plotly.newPlot(element, traces, layout, CONFIG);
}

class RecordingView {
  constructor(section) {
    this.section = section;
    this.plots = JSON.parse(section.querySelector("script").textContent);
    this.range = this.plots.range;
    this.video = section.querySelector("video");
    this.timelines = [...section.querySelectorAll(".face")].map(element => new TimelineView(element, this.plots.timelines[element.dataset.face], this));
    if (this.video) {
      const showVideoError = () => (section.querySelector(".player .warning").hidden = !this.video.error);
      showVideoError();
      this.video.addEventListener("error", showVideoError);
      this.video.addEventListener("timeupdate", () => this.timelines.forEach(view => view.movePlayhead()));
    }
  }

  async draw() {
    await this.setRange(this.range);
    this.section.classList.add("ready");
    for (const element of this.section.querySelectorAll(".synchrony")) {
      await new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve))); // paints the timelines first
      await drawSynchrony(element, this.plots.synchrony[element.dataset.pair]);
    }
  }

  async setRange(range) {
    this.range = [...range];
    for (const view of this.timelines) await view.draw();
  }
}

const recordingSelect = document.getElementById("recording"), recordingViews = new Map();

function showSelectedRecording() {
  document.querySelectorAll("section").forEach((section, index) => {
    section.hidden = index !== recordingSelect.selectedIndex;
    if (!section.hidden && !recordingViews.has(section)) recordingViews.set(section, new RecordingView(section)).get(section).draw();
  });
}

recordingSelect.addEventListener("change", showSelectedRecording);
showSelectedRecording();
