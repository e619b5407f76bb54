"""Which of a query's answers are kept when it has too many."""

from __future__ import annotations

from typing import Any

from mplint.flow.values import (
    UNKNOWN,
    Bound,
    Class,
    Constant,
    Container,
    Frame,
    Function,
    Gap,
    Instance,
    Object,
    Tensor,
    Term,
    Value,
)

#: Answers that one query keeps: of frames and nodes, and of values.
MAX_ANSWERS, MAX_VALUES = 2_000, 120
MAX_CONSTANTS = 16
#: Of objects that are made at one place but in different frames.
MAX_ALIKE = 5


def capped(answers: dict[Any, Any]) -> dict[Any, Any]:
    kept: dict[Any, Any] = {}
    alike: dict[object, int] = {}
    for answer, detail in answers.items():
        kind, most = _kind(answer)
        alike[kind] = count = alike.get(kind, 0) + 1
        if count <= most and (
            len(kept) < MAX_VALUES or kind is Gap or (len(kept) < MAX_ANSWERS and _is_spared(answer))
        ):
            kept[answer] = detail
        elif kind is Constant:
            kept.setdefault(UNKNOWN, None)
    return kept


def _is_spared(answer: Any) -> bool:
    """Functions that pickle cannot name are what the rules look for, and a family of classes is kept whole."""
    if type(answer) is Function:
        return answer.scope.kind == "lambda" or answer.scope.enclosing_function is not None
    return type(answer) in (Class, Bound) or not isinstance(answer, Value)


def _kind(answer: Any) -> tuple[object, int]:
    """What makes answers alike, and how many such to keep."""
    kind = type(answer)
    if kind is Instance:
        return (answer.cls.scope, answer.call and answer.call.site), MAX_ALIKE
    if kind is Container or kind is Object:
        return (answer[0], answer.call.site), MAX_ALIKE
    if kind is Constant or kind is Term:
        return Constant, MAX_CONSTANTS
    if kind is Function or kind is Tensor:
        return answer[0], MAX_ALIKE
    if kind is Bound:
        return answer.function.scope, 2 * MAX_ALIKE
    if kind is Frame and answer.call:
        return (answer.scope, answer.call.site), 4 * MAX_ALIKE
    return kind, MAX_ANSWERS
