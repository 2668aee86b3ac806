"""Live capture through eBPF."""

from tercet.sources.kernel.source import KernelSource

__all__ = ["KernelSource"]
