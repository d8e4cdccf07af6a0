"""Products of matrices."""

from ingot._native import Term
from ingot._torch.operators.elementwise import scaled
from ingot._torch.sizes import Number
from ingot._torch.table import Call, enter_all, translates


@translates("matmul mm.default bmm.default mv dot")
def matmul(_: Call, x: Term, y: Term) -> Term:
    return x @ y


@translates("linear")
def linear(call: Call, x: Term, weight: Term, bias: Term | None) -> Term:
    y = matmul(call, x, weight.move_axis(0, -1))
    return y if bias is None else y + bias


@translates("addmm.default baddbmm.default")
def add_product(call: Call, addend: Term, x: Term, y: Term, beta: Number, alpha: Number) -> Term:
    product = scaled(x @ y, alpha)
    return product if beta == 0 else product + scaled(addend, beta)


enter_all({"linalg_det": lambda _, x: x.determinant()})
