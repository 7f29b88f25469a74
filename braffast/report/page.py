"""The self-contained HTML page, and the figure files beside it."""

import base64

import jinja2

from braffast.cohort.cohort import Cohort
from braffast.cohort.findings import counted
from braffast.kernels import PATCH
from braffast.learn.cases import Cases
from braffast.learn.clinical_columns import ClinicalColumns
from braffast.learn.codewords import Survey
from braffast.learn.estimate import Estimate
from braffast.learn.performance import Result
from braffast.model.maps import encode
from braffast.report import wording
from braffast.report.drawing import rendered
from braffast.report.figures import drawn_classes, plots
from braffast.report.folder import FIGURES
from braffast.report.metrics import shown_name, telling_slides
from braffast.report.pictures import Image, Pictures, contact_sheet, map_sheet, read_pictures


def report_files(
    metrics: Result,
    cohort: Cohort,
    held_out: Estimate,
    slides: Cases,
    columns: ClinicalColumns,
    codewords: Survey,
) -> dict[str, bytes]:
    """Give ``report.html`` and the figures, by their paths in the output folder."""
    synthetic, names = metrics["synthetic"], [shown_name(name) for name in cohort.names]
    svgs = {
        name: rendered(axes, "svg", synthetic) for name, axes in plots(slides, columns, metrics)
    }
    files = {f"{FIGURES}/{name}.svg": svg for name, svg in svgs.items()}

    pictures = read_pictures(held_out.model, held_out.described, codewords)
    galleries = {}
    for sense, sign in (("positive", 1), ("negative", -1)):
        galleries[sense] = gallery = _gallery(metrics, sign, codewords, pictures, names)
        nearest = {each["codeword"]: each["windows"][0][1] for each in gallery if each["windows"]}
        if nearest:
            sheet = rendered(contact_sheet(nearest), "png", synthetic)
            files[f"{FIGURES}/codewords-{sense}.png"] = sheet

    positive, negative = wording.class_names(metrics)
    maps: list[Result] = []
    for kind, indices in telling_slides(slides).items():
        for index in (index for index in indices if index in pictures.maps):
            plain, painted = pictures.maps[index]
            prediction = held_out.predictions[index]
            maps.append(
                {
                    "kind": kind,
                    "name": names[index],
                    "truth": positive if slides.labels[index] else negative,
                    "probability": prediction.probability,
                    "reason": prediction.reason,
                    "plain": plain,
                    "painted": painted,
                }
            )
            files[f"{FIGURES}/map-{len(maps)}.png"] = rendered(
                map_sheet(plain, painted, drawn_classes(metrics)), "png", synthetic
            )

    recipe = held_out.recipe
    page = _template().render(
        m=metrics,
        pos=positive,
        neg=negative,
        verdict=wording.verdict(metrics),
        cautions=list(wording.cautions(metrics)),
        plots={name: _data_address("svg+xml", svg) for name, svg in svgs.items()},
        galleries=galleries,
        maps=maps,
        unreadable=[names[index] for index in pictures.unreadable],
        window_microns=round(recipe.window * PATCH * recipe.mpp),
        outlined=any(stored.source.outline is not None for stored in held_out.described),
        textured=recipe.textured,
        method=recipe.method_text(),
    )
    return {**files, "report.html": page.encode(errors="replace")}


def _gallery(
    metrics: Result, sign: int, codewords: Survey, pictures: Pictures, names: list[str]
) -> list[Result]:
    return [
        {
            **codeword,
            "windows": [
                (names[example.slide], pictures.windows[example])
                for example in codewords.examples[codeword["codeword"]]
                if example in pictures.windows
            ],
        }
        for codeword in metrics["codewords"]["selected"]
        if codeword["sign"] == sign
    ]


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("braffast.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters.update(
        decimal=wording.decimal,
        percent=wording.percent,
        interval=wording.interval,
        p_value=lambda p: wording.p_value(p).replace(" ", "\N{NO-BREAK SPACE}"),
        counted=counted,
        jpeg=_jpeg_address,
    )
    return environment.get_template("page.html")


def _jpeg_address(pixels: Image) -> str:
    return _data_address("jpeg", encode(pixels, ".jpg[Q=75,strip]"))


def _data_address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
