"""Scaled dot-product attention, and the fused form of it that AOTAutograd leaves for a CPU."""

import math
from collections.abc import Callable
from typing import Any

from ingot._native import Combiner, DType, Term
from ingot._torch.operators.random import dropped
from ingot._torch.sizes import Size
from ingot._torch.table import Call, arguments_of, translates


def has_dropout(position: int) -> Callable[[Any], bool]:
    return lambda node: bool(arguments_of(node)[position] != 0)


def refuses_dropout(position: int) -> Callable[[Any], str | None]:
    return lambda node: "with dropout" if has_dropout(position)(node) else None


def in_groups(x: Term, groups: Size) -> Term:
    """Splits the axis of heads, unless it broadcasts."""
    *batch, heads, rows, columns = x.shape
    return x.reshape([*batch, *((1, 1) if heads == 1 else (groups, heads // groups)), rows, columns])


def scaled_query(query: Term, scale: Any) -> tuple[Term, float]:
    """Returns the query, and the part of the scale that is a constant."""
    depth = query.shape[-1]
    if scale is None and isinstance(depth, int):
        return query, 1 / math.sqrt(max(depth, 1))
    if scale is None:
        return query / query.like(depth).sqrt(), 1.0
    return (query, float(scale)) if isinstance(scale, int | float) else (query * scale, 1.0)


def attend(query: Term, key: Term, value: Term, mask: Term | None, is_causal: bool, scale: Any) -> Term:
    query, factor = scaled_query(query, scale)
    keep, bias = query.builder.term(True, DType.bool), query.like(0)
    if mask is not None:
        keep, bias = (mask, bias) if mask.dtype == DType.bool else (keep, query.like(mask))
    # PyTorch lines the first query up with the first key, and Graph IR the last with the last.
    is_square = query.shape[-2] == key.shape[-2]
    if is_causal and not is_square:
        keep = keep & (key.positions(-2).move_axis(-2, -1) <= query.positions(-2))

    rank = max(term.rank for term in (query, key, value, keep, bias))
    operands = [term.with_rank(rank) for term in (query, key, value, keep, bias)]
    heads, key_heads, value_heads = (term.shape[-3] if rank > 2 else 1 for term in operands[:3])
    is_grouped = heads != 1 and not all(count in (1, heads) for count in (key_heads, value_heads))
    if is_grouped and key_heads == value_heads:
        operands = [in_groups(term, key_heads) for term in operands]
    elif is_grouped:
        operands[1:3] = [term.repeat_heads(heads) for term in operands[1:3]]
    query, key, value, keep, bias = operands
    result = query.attention(
        key,
        value,
        keep,
        bias,
        scale=factor,
        causal=is_causal and is_square,
        zeroes_empty_rows=mask is not None,
    )
    return result if result.rank == rank else result.reshape([*result.shape[:-4], heads, *result.shape[-2:]])


def with_heads_of(query: Term, x: Term) -> Term:
    """Repeats the keys or values that groups of heads share."""
    return x.repeat_heads(query.shape[-3]) if min(query.rank, x.rank) > 2 and query.shape[-3] != 1 else x


def scores_of(query: Term, key: Term, mask: Term | None, is_causal: bool, scale: Any) -> Term:
    query, factor = scaled_query(query.widened(), scale)
    scores = query @ with_heads_of(query, key.widened()).move_axis(-2, -1) * factor
    if mask is not None:
        scores = scores.where(mask, -math.inf) if mask.dtype == DType.bool else scores + mask
    return scores.where(scores.positions(-1) <= scores.positions(-2), -math.inf) if is_causal else scores


def log_normalizers(query: Term, key: Term, mask: Term | None, is_causal: bool, scale: Any) -> Term:
    """Returns the logarithm of what each query's softmax divides by."""
    scores = scores_of(query, key, mask, is_causal, scale)
    return scores.log_sum_exp([scores.rank - 1])


@translates("scaled_dot_product_attention", draws=has_dropout(4))
def attention(
    call: Call,
    query: Term,
    key: Term,
    value: Term,
    mask: Term | None,
    dropout: float,
    is_causal: bool,
    scale: Any,
    groups: bool,
) -> Term:
    whole = attend(query, key, value, mask, is_causal, scale)
    if not has_dropout(4)(call.node):
        return whole
    # Dropout needs the weights written out. A query that sees no key gets zeros.
    scores = scores_of(query, key, mask, is_causal, scale)
    is_empty = scores.reduce(Combiner.max, [-1]).equals(-math.inf)
    weights = scores.where(~is_empty, 0).softmax(axis=scores.rank - 1).where(~is_empty, 0)
    result = dropped(weights, dropout)[0] @ with_heads_of(query, value.widened())
    return result.cast(whole.dtype).if_training(whole)


@translates("_scaled_dot_product_flash_attention_for_cpu", unless=refuses_dropout(3), draws=has_dropout(3))
def flash_attention(
    call: Call,
    query: Term,
    key: Term,
    value: Term,
    dropout: float,
    is_causal: bool,
    mask: Term | None,
    scale: Any,
) -> list[Term | None]:
    normalizers = log_normalizers(query, key, mask, is_causal, scale) if call.wants(1) else None
    return [attend(query, key, value, mask, is_causal, scale), normalizers]


@translates(
    "_scaled_dot_product_flash_attention_for_cpu_backward", unless=refuses_dropout(6), draws=has_dropout(6)
)
def flash_attention_backward(
    call: Call, adjoint: Term, query: Term, key: Term, value: Term, *rest: Any
) -> list[Term]:
    is_causal, mask, scale = rest[3:]

    def forward(query: Term, key: Term, value: Term) -> Term:
        return attend(query, key, value, mask, is_causal, scale)

    return call.builder.pull_back(forward, [query, key, value], adjoint)
