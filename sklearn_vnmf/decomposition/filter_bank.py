"""Cross-correlation with fixed filters: direct for small filters, and by FFT for large ones."""

from functools import cached_property

import numpy as np
from scipy import fft

from .._utils.simd import allocate_aligned, round_up_to_lanes
from .correlation_kernel import correlate_fields, pack_patterns

_MAX_DIRECT_TAPS = 1024  # With more taps per filter, the FFT is faster even on sparse fields.
_MAX_SPECTRUM_BYTES = 2**26


class FilterBank:
    """Filters (J, kh, kw, C) with their cached packed form and spectra."""

    def __init__(self, filters: np.ndarray) -> None:
        self._filters = filters
        self._n_lanes = round_up_to_lanes(len(filters))
        self._spectra_cache: dict[tuple[int, ...], np.ndarray] = {}

    def correlate(self, fields: np.ndarray, full: bool = False) -> np.ndarray:
        """Return the same result as ``correlate_fields``, by the faster method."""
        filter_size, frame_shape = np.array(self._filters.shape[1:3]), np.array(fields.shape[1:3])
        padding = filter_size - 1 if full else filter_size // 2
        height, width = frame_shape + full * padding
        min_fft_shape = np.maximum(frame_shape + padding, filter_size)  # Avoids wrap-around.
        fft_shape = tuple(fft.next_fast_len(int(length), real=True) for length in min_fft_shape)
        spectrum_bytes = 4 * np.prod(fft_shape) * fields.shape[3] * self._n_lanes
        if self._filters[0].size <= _MAX_DIRECT_TAPS or spectrum_bytes > _MAX_SPECTRUM_BYTES:
            return correlate_fields(fields, self._packed_filters, full)

        spectra = self._get_spectra(fft_shape)
        top, left = filter_size - 1 - padding  # Offset of the result in the full convolution.
        responses = allocate_aligned((len(fields), height, width, self._n_lanes))
        for field, out in zip(np.asarray(fields, np.float32), responses, strict=True):
            spectrum = fft.rfft2(field, fft_shape, axes=(0, 1))
            product = (spectrum[:, :, None] @ spectra)[:, :, 0]
            rows = fft.ifft(product, axis=0, overwrite_x=True)[top : top + height]
            out[...] = fft.irfft(rows, fft_shape[1], axis=1)[:, left : left + width]
        return responses

    @cached_property
    def _packed_filters(self) -> np.ndarray:
        return pack_patterns(self._filters)

    def _get_spectra(self, fft_shape: tuple[int, ...]) -> np.ndarray:
        """Return the spectra (rows, columns, C, lanes) of the flipped filters; cache the last."""
        spectra = self._spectra_cache.get(fft_shape)
        if spectra is None:
            flipped = np.zeros((*self._filters.shape[1:], self._n_lanes), np.float32)
            flipped[..., : len(self._filters)] = np.moveaxis(self._filters[:, ::-1, ::-1], 0, -1)
            spectra = fft.fft(fft.rfft(flipped, fft_shape[1], axis=1), fft_shape[0], axis=0)
            self._spectra_cache = {fft_shape: spectra}
        return spectra
