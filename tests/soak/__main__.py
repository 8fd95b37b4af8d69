import argparse

from .rounds import Options, soak

HELP = {
    "seconds": "how long the load runs",
    "rate": "commands a second",
    "seed": "chooses the commands",
    "shards": "of the primary",
    "megabytes": "of data, beyond which keys are evicted",
    "backend": "auto, io_uring or epoll",
}

parser = argparse.ArgumentParser("scripts/soak", formatter_class=argparse.ArgumentDefaultsHelpFormatter)
for name, default in Options()._asdict().items():
    parser.add_argument(f"--{name}", type=type(default), default=default, help=HELP[name])
soak(Options(**vars(parser.parse_args())))
print("The soak passed.")
