import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager, get_data_path

from sklearn_vnmf import read_video, write_labelled_video
from sklearn_vnmf.plotting import DurationDisplay, EthogramDisplay

TIMELINE = [(0, 1, "走る 달")]


def write_font(path, characters):
    """Write a TrueType font in which each of ``characters`` is a filled em square."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, -200))
    for point in (0, 800), (1000, 800), (1000, -200):
        pen.lineTo(point)
    pen.closePath()
    glyphs = {".notdef": TTGlyphPen(None).glyph(), "square": pen.glyph()}
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap(dict.fromkeys(map(ord, characters), "square"))
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": path.stem, "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)


@pytest.fixture
def font_directory(tmp_path, monkeypatch):
    """Replace the system's fonts by an empty directory, which matplotlib has not cached."""
    (directory := tmp_path / "fonts").mkdir()
    fonts = font_manager.fontManager.ttflist
    bundled_fonts = [font for font in fonts if font.fname.startswith(get_data_path())]
    removed_font = font_manager.FontEntry(fname=str(tmp_path / "removed.ttf"), name="Removed")
    monkeypatch.setattr(font_manager.fontManager, "ttflist", [*bundled_fonts, removed_font])
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: map(str, directory.iterdir()))
    return directory


@pytest.fixture
def cjk_fonts(font_directory):
    write_font(font_directory / "Japanese.ttf", "走る")
    write_font(font_directory / "Chinese.ttf", "走")
    write_font(font_directory / "Korean.ttf", "달")
    (font_directory / "Damaged.ttf").write_text("not a font")


@pytest.mark.usefixtures("cjk_fonts")
def test_displays_use_installed_fonts_for_missing_glyphs():
    ethogram = EthogramDisplay(TIMELINE, TIMELINE, names=("走", "b")).plot()
    durations = DurationDisplay([TIMELINE], [TIMELINE]).plot()
    for display in ethogram, durations:
        display.figure_.canvas.draw()  # A missing glyph would warn, which is an error.
    for text in ethogram.ax_.get_yticklabels()[0], durations.ax_.get_legend().get_texts()[0]:
        assert text.get_fontfamily() == ["sans-serif", "Japanese", "Korean"]


@pytest.mark.usefixtures("cjk_fonts")
def test_write_labelled_video_uses_installed_fonts_for_missing_glyphs(tmp_path):
    path, colors = tmp_path / "output.mp4", {TIMELINE[0][2]: "black"}
    write_labelled_video(path, np.zeros((1, 400, 400), np.uint8), TIMELINE, colors=colors)
    n_white_pixels = (read_video(path) > 128).sum()
    assert n_white_pixels == pytest.approx(3 * 20**2, rel=0.05)  # Three squares of 20 pixels.


@pytest.mark.usefixtures("font_directory")
def test_write_labelled_video_warns_if_no_font_has_glyphs(tmp_path):
    with pytest.warns(UserWarning, match="No installed font has the characters る, 走") as records:
        write_labelled_video(tmp_path / "output.mp4", np.zeros((1, 40, 40), np.uint8), TIMELINE)
    assert records[0].filename == __file__
