"""Makes figures that behave in scripts and in notebooks."""

from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure


class _ShownOnce(Figure):
    """A notebook shows both a cell's value and pyplot's open figures, which would make two."""

    def _repr_html_(self) -> Any:
        import matplotlib.pyplot as plt

        if "inline" in mpl.get_backend():
            plt.close(self)
        return super()._repr_html_()


def new_figure(width: float, height: float) -> Figure:
    import matplotlib.pyplot as plt

    return plt.figure(figsize=(width, height), layout="constrained", FigureClass=_ShownOnce)
