"""The verdict on a port, with each step that differs, its smallest image and its fix."""

from dataclasses import dataclass, field
from statistics import median

from opconform.conformance.identify.pipeline import words
from opconform.conformance.identify.pipeline.confirmation import ROUNDED_ONCE
from opconform.conformance.identify.pipeline.steps import Rounds
from opconform.conformance.preprocess import callee, contrast, fixes, mending
from opconform.conformance.preprocess.callee import Callee
from opconform.conformance.preprocess.images import Sketch
from opconform.conformance.preprocess.side import STEPS, Side
from opconform.conformance.preprocess.trials import FEW, Gap, Trial, Trials, gap
from opconform.spec.dtypes import Array

FORMAT = 1
UNEXPLAINED = "unexplained"


@dataclass(frozen=True, kw_only=True)
class Described:
    """`about` says which processor ran, and `library` whose resize a function called."""

    name: str
    about: str
    library: str
    dtype: str
    steps: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Difference:
    """`image` is the smallest that shows the step, and `shown_by` counts all that do.

    `error` is what this step alone does to that image; None where it changes the shape.
    """

    step: str
    image: tuple[int, int]
    shown_by: int
    error: Gap | None
    seen: str
    fix: str = ""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """`error` is over all the images, but for those on which the shapes differ.

    `mended` counts the images on which the fitted port, with all the fixes, gave the original's
    result, out of the `tried` on which the two differ.
    """

    format: int = FORMAT
    kind: str = "preprocess"
    differs: list[str]
    port: Described
    original: Described
    images: list[tuple[int, int]]
    error: Gap | None
    differences: list[Difference]
    mended: int
    tried: int
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Example:
    """The results to draw for a step. `port` has the other steps' fixes, if there are any."""

    step: str
    trial: Trial
    port: Array
    original: Array


def _overall(gaps: list[Gap]) -> Gap | None:
    if not gaps:
        return None
    return Gap(
        max(each.largest for each in gaps),
        sum(each.mean for each in gaps) / len(gaps),
        sum(each.share for each in gaps) / len(gaps),
        all(each.is_finite for each in gaps),
    )


class _Judge:
    def __init__(self, trials: Trials, library: str) -> None:
        self._library, self._all = library, trials.done
        self.sides = trials.sides()
        self._differing = sorted(
            (e for e in trials.done if not e.agrees), key=lambda e: e.sketch.area
        )
        # For each step, the trials that show it, the smallest first.
        self._showing: dict[str, list[Trial]] = {step: [] for step in STEPS}
        self._slight: list[Trial] = []
        self._unexplained: list[tuple[Trial, str]] = []
        self.mended = self.tried = 0
        self.examples: list[Example] = []
        self._find_steps()
        self.steps = [step for step in STEPS if self._showing[step]]
        self._mender = mending.Mender(self.sides, self.steps)
        for trial in self._differing:
            if why := self._why_unexplained(trial):
                self._unexplained.append((trial, why))

    def _find_steps(self) -> None:
        slight = self._slight
        for trial in self._differing:
            if trial.port and trial.original:
                for step in contrast.steps(trial.port, trial.original, self.sides):
                    self._showing[step].append(trial)
                error = contrast.filter_error(trial.port, trial.original, trial.sketch.planes())
                if error > contrast.MOST_BY_ROUNDING:
                    self._showing["filter"].append(trial)
                elif error:
                    slight.append(trial)
        # An enlargement may show only how two filters round, which is the least of it.
        self._showing["filter"] = self._showing["filter"] or slight

    def _is_rounding(self, trial: Trial) -> bool:
        """Whether both sides are the same correct uint8 resize, with ties or axes taken unalike."""
        assert trial.original is not None
        rounds = trial.original.arithmetic.rounds
        if trial.gap is None or trial.gap.largest > contrast.MOST_BY_ROUNDING:
            return False
        usual = median(each.gap.share for each in self._all if each.gap)
        allowed = ROUNDED_ONCE if rounds is Rounds.ONCE else FEW
        return rounds is not Rounds.NEVER and (bool(self.steps) or usual <= allowed)

    def _why_unexplained(self, trial: Trial) -> str:
        if trial.results is None:
            return f"the port {trial.failure}"
        original = trial.results[1]
        if not (trial.port and trial.original):
            # Taps cannot be measured where values are clamped, or where there are too many.
            sides = [
                s for s, p in zip(self.sides, (trial.port, trial.original), strict=True) if not p
            ]
            is_measured = all(any(e.measured for e in s.pipelines.values()) for s in sides)
            if is_measured and "filter" in self.steps and trial.gap and trial.gap.is_finite:
                return ""
            whose = (
                "either"
                if len(sides) == 2
                else "the port's"
                if trial.original
                else "the original's"
            )
            return f"no resize, crop, padding and normalization gives {whose} result"
        showing = [*self._slight, *(each for step in self.steps for each in self._showing[step])]
        if not any(trial is each for each in showing):
            return "" if self._is_rounding(trial) else "the results differ, but no step does"
        self.tried += 1
        mended = self._mender.mended(trial.port, trial.original, self.steps)
        if not mending.gives(mended.run(trial.sketch.planes()), original, trial.original):
            return "with all the fixes, the fitted port still does not give the original's result"
        self.mended += 1
        return ""

    def _difference(self, step: str) -> Difference:
        trial = self._showing[step][0]
        assert trial.port is not None
        assert trial.original is not None
        assert trial.results is not None
        port, original = trial.results
        if others := [each for each in self.steps if each != step]:
            alone = self._mender.mended(trial.port, trial.original, others).run(
                trial.sketch.planes()
            )
            # Steps that go together, as a size and its crop, may show nothing apart.
            port = port if mending.gives(alone, original, trial.original) else alone
        self.examples.append(Example(step, trial, port, original))
        error, seen = gap(port, original, trial.original), []
        if step in ("size", "crop", "pad"):
            ours, theirs = (words.steps(each)[step] for each in (trial.port, trial.original))
            seen.append(f"the port has {ours}; the original has {theirs}")
        if error is None:
            seen.append(f"the shape is {port.shape}, not {original.shape}")
        return Difference(
            step=step,
            image=trial.sketch.size,
            shown_by=len(self._showing[step]),
            error=error,
            seen="; ".join(seen),
            fix=fixes.fix(step, self.sides, trial.sketch, self._library),
        )

    def differences(self) -> list[Difference]:
        found = [self._difference(step) for step in self.steps]
        for trial, why in self._unexplained[:1]:
            if trial.results:
                port, original = trial.results
                self.examples.append(Example(UNEXPLAINED, trial, port, original))
                why += "" if trial.gap else f"; the shape is {port.shape}, not {original.shape}"
            count, size = len(self._unexplained), trial.sketch.size
            found.append(
                Difference(step=UNEXPLAINED, image=size, shown_by=count, error=trial.gap, seen=why)
            )
        return found

    def example(self, step: str) -> Sketch | None:
        return next((trial.sketch for trial in self._showing[step]), None)


