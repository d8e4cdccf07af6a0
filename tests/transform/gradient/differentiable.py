"""Programs in explicit text, one for each way in which a value can travel. Each gives a vector `y`."""

from dataclasses import dataclass

VECTOR = "f64[3]"
UNARY = f"fn({VECTOR}) -> ({VECTOR})"
COUNTED = f"fn(i64[], {VECTOR}) -> ({VECTOR})"

PRELUDE = """
  always = constant(value = bool[] {true})
  none = constant(value = i64[] {0})
  one = constant(value = i64[] {1})
  zero = constant(value = f64[3] {0})
"""

DATA = """
data List { Nil, Cons(f64[3], data(List)) }
data Tree { Leaf(i64[], f64[?]), Node(data(Tree), data(Tree)) }
data Box { Empty, Full(fn(f64[3]) -> (f64[3])) }
"""


@dataclass(frozen=True)
class Case:
    body: str
    needs_tape: bool = False
    needs_list: bool = False

    def text(self, more_inputs=""):
        """The result is the sum of sin(y), so that no derivative vanishes."""
        return f"""ingot 1
        {DATA}
        function main(x: f64[3], w: f64[3], rows: f64[n, 3], flag: bool[], count: i64[]{more_inputs}) {{
          {PRELUDE}
          {self.body}
          wave = sin(y)
          total = reduce_sum(wave, axes = [0])
          loss = reshape(total, shape = [])
          return loss
        }}"""


ROW = """
    sliced = slice(rows, starts = [t, 0], steps = [1, 1], shape = [1, 3])
    row = reshape(sliced, shape = [3])
"""

SUM_OF_STACK = """
  sums = reduce_sum(squares, axes = [0])
  flat = reshape(sums, shape = [3])
"""

# Calls `step`, `count` times over. The count is an input, so no evaluation can unroll it.
REPEAT = f"""
  repeat = closure(types = [{COUNTED}], recursive = true) (self: {COUNTED}, left: i64[], state: {VECTOR}) {{
    done = less_equal(left, none)
    end = if(done) {{ yield state }} {{
      fewer = subtract(left, one)
      stepped = call(step, state)
      again = call(self, fewer, stepped)
      yield again
    }}
    yield end
  }}
"""

STEP = f"""
  step = closure(types = [{UNARY}]) (given: {VECTOR}) {{
    scaled = multiply(given, w)
    bent = tanh(scaled)
    moved = add(bent, x)
    yield moved
  }}
"""

FOLD_LIST = f"""
  fold = closure(types = [fn(data(List)) -> ({VECTOR})], recursive = true)
      (rest_of: fn(data(List)) -> ({VECTOR}), items: data(List)) {{
    folded = match(items) {{ yield x }} (item: {VECTOR}, rest: data(List)) {{
      later = call(rest_of, rest)
      both = multiply(item, later)
      mixed = add(both, w)
      curved = sin(mixed)
      yield curved
    }}
    yield folded
  }}
"""

FOLD_TREE = f"""
  walk = closure(types = [fn(data(Tree)) -> ({VECTOR})], recursive = true)
      (self: fn(data(Tree)) -> ({VECTOR}), at: data(Tree)) {{
    value = match(at, opened = [length]) (word: i64[], extra: f64[length]) {{
      embedded = gather(rows, word, axis = 0)
      squared = multiply(extra, extra)
      size = reduce_sum(squared, axes = [0])
      leaf = add(embedded, size)
      yield leaf
    }} (left: data(Tree), right: data(Tree)) {{
      a = call(self, left)
      b = call(self, right)
      weighted = multiply(a, w)
      merged = add(weighted, b)
      node = tanh(merged)
      yield node
    }}
    yield value
  }}
"""

