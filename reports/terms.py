"""The words of a page, for a reader who has not opened the manual."""

import re

TERMS = {
    "target": "what was checked: a kernel, a program, a library or a converter",
    "operator": "one function, such as pad or interpolate",
    "mode": "a named variant of an operator, such as reflect or bilinear",
    "dtype": "the type of an array's elements, such as float32",
    "rank": "the number of an array's axes. An image batch of (N, C, H, W) has rank 4",
    "layout": "how an array lies in memory. A dense one is row-major, with no gaps",
    "case": "one call, with its shapes, dtype, layout and data. Its id holds all of that",
    "tier": "a size of the generated cases: quick for every commit, full for a nightly run",
    "seed": "the number from which the cases' shapes and data are drawn",
    "sample": "a few of the selected cases, for a target that is slow on each",
    "search": "fresh cases, drawn after the usual ones for as long as was allowed",
    "spec": "opconform's own statement of what each operator does",
    "rule": "one numbered part of the spec. The command opconform spec RULE prints it",
    "quirk": "a rule for calls on which PyTorch contradicts itself, which allows several answers",
    "pass": "the target agrees with PyTorch, or refuses a call that PyTorch refuses too",
    "excused": "not PyTorch's own result, but one that a rule allows. It does not fail the run",
    "fail": "a wrong result, an error on a valid call, or damage to memory",
    "unsupported": "the target declined the call, so nothing is known of it",
    "not_run": "given up after too many crashes or hangs, so nothing is known of it",
    "finding": "one fault, with all the cases that show it",
    "cause": "why it goes wrong, as found by experiments on the target",
    "error": "how far off a result is. A kernel's is measured on floats between -1 and 1",
    "bound": "the largest error that rounding can cause in a correct kernel",
    "tap": "one input element that an output reads, with its weight",
    "hidden by": "sizes at which the fault never showed, which is why other tests miss it",
    "replay": "a command that runs a failing case again",
    "workaround": "what a user of the library can do today, without changing the library",
    "baseline": "a file of findings that are accepted. They are KNOWN, and do not fail the run",
    "cell": "the cases of one operator, mode and dtype",
    "edition": "a numbered stage of opconform's cases. A later one only adds to them",
    "advice": "a failure that only an edition newer than the baseline's shows",
    "sweep": "a run of every pair of sizes up to a limit",
    "pair": "an input length with an output length, a pad amount or a window",
    "route": "a way to ship a model: an exporter with a runtime, or any other target",
    "exporter": "what turns a PyTorch module into a graph",
    "runtime": "what runs an exported graph",
    "tolerance": "the largest error of a whole model that counts as agreement. The user sets it",
    "mended": "exported inside the written fix, which replaces wrong calls by equivalents",
    "port": "the image pipeline that is checked",
    "original": "the image pipeline that the port should equal",
    "level": "one step of a uint8 pixel, which runs from 0 to 255",
}


def _named(text: str) -> set[str]:
    words = set(re.findall(r"hidden by|\w+", text.lower()))
    return {term for term in TERMS if {term, f"{term}s"} & words}


def used(html: str) -> dict[str, str]:
    """Those that occur in the text of a page, or in what these mean."""
    named = _named(re.sub("<[^>]*>", " ", html))
    named |= _named(" ".join(TERMS[term] for term in named))
    return {term: meaning for term, meaning in TERMS.items() if term in named}
