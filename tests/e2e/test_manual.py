import os
import re
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.e2e.processes import COMMAND, environment

ROOT = Path(__file__).parents[2]
MANUAL = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [*ROOT.glob("*.md"), *MANUAL]


def blocks_of(page, language="sh", section=None):
    text = (ROOT / "docs" / page).read_text()
    if section:
        [text] = [each for each in re.split(r"\n##+ ", text) if each.startswith(f"{section}\n")]
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def printed_by(blocks, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        env = environment(port=str(free.getsockname()[1]))
    env["PATH"] = f"{COMMAND.parent}{os.pathsep}{env['PATH']}"
    command = ["bash", "-e", "-c", "".join(blocks)]
    with subprocess.Popen(
        command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as shell:
        try:
            printed = shell.communicate(timeout=600)[0]
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    assert shell.returncode == 0, printed
    return " ".join(printed.split())


def test_the_press_example_names_its_settings_and_the_way_back(tmp_path):
    blocks = blocks_of("guide/watching-a-line.md", section="Try it on a simulated press")
    printed = printed_by(blocks, tmp_path)
    assert set(re.findall(r"It follows (\w+)", printed)) == {"holding_pressure", "ram_speed"}
    [(amount, margin)] = re.findall(r"lower holding_pressure by ([\d.]+) ± ([\d.]+) bar", printed)
    assert abs(float(amount) - 12) <= float(margin) < 2


def test_the_tutorials_commands_lead_to_its_alarm_twice(tmp_path):
    told = r"since part P0651, .{0,40} on cavity 3 only: peak ([\d.]+) mm to the right"
    moves = re.findall(told, printed_by(blocks_of("guide/tutorial.md"), tmp_path))
    # By chance, the 38 faulty parts lie 0.368 mm to the right, and not 0.4.
    assert list(map(float, moves)) == pytest.approx([0.368] * len(moves), abs=0.04)
    assert len(moves) >= 2
    assert {"report.html", "scores.csv", "backup.tar"} <= {p.name for p in tmp_path.iterdir()}


def test_the_python_reference_runs_on_the_tutorials_files(tmp_path):
    script = "".join(blocks_of("reference/python.md", "python"))
    data = blocks_of("guide/tutorial.md", section="1. Prepare the data")
    assert "on cavity 3 only" in printed_by([*data, f"python - <<'END'\n{script}END\n"], tmp_path)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_every_link_in_the_manual_leads_somewhere():
    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in MANUAL if page.relative_to(ROOT).as_posix() not in readme] == []