CASES = {
    "straight line": Case("""
      a = multiply(x, w)
      b = multiply(a, a)
      y = add(b, x)
    """),
    "independent": Case("y = exp(zero)"),
    "branch": Case("""
      a = exp(x)
      y, unused = if(flag) {
        b = multiply(a, w)
        yield b, a
      } { yield a, zero }
    """),
    "branches of different shapes": Case("""
      chosen = if(flag, joins = [k]) {
        scaled = multiply(rows, w)
        yield scaled
      } {
        single = reshape(x, shape = [1, 3])
        yield single
      }
      squares = multiply(chosen, chosen)
    """ + SUM_OF_STACK + "y = add(flat, x)"),
    "recurrence": Case("""
      symbol t: [0, n - 1]
      going, y = loop(always, x, count = n, turn = t) (go: bool[], state: f64[3]) {
    """ + ROW + """
        scaled = multiply(state, w)
        mixed = add(scaled, row)
        next = tanh(mixed)
        yield go, next
      }
    """),
    "carried values swap": Case("""
      symbol t: [0, n - 1]
      going, y, other, steps = loop(always, x, zero, none, count = n, turn = t)
          (go: bool[], a: f64[3], b: f64[3], i: i64[]) {
        row = gather(rows, i, axis = 0)
        whole = reduce_sum(rows, axes = [0, 1])
        size = reshape(whole, shape = [])
        scaled = multiply(row, size)
        product = multiply(a, scaled)
        mixed = add(product, w)
        next = sin(mixed)
        j = add(i, one)
        yield go, b, next, j
      }
    """),
    "loop that breaks and stacks": Case("""
      symbol t: [0, 99]
      going, last, steps, stack, same = loop(always, x, none, count = 100, turn = t, stacks = [turns])
          (go: bool[], state: f64[3], i: i64[]) {
        scaled = multiply(state, w)
        next = cos(scaled)
        j = add(i, one)
        more = less(j, count)
        yield more, next, j, scaled, w
      }
      squares = multiply(stack, same)
    """ + SUM_OF_STACK + "y = multiply(flat, last)"),
    "loop in a branch in a loop": Case("""
      symbol t: [0, n - 1]
      symbol u: [0, t - 1]
      going, y = loop(always, x, count = n, turn = t) (go: bool[], state: f64[3]) {
    """ + ROW + """
        next = if(flag) {
          on, inner = loop(always, state, count = t, turn = u) (still: bool[], v: f64[3]) {
            scaled = multiply(v, row)
            mixed = add(scaled, w)
            bent = sin(mixed)
            yield still, bent
          }
          yield inner
        } {
          product = multiply(state, row)
          yield product
        }
        yield go, next
      }
    """),
    "helper functions": Case(STEP + """
      cell = reference(x, content = f64[3])
      first = call(step, w)
      write(cell, first)
      held = read(cell)
      y = call(step, held)
    """),
    "growing loop": Case("""
      start = reshape(x, shape = [1, 3])
      symbol t: [0, n - 1]
      going, grown, stack = loop(always, start, count = n, turn = t, joins = [k], stacks = [turns])
          (go: bool[], all: f64[k, 3]) {
    """ + ROW + """
        scaled = multiply(all, w)
        longer = concat(scaled, sliced, axis = 0)
        product = multiply(row, x)
        yield go, longer, product
      }
      together = concat(grown, stack, axis = 0)
      squares = multiply(together, together)
    """ + SUM_OF_STACK + "y = add(flat, x)", needs_list=True),
    "tail recursion": Case(STEP + REPEAT + "y = call(repeat, count, x)", needs_tape=True),
    "loop in a recursive function": Case("""
      step = closure(types = [fn(f64[3]) -> (f64[3])]) (given: f64[3]) {
        symbol t: [0, n - 1]
        going, last = loop(always, given, count = n, turn = t) (go: bool[], h: f64[3]) {
    """ + ROW + """
          scaled = multiply(h, w)
          mixed = add(scaled, row)
          next = sin(mixed)
          yield go, next
        }
        yield last
      }
    """ + REPEAT + "y = call(repeat, count, x)", needs_tape=True),
    "value used in a loop and after it": Case(STEP + REPEAT + """
      first = call(repeat, count, x)
      symbol t: [0, n - 1]
      going, last = loop(always, first, count = n, turn = t) (go: bool[], h: f64[3]) {
        next = multiply(h, w)
        yield go, next
      }
      y = add(last, w)
    """, needs_tape=True),
    "closures that a loop composes": Case(STEP + f"""
      symbol t: [0, n - 1]
      going, composed = loop(always, step, count = n, turn = t) (go: bool[], inner: {UNARY}) {{
        {ROW}
        captured = multiply(row, w)
        outer = closure(types = [{UNARY}]) (v: f64[3]) {{
          partial = call(inner, v)
          product = multiply(partial, captured)
          sum = add(product, v)
          yield sum
        }}
        yield go, outer
      }}
      once = call(composed, x)
      y = call(composed, once)
    """, needs_tape=True),
    "function in a data type": Case(STEP + f"""
      box = if(flag) {{
        full = construct(step, type = data(Box), constructor = "Full")
        yield full
      }} {{
        empty = construct(type = data(Box), constructor = "Empty")
        yield empty
      }}
      y = match(box) {{ yield w }} (held: {UNARY}) {{
        result = call(held, w)
        yield result
      }}
    """, needs_tape=True),
    "references": Case("""
      first = reference(x, content = f64[?])
      second = reference(w, content = f64[?])
      turns = reference(none, content = i64[])
      step = closure(types = [fn(f64[3]) -> (f64[3])]) (given: f64[3]) {
        cell = if(flag) { yield first } { yield second }
        old = read(cell, opened = [k])
        sized = reshape(old, shape = [3])
        product = multiply(sized, given)
        new = cos(product)
        write(cell, new)
        back = read(cell, opened = [l])
        same = reshape(back, shape = [3])
        so_far = read(turns)
        more = add(so_far, one)
        write(turns, more)
        weight = cast(more, to = f64)
        moved = multiply(same, weight)
        yield moved
      }
    """ + REPEAT + """
      last = call(repeat, count, w)
      left_over = read(first, opened = [m])
      kept = reshape(left_over, shape = [3])
      y = multiply(last, kept)
    """, needs_tape=True),
    "list": Case(FOLD_LIST + """
      nil = construct(type = data(List), constructor = "Nil")
      start = construct(zero, nil, type = data(List), constructor = "Cons")
      symbol t: [0, n - 1]
      going, list = loop(always, start, count = n, turn = t) (go: bool[], tail: data(List)) {
    """ + ROW + """
        scaled = multiply(row, w)
        longer = construct(scaled, tail, type = data(List), constructor = "Cons")
        yield go, longer
      }
      y = call(fold, list)
    """, needs_tape=True),
    "tree that shares its branches": Case(FOLD_TREE + """
      start = construct(none, x, type = data(Tree), constructor = "Leaf")
      symbol t: [0, n - 1]
      going, tree = loop(always, start, count = n, turn = t) (go: bool[], smaller: data(Tree)) {
        position = dims(values = [t])
        some = slice(rows, starts = [0, 0], steps = [1, 1], shape = [t, 1])
        column = reshape(some, shape = [t])
        twig = construct(position, column, type = data(Tree), constructor = "Leaf")
        branch = construct(twig, smaller, type = data(Tree), constructor = "Node")
        larger = construct(smaller, branch, type = data(Tree), constructor = "Node")
        yield go, larger
      }
      y = call(walk, tree)
    """, needs_tape=True),
}  # fmt: skip
