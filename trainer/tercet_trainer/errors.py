"""The trainer's own failures."""

from tercet.errors import TercetError


class ExportRefused(TercetError):
    """No quantized form of a model keeps its detection."""
