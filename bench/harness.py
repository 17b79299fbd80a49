"""What a benchmark case is, and how its arms are checked and timed."""

import functools
import math
import statistics
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from timing import Timer

Inputs = dict[str, Any]
Call = Callable[..., Any]


def relative_error(actual: Any, expected: Any) -> float:
    """The largest difference over the largest expected magnitude, of a tensor or the worst of a tuple."""
    if isinstance(expected, tuple):
        return max(relative_error(*pair) for pair in zip(actual, expected, strict=True))
    if actual.shape != expected.shape:
        return math.inf
    exact = expected.float()
    error = float((actual.float() - exact).abs().max() / exact.abs().max().clamp_min(1e-30))
    return math.inf if math.isnan(error) else error


def compiled(function: Call, **options: Any) -> Call:
    """`function` under torch.compile, specialised to each case's shapes."""

    @functools.cache
    def compile_once() -> Any:  # importing the compiler takes seconds, which a run without this arm is spared
        torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 4096
        # Inductor times its kernels' configs, which a `--check` on a shared GPU must not settle for later runs.
        torch._inductor.config.autotune_local_cache = False
        return torch.compile(function, dynamic=False, fullgraph=True, **options)

    return lambda *positional, **named: compile_once()(*positional, **named)


@dataclass
class Arm:
    variants: Sequence[Call]
    """Such as a Triton kernel's configs. The fastest that is correct counts."""
    convert: Callable[..., Inputs] = dict
    """Turns the case's inputs into this arm's, outside the timing."""


@dataclass
class Case:
    name: str
    inputs: Callable[[], Inputs]
    """Makes the arguments, which the reference and the arms take by name."""
    reference: Call
    arms: Mapping[str, Call | Arm]
    """Ours have names that start with "warptune"."""
    problems: Sequence[Mapping[str, str | int | bool]] = ()
    """What `--tune` tunes: "op", with dimensions and options."""
    bytes: int = 0
    flops: int = 0
    in_l2: Collection[str] = ()
    """Inputs that all calls share. Each call has its own copy of the other tensors."""
    vary: Callable[[Inputs, int], Inputs] = lambda inputs, number: inputs
    """Changes the inputs of the number-th timed call, as to send it to another part of a shared tensor."""
    error: Callable[[Any, Any], float] = relative_error
    tolerance: float = 0.01
    accuracy: Mapping[str, Callable[[Any, Any], float]] = field(default_factory=dict)
    """Further figures from the actual and the expected result, which are only reported."""


@dataclass
class Result:
    arm: str
    error: float = math.nan
    us: float = math.nan
    alone_us: float = math.nan
    failure: str = ""
    accuracy: dict[str, float] = field(default_factory=dict)
    correct: list[tuple[Call, float, dict[str, float]]] = field(default_factory=list)
    inputs: Inputs = field(default_factory=dict)


def check(case: Case, arms: Collection[str]) -> list[Result]:
    """Runs each variant once against the reference, which also compiles it."""
    torch.manual_seed(0)
    inputs = case.inputs()
    expected = case.reference(**_cloned(inputs))
    return [_check_arm(case, name, inputs, expected) for name in arms]


def measure(case: Case, results: Sequence[Result], timer: Timer) -> None:
    """Fills in the times of the arms that were correct."""
    timer.make_room()
    graphs = []
    for result in results:
        if not result.correct:
            continue
        count = timer.copies(max(case.bytes, _size(case, result)))
        copies = [case.vary(_cloned(result.inputs, case.in_l2), number) for number in range(count)]
        call, result.error, result.accuracy = result.correct[0]
        if len(result.correct) > 1:
            trials = timer.take_turns([timer.capture(call, copies) for call, *_ in result.correct], rounds=3)
            call, result.error, result.accuracy = result.correct[trials.index(min(trials))]
        graphs += [timer.capture(call, copies), timer.capture(call, copies, apart=True)]
    times = iter(timer.take_turns(graphs))
    for result in results:
        if result.correct:
            result.us, result.alone_us = next(times), next(times)


def speedups(results: Sequence[Result]) -> tuple[float, float] | None:
    """Our first arm's speed over the fastest peer: back to back, and alone."""
    ours = [result for result in results if result.correct and is_ours(result.arm)]
    peers = [result for result in results if result.correct and not is_ours(result.arm)]
    if not ours or not peers:
        return None
    return min(p.us for p in peers) / ours[0].us, min(p.alone_us for p in peers) / ours[0].alone_us


def summary(pairs: Sequence[tuple[float, float]]) -> str:
    chained, alone = (f"{statistics.geometric_mean(s):.2f} (least {min(s):.2f})" for s in zip(*pairs, strict=True))
    return f"speed over the fastest peer, geometric mean of {len(pairs)}: {chained}; alone: {alone}"


def is_ours(arm: str) -> bool:
    return arm.startswith("warptune")


def _check_arm(case: Case, name: str, inputs: Inputs, expected: Any) -> Result:
    given = case.arms[name]
    arm = given if isinstance(given, Arm) else Arm([given])
    result = Result(name, inputs=arm.convert(**inputs))
    for call in arm.variants:
        try:
            actual = call(**_cloned(result.inputs))
            result.error = case.error(actual, expected)
            result.accuracy = {figure: of(actual, expected) for figure, of in case.accuracy.items()}
        except Exception as error:  # peers refuse shapes in many ways, and the other arms should go on
            result.failure = f"{type(error).__name__}: {str(error).strip().splitlines()[:1]}"
            continue
        if result.error <= case.tolerance:
            result.correct.append((call, result.error, result.accuracy))
        else:
            result.failure = f"the error is over {case.tolerance:g}"
    if result.correct:
        result.failure = ""
    return result


def _size(case: Case, result: Result) -> int:
    return sum(v.nbytes for name, v in result.inputs.items() if isinstance(v, Tensor) and name not in case.in_l2)


def _cloned(inputs: Inputs, shared: Collection[str] = ()) -> Inputs:
    return {name: v.clone() if isinstance(v, Tensor) and name not in shared else v for name, v in inputs.items()}
