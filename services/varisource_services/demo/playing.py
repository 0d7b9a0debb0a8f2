"""One line of the demo. It knows the service only through HTTP, as a real line would."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from typer import echo

import varisource
from varisource.errors import VarisourceError
from varisource.files import write_whole
from varisource.scans import Scan
from varisource.simulate.drifting import DriftingLine
from varisource.spc.specifications import parse_specification
from varisource.spc.verdicts import in_words, tally
from varisource_schemas.alarms import Alarm
from varisource_schemas.streams import StreamSettings
from varisource_services.client import StreamClient, outgoing
from varisource_services.demo.stories import Story
from varisource_services.sending.zones import local_zone

_BATCHES = 20


class Playing:
    """`steps` does a little at a time, and yields the seconds that a real line would then wait."""

    def __init__(
        self, client: StreamClient, story: Story, method: str, report: Path | None
    ) -> None:
        self.producing = self.told = False
        self._client, self._story, self._method, self._report = client, story, method, report
        self._alarms: set[int] = set()
        self._verdicts = Counter[str]()

    def steps(self) -> Iterator[float]:
        story, baseline = self._story, self._story.baseline_parts
        settings = StreamSettings(
            kind=story.kind,
            unit="mm",
            baseline_parts=baseline,
            method=self._method,
            time_zone=local_zone(),
            fail_flagged=not story.specification,
        )
        stream = self._client.find() or self._client.create(settings) or self._client.get()
        if story.specification and not stream.scans:  # later, someone may have changed it
            self._client.specify("drawing", parse_specification(story.specification))
        line = story.line(baseline + story.steady_parts, story.drifting_parts, stream.scans)
        self._say(story.opening.format(count=baseline))
        while (left := baseline - line.made) > 0:
            count = min(baseline // _BATCHES, left)
            self._client.send(map(outgoing, line.make(count, left - count)))
            yield 0
        self._say("The service learns from them ...")
        while (stream := self._client.get()).active_model is None:
            if stream.training and stream.training.error:
                raise VarisourceError(f"Training failed: {stream.training.error}")
            yield 0.25
        model = varisource.VariationModel.from_bytes(self._client.model_file(stream.active_model))
        for source in model.sources_:
            move = model.describe_sigma(source.number)
            self._say(
                f"Source {source.number} is {source.share:.0%} of the variation: +1σ is {move}"
            )
            if words := model.describe_steering(source.number):
                self._say(words)
        for sentence in model.accepted_:
            self._say(sentence)

        rule = f"keeps to {story.specification}" if story.specification else "is not flagged"
        self._say(f"A part passes if it {rule}.")

        self._say(f"Production starts. In {story.steady_parts} parts, {story.fault}.")
        production, self.producing = [], True
        cycle = line.parts_per_cycle * line.pace.total_seconds()
        while line.made < line.steady_parts + story.faulty_parts:
            production += self._produce(line)
            if line.made == line.steady_parts and not self._client.alarms():
                self._say(f"After {story.steady_parts} good parts: no alarm.")
            yield cycle
        self._conclude(line)
        if self._report:
            _write_report(model, production, story.title, self._report)
            self._say(f"Report: {self._report.resolve().as_uri()}")
        self.told = True
        while True:
            yield cycle
            self._produce(line)

    def _produce(self, line: DriftingLine) -> list[Scan]:
        scans = line.make(line.parts_per_cycle)
        for outcome in self._client.send(map(outgoing, scans)):
            self._verdicts[outcome.verdict] += 1
            if outcome.verdict == "fail" and outcome.score and self._verdicts["fail"] == 1:
                why = in_words(outcome.score.verdict_reasons)
                self._say(f"FAIL: part {outcome.part_id} is the first. {why}")
        if line.made % 4 == 0 and self._client.get().open_alarms:
            for alarm in self._client.alarms():
                if alarm.id not in self._alarms:
                    self._alarms.add(alarm.id)
                    self._say(f"ALARM: {alarm.sentence}")
        return scans

    def _conclude(self, line: DriftingLine) -> None:
        sentences = [
            f"{alarm.sentence} {alarm.advice}" if alarm.knobs else alarm.sentence
            for alarm in self._client.alarms()
        ]
        for sentence in sentences or ["No alarm was raised."]:
            self._say(f"After {self._story.faulty_parts} faulty parts: {sentence}")
        self._say(tally(self._verdicts))
        for alarm in self._client.alarms():
            self._contain(alarm)
        truth, first = self._story.truth.format(drift=line.drift), line.steady_parts + 1
        self._say(f"The simulator's truth: {truth}, from part {line.part_id(first)} on.")

    def _contain(self, alarm: Alarm) -> None:
        if alarm.state == "closed" or alarm.kind == "silence":
            return
        found = self._client.containment(alarm.id)
        if found.states["suspect"] < found.suspects:
            return  # someone has dealt with it
        self._client.hold(alarm.id, "The demo holds the suspects until they are sorted.")
        self._say(f"Containment: {found.sentence} They are now held.")
        asked = self._client.part_state(alarm.first_part_id)
        self._say(f"The next station asks about part {asked.part_id}: {asked.message}")

    def _say(self, words: str) -> None:
        echo(f"{self._story.title}: {words}")


def _write_report(
    model: "varisource.VariationModel", scans: list[Scan], title: str, path: Path
) -> None:
    from varisource.report.page import render_report

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise VarisourceError(f"{path}: can't be written: {error.strerror}.") from error
    write_whole(path, render_report(model, scans, title).encode())
