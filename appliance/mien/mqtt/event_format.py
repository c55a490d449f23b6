"""Human-readable formatting of events."""

from mien.mqtt.payloads import EventMessage


def replace_control_characters(text: str) -> str:
    """Keep escape sequences in untrusted text from reaching the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def format_event(event: EventMessage) -> str:
    details = [f"p={event.probability:.2f}" if event.duration is None else f"after {event.duration:.1f} s"]
    if event.intensity is not None:
        details.append(f"intensity {event.intensity:.1f}")
    if event.because and event.phase == "start":
        details.append(f"because of {', '.join(event.because)}")
    if event.recovered:
        details.append("recovered")
    topic = f"mien/{event.device}/{event.topic}"
    line = f"{event.t:7.2f} s  {topic:<44} face {event.face} {event.phase:<5}  {'  '.join(details)}"
    return replace_control_characters(line)
