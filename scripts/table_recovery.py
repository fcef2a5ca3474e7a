"""KD's TLC example over ten seeds; with --enumerate, the best that any small tree can do."""

import argparse
from functools import cache
from itertools import product

import discover_tf as kd

CONFIG = kd.DiscoverConfig(batch_size=1000, max_length=15, reward_alpha=0.005)


@cache
def trees(length: int) -> list[tuple[str, ...]]:
    if length == 1:
        return [("R_F",), ("r",), ("const",)]
    return [
        (operator, *left, *right)
        for split in range(1, length - 1, 2)
        for left, right in product(trees(split), trees(length - 1 - split))
        for operator in ("add", "sub", "mul", "div")
        if operator in ("sub", "div") or left <= right
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--enumerate", action="store_true")
    table = kd.load_tlc_cc()
    if parser.parse_args().enumerate:
        for length in (3, 5, 7, 9):
            frame = kd.score(table, trees(length), CONFIG)
            best = frame.loc[frame.reward.idxmax()]
            print(
                f"{length} tokens: reward {best.reward:.4f}, nmse {best.nmse:.4f},", *best.terms[0]
            )
        return
    for seed in range(10):
        result = (
            kd.Model(generations=200, config=CONFIG, seed=seed, verbose=False).fit(table).result_
        )
        five = [entry for entry in result.pareto_front() if entry.complexity == 5]
        law = ", ".join(f"{entry.equation} (nmse {entry.nmse:.4f})" for entry in five)
        print(f"seed {seed}: reward {result.reward:.4f}, {result.equation}; five tokens: {law}")


if __name__ == "__main__":
    main()
