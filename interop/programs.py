"""Running a program that is not ours, with none of the developer's settings or keys."""

import os
import subprocess


def run(argv, folder, env, stdin=""):
    """Runs it in `folder`, which is also its home, and returns what it printed. It must end cleanly."""
    clean = {"PATH": os.environ["PATH"], "HOME": str(folder), "LANG": "C.UTF-8", "NO_COLOR": "1"}
    clean |= {"OPENAI_API_KEY": "dummy", "ANTHROPIC_API_KEY": "dummy", "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(argv, cwd=folder, env=clean | env, input=stdin, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, f"{done.stdout}\n{done.stderr}"
    return done.stdout


def base_urls(origin):
    return {"OPENAI_BASE_URL": f"{origin}/v1", "ANTHROPIC_BASE_URL": origin}
