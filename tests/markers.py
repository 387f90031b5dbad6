"""Tests that need more than Python and a C++ compiler run only when `-m` asks for their marker."""

import ast

import pytest

ON_REQUEST = {
    "acl": "qemu, and the program that .ci/setup-acl builds",
    "asan": "GCC's AddressSanitizer",
    "browser": "Chromium and Playwright",
    "converters": "the extras onnx and openvino",
    "dfdx": "cargo, and the program opconform-dfdx on PATH",
    "ggml": "the extra ggml, which pip builds from source",
    "interchange": "actionlint, git and downloads",
    "limits": "24 GiB of memory",
    "models": "the extras transformers and onnx, and downloads from Hugging Face",
    "nvrtc": "NVIDIA's runtime compiler",
    "opencl": "the extra opencl, an OpenCL driver, and Arm Compute Library 20.08",
    "rust": "cargo",
    "vulkan": "a build of ggml for Vulkan, in the folder that GGML_LIB names",
}


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out of the fast tests")
    for name, needs in ON_REQUEST.items():
        config.addinivalue_line("markers", f"{name}: runs only if -m names it; needs {needs}")


def asked_for(node, negated=False):
    """The names in an expression, but for those that it negates."""
    if isinstance(node, ast.Name):
        return set() if negated else {node.id}
    negated ^= isinstance(node, ast.UnaryOp)
    return {name for child in ast.iter_child_nodes(node) for name in asked_for(child, negated)}


def pytest_collection_modifyitems(config, items):
    try:
        asked = asked_for(ast.parse(config.getoption("markexpr").strip()))
    except SyntaxError:  # pytest says what is wrong with it
        asked = set()
    kept, left_out = [], []
    for item in items:
        needs = {marker.name for marker in item.iter_markers()} & ON_REQUEST.keys()
        (kept if needs <= asked else left_out).append(item)
    config.hook.pytest_deselected(items=left_out)
    items[:] = kept


def pytest_terminal_summary(terminalreporter, exitstatus):
    if exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
        terminalreporter.line(f"These markers run only if -m names them: {', '.join(ON_REQUEST)}")
