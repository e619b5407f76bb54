"""Pieces of facts as JSON, for the cache and for worker processes."""

from __future__ import annotations

import json
from typing import Any

from mplint.ir.facts import Node, Op, Parameter, Piece, Scope

_OPS = {op.value: op for op in Op}


def encode(piece: Piece) -> bytes:
    """One line. Nodes and scopes refer to each other by position, and those around the piece come first."""
    outer_nodes, outer_scopes = piece.surroundings()
    at: dict[object, int] = {node: index for index, node in enumerate([*outer_nodes, *piece.nodes])}
    at.update((scope, index) for index, scope in enumerate([*outer_scopes, *piece.scopes]))
    at[None] = 0
    scopes = [
        (
            scope.kind,
            scope.name,
            at[scope.parent],
            scope.body_row,
            at[scope.definition],
            [at[param] for param in scope.params],
            {name: at[binding] for name, binding in scope.names.items()},
            [at[call] for call in scope.decorators],
            at[scope.annotation],
        )
        for scope in piece.scopes
    ]
    position = at.__getitem__
    nodes = [
        (n.op, n.text, [*map(position, n.parts)], at[n.scope], at[n.guard], n.range, n.keywords or n.value)
        for n in piece.nodes
    ]
    return json.dumps([scopes, nodes], separators=(",", ":"), check_circular=False).encode()


def decode(data: bytes, piece: Piece) -> None:
    """Fill an empty piece."""
    nodes, scopes = piece.surroundings()
    first_node, first_scope = len(nodes), len(scopes)
    scope_rows: list[Any]
    scope_rows, node_rows = json.loads(data)
    for kind, name, parent, body_row, *_ in scope_rows:
        scopes.append(Scope(kind, name, scopes[parent] if scopes else None, piece.module))
        scopes[-1].body_row = body_row
    for (op, text, _, scope, guard, where, extra), order in zip(node_rows, piece.orders, strict=False):
        kind = Parameter if op == Op.PARAM else Node
        node = kind(_OPS[op], text, [], scopes[scope], nodes[guard] if guard else None, tuple(where), order)
        if type(extra) is list:
            node.keywords = tuple(extra)
        else:
            node.value = extra
        nodes.append(node)
    piece.nodes, piece.scopes = nodes[first_node:], scopes[first_scope:]
    for node, row in zip(piece.nodes, node_rows, strict=True):
        if row[2]:
            node.parts = [nodes[part] for part in row[2]]
    for scope, (*_, definition, params, names, decorators, annotation) in zip(piece.scopes, scope_rows, strict=True):
        scope.definition = nodes[definition]
        scope.definition.body = scope
        scope.params = [nodes[param] for param in params]
        scope.names = {name: nodes[binding] for name, binding in names.items()}
        scope.decorators = [nodes[call] for call in decorators]
        scope.annotation = nodes[annotation] if annotation else None
