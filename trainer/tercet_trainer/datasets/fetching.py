"""Downloading a public dataset, pinned by checksum."""

import logging
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import pooch

from tercet.errors import TercetError
from tercet_trainer.progress import say
from tercet_trainer.recipe import unknown


@dataclass(frozen=True)
class Download:
    name: str
    folder: str  # its address
    sha256: str


_GITHUB = "https://raw.githubusercontent.com"
_NSL_KDD = f"{_GITHUB}/jmnwong/NSL-KDD-Dataset/9d544d0eb9b87d7e2f43ff65733bdb644631d12f"

TERMS = {
    "adfa-ld": "ADFA-LD is free for academic research. Commercial use is prohibited. Cite: G. Creech and J. Hu, "
    '"Generation of a new IDS test dataset: Time to retire the KDD collection", IEEE WCNC 2013.',
    "nsl-kdd": "This copy of NSL-KDD states no licence. Cite: M. Tavallaee, E. Bagheri, W. Lu and A. Ghorbani, "
    '"A Detailed Analysis of the KDD CUP 99 Data Set", IEEE CISDA 2009.',
    "kdd99": "KDD Cup 1999 Data is listed under CC BY 4.0. Cite: S. Stolfo, W. Fan, W. Lee, A. Prodromidis and "
    "P. Chan, UCI Machine Learning Repository, doi:10.24432/C51C7N.",
}
DOWNLOADS = {
    "adfa-ld": [
        Download(
            "ADFA-LD.zip",
            f"{_GITHUB}/verazuo/a-labelled-version-of-the-ADFA-LD-dataset/68bedf561f7b7abe9954a3ddc22dbf24c0d42372",
            "58d625470749344843a7f730b0875ce9b8769f6fa48f18dc4a92bd07c342ead5",
        )
    ],
    "nsl-kdd": [
        Download("KDDTrain+.txt", _NSL_KDD, "1b86d2f957b33082081bba410fe129b475efebcc13c9014c3f447c8271aadf95"),
        Download("KDDTest+.txt", _NSL_KDD, "fa46b0935342616aa83b7c2578db355b6a7aaabbc492248172c7a1e8b7ab8f84"),
    ],
    "kdd99": [
        Download(
            "kddcup.data_10_percent.gz",
            f"{_GITHUB}/HamzaFarooqi200/Intrusion-Detection-System-by-ML/f9ef67a5826c75dc6f13a45f144adf212e986467",
            "8045aca0d84e70e622d1148d7df782496f6333bf6eb979a1b0837c42a9fd9561",
        ),
        Download(
            "corrected.gz",
            f"{_GITHUB}/potash/brf-example/cb1486bbec7069eec30474bce4bf9478e867e9d2/data",
            "74f0daef49b242badc09f2adbd457dea6a45b4f77177efbd11216d333651044b",
        ),
    ],
}


def fetch_dataset(dataset: str, out: Path, mirror: str | None) -> None:
    """Print the terms, then the path of each verified file. A file that is already right is not fetched again."""
    if dataset == "cic-ids2018":
        raise TercetError("CSE-CIC-IDS2018 has no pinned download: see https://registry.opendata.aws/cse-cic-ids2018")
    if dataset not in DOWNLOADS:
        raise TercetError(unknown("dataset", dataset, DOWNLOADS))
    print(f"Terms: {TERMS[dataset]}", flush=True)
    pooch.get_logger().setLevel(logging.WARNING)
    for download in DOWNLOADS[dataset]:
        name, path = quote(download.name), out / download.name
        folder = (mirror or download.folder).removesuffix(name).rstrip("/")
        if path.exists():
            if pooch.file_hash(path) != download.sha256:
                raise TercetError(f"{path}: exists with another checksum: move it away, or choose another --out")
        else:
            say(f"downloading {download.name}")
            _retrieve(f"{folder}/{name}", download, out)
        print(path)


def _retrieve(url: str, download: Download, out: Path) -> None:
    if not url.startswith(("http://", "https://")):
        raise TercetError("--url takes an http:// or https:// address")
    out.mkdir(parents=True, exist_ok=True)
    try:
        pooch.retrieve(url, f"sha256:{download.sha256}", download.name, out, progressbar=sys.stderr.isatty())
    except OSError as error:
        response = getattr(error, "response", None)
        cause = type(error).__name__ if response is None else f"HTTP {response.status_code} {response.reason}"
        raise TercetError(f"{download.name}: download failed: {error.strerror or cause}") from None
    except ValueError:
        raise TercetError(f"{download.name}: the download has the wrong checksum, and was discarded") from None
