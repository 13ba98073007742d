from sklearn_vnmf._cli.arguments import build_parser
from sklearn_vnmf._cli.sources import load_dataset
from sklearn_vnmf._utils.parameter_names import OPTION_NAMES

SPECIAL_LABEL = "=<b>$é$"  # Needs escaping in spreadsheets, HTML and matplotlib.


def load_sources(*arguments):
    """Return the dataset that ``evaluate`` loads with these arguments."""
    options = build_parser().parse_args(["evaluate", *map(str, arguments)])
    with OPTION_NAMES.set(options.option_names):
        return load_dataset(options, [])
