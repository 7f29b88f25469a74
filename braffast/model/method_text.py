"""A recipe in sentences."""

from collections.abc import Sequence

from braffast.model.recipe import Recipe


def method_text(recipe: Recipe) -> str:
    return " ".join([_descriptor(recipe), _codebooks(recipe), _classifier(recipe)])


def _descriptor(recipe: Recipe) -> str:
    start = (
        f"Slides were read at {recipe.mpp:g} µm per pixel and cut into patches of 32 × 32 pixels."
    )
    if recipe.textured:
        return (
            f"{start} Each patch was described by local ternary patterns, gradient orientation "
            "and curvature statistics of its optical density at three scales, and by its "
            "haematoxylin and eosin content."
        )
    edge = "wrapped around each patch" if recipe.boundary == "wrap" else "run over the whole image"
    return (
        f"{start} After colour deconvolution into haematoxylin and eosin, each patch was described "
        f"by the means and variances of 24 Gabor filters per stain, {edge} (Popovici et al., 2017)."
    )


def _codebooks(recipe: Recipe) -> str:
    text = (
        f"Patches were coded by k-means with {recipe.patch_words} codewords. Windows of "
        f"{recipe.window} × {recipe.window} patches, {recipe.window_stride} apart, were described "
        f"by their frequencies of patch codes, and coded by up to {recipe.window_words} codewords "
        "fitted to each class. A slide was represented by its frequencies of window codes"
    )
    if not recipe.textured:
        return f"{text}."
    return (
        f"{text}, weighted less on small fields, and by the mean and deviation of its patch "
        "descriptors, whitened against the changes that stain, hue, blur, compression and scale "
        "made to the training slides."
    )


def _classifier(recipe: Recipe) -> str:
    text = (
        f"The classifier was a class-balanced RBF SVM (C = {_span(recipe.costs)}; "
        f"γ = {_span(recipe.gammas)}, over the features' total variance)"
    )
    if recipe.feature_counts:
        text += (
            f" on the best {_span(recipe.feature_counts)} features by recursive feature elimination"
        )
    if max(map(len, (recipe.costs, recipe.gammas, recipe.feature_counts))) > 1:
        text += f", tuned by AUC in {recipe.inner_folds} inner folds"
    return (
        f"{text}. Probabilities came from Platt scaling of out-of-fold scores, for which every "
        "step that sees labels was fitted again."
    )


def _span(values: Sequence[float]) -> str:
    return f"{values[0]:g}" + f" to {values[-1]:g}" * (len(values) > 1)
