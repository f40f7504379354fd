"""Measure svdcl against its peers and its targets, and print Markdown. It needs Linux and MNIST."""

import argparse

import agreement
import commands
import pretrained
import training
import waiting

SECTIONS = {
    each.__name__: each
    for each in (
        training.headline,
        training.methods,
        training.factors,
        training.deep,
        waiting.column,
        waiting.interfaces,
        waiting.planning,
        commands.cores,
        commands.generators,
        commands.everyday,
        commands.growth,
        agreement.agreement,
        agreement.selection,
        pretrained.extraction,
        pretrained.ranpac,
        pretrained.photographs,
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
    parser.add_argument(
        "--photos", help="a folder of photographs by class, for `extraction` and `interfaces`"
    )
    parser.add_argument("--features", help="an .npz of CIFAR-100's features, for `ranpac` and `interfaces`")
    options = parser.parse_args()
    for name in options.sections or SECTIONS:
        print(f"### {name}\n")
        for block in SECTIONS[name](options):
            print(block, end="\n\n", flush=True)
