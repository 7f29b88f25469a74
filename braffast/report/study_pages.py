"""The self-contained HTML pages, and the figure files beside them."""

import base64
import io
from typing import Any

import jinja2

from braffast.evaluation.comparison.compare import PairedResults
from braffast.evaluation.evaluate import Results
from braffast.evaluation.performance import Result
from braffast.kernels import PATCH
from braffast.phrases import counted, percent, some
from braffast.report import wording
from braffast.report.drawing import rendered
from braffast.report.figures import Plots, comparison_plots, target_plots
from braffast.report.folder import FIGURES, REPORT
from braffast.report.method_text import method_text
from braffast.report.per_slide.pixels import jpeg_uri
from braffast.report.pictures import contact_sheet, read_pictures

Files = dict[str, bytes]


def evaluation_files(results: Results) -> Files:
    """Give ``report.html`` and the figures, by their paths in the output folder."""
    metrics, pictures, files, sections = results.metrics, read_pictures(results), Files(), []
    for index, (found, result) in enumerate(zip(results.cases, metrics["targets"], strict=True)):
        plots, maps = (
            target_plots(found, results.columns, result, metrics["seed"]),
            pictures.maps[index],
        )
        addresses = _add_plots(files, plots, metrics, index)
        sections.append({"plots": addresses, "maps": maps, "windows": pictures.windows[index]})
        for number, each in enumerate(maps, 1):
            each["pixels"].save(file := io.BytesIO(), "PNG", compress_level=1)
            files[_figure_name(f"map-{number}.png", metrics, index)] = file.getvalue()

    galleries = {}
    for sense, sign in (("positive", 1), ("negative", -1)) if metrics["codewords"] else ():
        galleries[sense] = gallery = [
            {**each, "windows": pictures.codewords[each["codeword"]]}
            for each in metrics["codewords"]["selected"]
            if each["sign"] == sign
        ]
        if nearest := {e["codeword"]: e["windows"][0]["pixels"] for e in gallery if e["windows"]}:
            sheet = rendered(contact_sheet(nearest), "png", metrics["synthetic"])
            files[f"{FIGURES}/codewords-{sense}.png"] = sheet

    files[REPORT] = _page(
        "evaluation.html",
        m=metrics,
        sections=sections,
        galleries=galleries,
        unreadable=pictures.unreadable,
        window_microns=round(results.model.recipe.window * PATCH * results.model.recipe.mpp),
        method=method_text(results.model),
    )
    return files


def comparison_files(results: PairedResults) -> Files:
    metrics, files = results.metrics, Files()
    sections = [
        _add_plots(files, comparison_plots(cases, metrics["targets"][index]), metrics, index)
        for index, cases in enumerate(results.cases)
    ]
    return {**files, REPORT: _page("comparison.html", m=metrics, sections=sections)}


def _add_plots(files: Files, plots: Plots, metrics: Result, target: int) -> dict[str, str]:
    """Add a target's plots to `files`, and give each one's address for the page."""
    addresses = {}
    for name, axes in plots:
        svg = rendered(axes, "svg", metrics["synthetic"])
        files[_figure_name(f"{name}.svg", metrics, target)] = svg
        addresses[name] = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
    return addresses


def _figure_name(name: str, metrics: Result, target: int) -> str:
    """Number the figures of several targets; a column's name need not make a file's."""
    return f"{FIGURES}/{f'{target + 1}-' * (len(metrics['targets']) > 1)}{name}"


def _page(template: str, **values: Any) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("braffast.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters.update(
        bare_p=wording.bare_p,
        capitalised=wording.capitalised,
        counted=counted,
        decimal=wording.decimal,
        interval=wording.interval,
        jpeg=jpeg_uri,
        p_value=lambda p: wording.p_value(p).replace(" ", "\N{NO-BREAK SPACE}"),
        percent=percent,
        some=some,
    )
    page = environment.get_template(template).render(words=wording, **values)
    return page.lstrip().encode(errors="replace")