def _described(who: Callee, side: Side, judge: _Judge) -> Described:
    steps = {step: side.describe(step, judge.example(step)) for step in STEPS}
    return Described(
        name=who.text, about=who.about, library=who.library, dtype=who.dtype, steps=steps
    )


def _notes(trials: Trials, port: Callee, original: Callee) -> list[str]:
    notes = []
    for sketch, how in list(trials.refused.items())[:1]:
        sizes = ", ".join(words.size(each.size) for each in trials.refused)
        notes.append(f"Left out: {sizes}. On {words.size(sketch.size)} the original {how}.")
    if port.dtype != original.dtype:
        notes.append(f"The port returns {port.dtype}, and the original {original.dtype}.")
    assert trials.shapes is not None
    assert trials.first is not None
    if trials.shapes[0] != trials.shapes[1] and trials.first[0].shape == trials.first[1].shape:
        notes.append("The port's shape {} was read as the original's, {}.".format(*trials.shapes))
    return notes


def compare(port_text: str, original_text: str, timeout: float) -> tuple[Comparison, list[Example]]:
    """Raises UsageError if either cannot be run."""
    port_words = callee.arguments(port_text, may_be_processor=False)
    original_words = callee.arguments(original_text, may_be_processor=True)
    with (
        Callee(port_text, port_words, timeout) as port,
        Callee(original_text, original_words, timeout) as original,
    ):
        port.wait_until_loaded()
        original.wait_until_loaded()
        return compare_callees(port, original)


def compare_callees(port: Callee, original: Callee) -> tuple[Comparison, list[Example]]:
    trials = Trials(port, original)
    trials.run_all()
    judge = _Judge(trials, port.library)
    differences = judge.differences()
    found = Comparison(
        differs=[each.step for each in differences],
        port=_described(port, judge.sides[0], judge),
        original=_described(original, judge.sides[1], judge),
        images=[each.sketch.size for each in trials.done],
        error=_overall([each.gap for each in trials.done if each.gap]),
        differences=differences,
        mended=judge.mended,
        tried=judge.tried,
        notes=_notes(trials, port, original),
    )
    assert trials.first is not None
    first = next(each for each in trials.done if not each.failure)
    return found, judge.examples or [Example("", first, *trials.first)]
