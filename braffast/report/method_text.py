"""A model's method in sentences, for a paper's methods."""

from collections.abc import Sequence

from braffast.model.model import Model
from braffast.model.recipe import Recipe

_GABOR_TEXT = "the means and variances of 24 Gabor filters on haematoxylin and on eosin, {} {}"
_DESCRIPTOR_TEXTS = {
    "wrap": _GABOR_TEXT.format("wrapped around each patch", "(Popovici et al., 2017)"),
    "continuous": _GABOR_TEXT.format("run over the whole image", "(Popovici et al., 2017)"),
    "texture": "local ternary patterns, gradient orientation and curvature of its optical density",
    "network": (
        "its texture and by a small convolutional network, distilled with no labels from "
        "DINOv2-small and EfficientNet-B0 on public tissue that includes some of TCGA's colorectal "
        "tiles and of EBHI-Seg"
    ),
}
_READING_TEXT = (
    "Slides were read at {r.mpp:g} µm per pixel{snap} and cut into patches of 32 × 32 pixels."
    "{quality} Each patch was described by {descriptor}. "
)
_WINDOWS_TEXT = (
    "Windows of {r.window} × {r.window} patches were described by the mean of these values, "
    "with any texture also at half that resolution, whitened against the changes that stain, tone, "
    "focus, compression and scale made to {changed}. "
)
_TILES_TEXT = (
    "Another tool's features were read in place of the slides: {kind}. Each tile served as a "
    "window, and its values were reduced to at most {r.components} principal "
    "components. "
)
_SCORING_TEXT = (
    "Each window was scored by ridge regression "
    "on these values and on their Gaussian kernel to up to {r.window_words} k-means codewords, "
    "with patients weighing equally. Windows unlike all training tissue were left out, and a "
    "slide's score was the mean of its windows' bounded scores, weighted by their usable area and "
    "their distance from the threshold. Scores were calibrated on "
    "patients' out-of-fold scores in {r.inner_folds} inner folds."
)
_TISSUE_RULE_TEXT = (
    "A classifier on the same values, trained on public colorectal and other tissue, gave each "
    "window one of seven tissue classes. Classes that were nearly absent from the training slides "
    "were left out, and a slide in which no tumour was found got no score."
)
_CODEBOOKS_TEXT = (
    "Patches were coded by k-means with {r.patch_words} codewords. Windows of {r.window} × "
    "{r.window} patches, {r.window_stride} apart, were described by their frequencies of patch "
    "codes, and coded by up to {r.window_words} codewords fitted to each class. A slide was "
    "represented by its frequencies of window codes. The classifier was a class-balanced RBF SVM "
    "(C = {costs}; γ = {gammas}, over the features' total variance){search}. Probabilities came "
    "from Platt scaling of patients' out-of-fold scores, for which every step that sees labels was "
    "fitted again."
)


def _span(values: Sequence[float]) -> str:
    return f"{values[0]:g}" + f" to {values[-1]:g}" * (len(values) > 1)


def _descriptor_text(recipe: Recipe) -> str:
    if recipe.descriptor == "gabor":
        return _DESCRIPTOR_TEXTS[recipe.boundary]
    own = f"the descriptor '{recipe.descriptor}' (version {recipe.descriptor_version})"
    return _DESCRIPTOR_TEXTS.get(recipe.descriptor, own)


def method_text(model: Model) -> str:
    text = _recipe_text(model.recipe)
    return f"{text} {_TISSUE_RULE_TEXT}" if model.tissue and model.tissue.needs_tumour else text


def _recipe_text(recipe: Recipe) -> str:
    if recipe.tile_values:
        return (_TILES_TEXT + _SCORING_TEXT).format(r=recipe, kind=recipe.extraction.descriptor)
    template = _WINDOWS_TEXT + _SCORING_TEXT if recipe.method == "windows" else _CODEBOOKS_TEXT
    search = ""
    if recipe.feature_counts:
        counts = _span(recipe.feature_counts)
        search += f" on the best {counts} features by recursive feature elimination"
    if max(map(len, (recipe.costs, recipe.gammas, recipe.feature_counts))) > 1:
        search += f", tuned by AUC in {recipe.inner_folds} inner folds"
    return (_READING_TEXT + template).format(
        r=recipe,
        snap=" (or at a scanner's own resolution within 3% of it)" if recipe.snap else "",
        descriptor=_descriptor_text(recipe),
        quality=" Blur, ink, folds and glass were left out." if recipe.quality else "",
        changed="public tissue" if recipe.network else "the training slides",
        costs=_span(recipe.costs),
        gammas=_span(recipe.gammas),
        search=search,
    )
