"""Speed and memory, beside MediaPipe's."""
