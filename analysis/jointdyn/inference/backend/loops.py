"""A tape as a sequence of loops over one block of memory, so that running it allocates nothing."""

from collections import defaultdict
from collections.abc import Iterator
from heapq import heappop, heappush

from jointdyn.inference.backend.tape import Vector

WIDTH = 16  # elements at a time: two registers' worth, so that one need not wait for the other
_LONGEST_LOOP = 600  # LLVM's time grows faster than a loop's length.
_GIVEN = ("input", "constant", "literal")


def shape_of(vector: Vector) -> tuple[int, int, int]:
    """Vectors can share a loop if they agree in this: the elements, how many at a time, a tag."""
    length = vector.operands[0].length if vector.op.startswith("reduce") else vector.length
    width = 1 if length == 1 or vector.op == "call" else WIDTH if length > 64 else WIDTH // 2
    return length, width, vector.number if vector.op == "python" else 0


def _reads(vector: Vector) -> Iterator[tuple[Vector, bool]]:
    """Each vector that it reads, and whether it could do so in the same loop."""
    for operand in vector.operands:
        if operand.op in ("view", "gather"):
            yield from ((source, False) for source in operand.operands)
        elif operand.op != "literal":
            is_elementwise = operand.op not in _GIVEN and not operand.op.startswith("reduce")
            yield operand, is_elementwise and shape_of(operand) == shape_of(vector)


def schedule(result: Vector) -> list[list[Vector]]:
    """Short loops go first, so that the long ones find more work ready and are fewer."""
    users: dict[Vector, list[tuple[Vector, bool]]] = {result: []}
    waiting: dict[Vector, int] = {}
    ready: dict[tuple[int, int, int], list[int]] = defaultdict(list)
    vectors = result.tape.vectors
    for vector in reversed(vectors):
        if vector in users:
            needs = [pair for pair in _reads(vector) if pair[0].op not in _GIVEN]
            for source, is_fused in needs:
                users.setdefault(source, []).append((vector, is_fused))
            waiting[vector] = len(needs)
            if not needs:
                heappush(ready[shape_of(vector)], vector.number)

    def release(finished: Vector, *, within_loop: bool) -> None:
        for user, is_fused in users[finished]:
            if is_fused == within_loop:
                waiting[user] -= 1
                if not waiting[user]:
                    heappush(ready[shape_of(user)], user.number)

    loops: list[list[Vector]] = []
    while shapes := [shape for shape, numbers in ready.items() if numbers]:
        numbers, loop = ready[min(shapes)], list[Vector]()
        while numbers and len(loop) < _LONGEST_LOOP:
            loop.append(vectors[heappop(numbers)])
            release(loop[-1], within_loop=True)
        for vector in loop:
            release(vector, within_loop=False)
        loops.append(loop)
    return loops


def allocate(loops: list[list[Vector]], kept: list[Vector]) -> tuple[dict[Vector, int], int]:
    """Where each vector that outlives its loop starts, and the size of the memory."""
    last_read: dict[Vector, int] = {}
    for at, loop in enumerate(loops):
        own = set(loop)
        last_read |= {x: at for vector in loop for x, _ in _reads(vector) if x not in own}
    last_read |= dict.fromkeys([*kept, *(x for x in last_read if x.op in _GIVEN)], len(loops))

    starts: dict[Vector, int] = {}
    free: dict[int, list[int]] = defaultdict(list)
    freed_after: dict[int, list[tuple[int, int]]] = defaultdict(list)
    end = 0
    for at, loop in enumerate([[x for x in last_read if x.op in _GIVEN], *loops], start=-1):
        for vector in loop:
            if vector in last_read:
                size = -(-vector.length // WIDTH) * WIDTH
                if not free[size]:
                    free[size].append(end)
                    end += size
                starts[vector] = free[size].pop()
                freed_after[last_read[vector]].append((size, starts[vector]))
        for size, start in freed_after.pop(at, []):
            free[size].append(start)
    return starts, end + WIDTH  # The last step of a loop reads past its end.
