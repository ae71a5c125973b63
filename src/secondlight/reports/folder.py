"""A figure for each of thousands of objects.

Axes take most of a figure's time, so a PNG is drawn in layers: the labels, then the vertical
scales, then the object. Each is kept for the objects that follow and share it.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import groupby, product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.font_manager import FontProperties, findfont
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from secondlight.reports.decomposition import TITLE, Sheet
from secondlight.reports.figures import DPI, FONT_SIZE, metadata_of, save_figure
from secondlight.reports.plot import STYLES, Decomposition

Named = tuple[Path, Decomposition]


def save_figures(provenance: Mapping[str, Any], plots: Iterable[Named]) -> None:
    """They are all of one format, and best sorted by `layout` and `scales`."""
    for _, group in groupby(plots, lambda item: item[1].layout):
        alike = list(group)
        sheet = Sheet(alike[0][1])
        if alike[0][0].suffix == ".png":
            for path, image in _images(sheet, alike):
                _save_image(image, path, provenance)
            continue
        for path, plot in alike:
            sheet.scale_to(plot)
            sheet.show(plot)
            save_figure(sheet.figure, path, provenance)


def _images(sheet: Sheet, plots: list[Named]) -> Iterator[tuple[Path, Image.Image]]:
    figure, canvas = sheet.figure, FigureCanvasAgg(sheet.figure)
    scales = [axes.yaxis for axes in figure.axes]
    for axis in scales:
        axis.set_animated(True)  # which leaves it out of `draw`
    sheet.scale_to(plots[0][1])
    canvas.draw()
    labelled = canvas.copy_from_bbox(figure.bbox)
    for _, group in groupby(plots, lambda item: item[1].scales):
        alike = list(group)
        canvas.restore_region(labelled)
        sheet.scale_to(alike[0][1])
        for axis in scales:
            figure.draw_artist(axis)
        scaled = canvas.copy_from_bbox(figure.bbox)
        for path, plot in alike:
            canvas.restore_region(scaled)
            sheet.show(plot)
            for line in sheet.lines:
                figure.draw_artist(line)
            image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
            yield path, _titled(image, sheet.title.get_text())


def _titled(image: Image.Image, title: str) -> Image.Image:
    """Matplotlib would take as long over these words as over all the rest."""
    middle = (image.width / 2, TITLE * DPI)
    ImageDraw.Draw(image).text(middle, title, "black", _font(), "mm", spacing=1, align="center")
    return image


@cache
def _font() -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(findfont(FontProperties()), FONT_SIZE * DPI / 72)


def _save_image(image: Image.Image, path: Path, provenance: Mapping[str, Any]) -> None:
    """With a palette, which is four times as fast to pack and a third of the size."""
    text = PngImagePlugin.PngInfo()
    for key, value in metadata_of(path, provenance).items():
        text.add_text(key, value)
    indexed = image.quantize(palette=_palette(), dither=Image.Dither.NONE)
    indexed.save(path, pnginfo=text, dpi=(DPI, DPI), compress_level=2)


@cache
def _palette() -> Image.Image:
    """Greys, each curve's colour as it fades into the paper, and coarse ones where curves cross."""
    inks = np.array([to_rgb(colour) for colour, _ in STYLES.values()])
    fading = 1 - np.linspace(1, 0.15, 18)[:, None, None] * (1 - inks)
    greys = np.linspace(0, 1, 21).repeat(3)
    colours = np.hstack([greys, fading.ravel(), *product(np.linspace(0.1, 0.9, 5), repeat=3)])
    palette = Image.new("P", (1, 1))
    palette.putpalette((255 * colours).round().astype(np.uint8).tobytes())
    return palette
