import itertools
import os
import signal
import sys


def run_until_line(line_count, action, modules):
    """Run `action` in a child process that is killed after `line_count` lines of `modules`. Return whether it was."""
    if not (child_pid := os.fork()):
        executed_lines, file_names = itertools.count(), {module.__file__ for module in modules}

        def trace_line(frame, event, _):
            if event == "line" and next(executed_lines) == line_count:
                os.kill(os.getpid(), signal.SIGKILL)
            return trace_line if frame.f_code.co_filename in file_names else None

        sys.settrace(trace_line)
        try:
            action()
        finally:
            os._exit(0)
    return os.waitpid(child_pid, 0)[1] != 0
