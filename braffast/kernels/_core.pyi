from numpy import ndarray

class Plan:
    simd: int
    gains: list[float]
    def __init__(self, simd: int) -> None: ...
    def deconvolve(self, rgb: ndarray, h: ndarray, e: ndarray) -> None: ...
    def describe(
        self, rgb: ndarray, boundary: int, positions: ndarray | None, out: ndarray
    ) -> None: ...
    def gabor_responses(
        self, plane: ndarray, first_row: int, stop_row: int, out: ndarray
    ) -> None: ...
    def assign(self, vectors: ndarray, codebook: ndarray, out: ndarray) -> None: ...
    def sum_by_code(
        self, vectors: ndarray, weights: ndarray, codes: ndarray, sums: ndarray
    ) -> None: ...
    def shrink_area(
        self,
        source: ndarray,
        origin: tuple[int, int],
        scale: tuple[float, float],
        out: ndarray,
        out_origin: tuple[int, int],
    ) -> None: ...

def window_frequencies(codes: ndarray, corners: ndarray, size: int, out: ndarray) -> None: ...
