"""Measure svdcl against its peers and its targets, and print Markdown. It needs Linux and MNIST."""

import argparse

import commands
import training

SECTIONS = {
    each.__name__: each
    for each in (
        training.headline,
        training.methods,
        training.factors,
        commands.cores,
        commands.generators,
        commands.everyday,
        commands.growth,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument(
        "--lanes", type=int, default=1, help="one-core cases to time at once, each on its own core"
    )
    parser.add_argument(
        "--colour", default=None, help="a 32 x 32 colour data set to time fits on, such as cifar10"
    )
    parser.add_argument(
        "--script", help="another plain A-GEM loop to time, which prints its `seconds` as JSON"
    )
    options = parser.parse_args()
    for name in options.sections or SECTIONS:
        print(f"### {name}\n")
        for block in SECTIONS[name](options):
            print(block, end="\n\n", flush=True)
