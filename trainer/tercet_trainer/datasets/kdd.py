"""KDD Cup 99, and NSL-KDD, which is a selection of its records with a column of difficulty added."""

from pathlib import Path

from tercet.errors import TercetError
from tercet_trainer.datasets.flows import load_flows
from tercet_trainer.datasets.labelled import Dataset
from tercet_trainer.datasets.tables import Layout

_COLUMNS = """
duration protocol_type service flag src_bytes dst_bytes land wrong_fragment urgent hot num_failed_logins logged_in
num_compromised root_shell su_attempted num_root num_file_creations num_shells num_access_files num_outbound_cmds
is_host_login is_guest_login count srv_count serror_rate srv_serror_rate rerror_rate srv_rerror_rate same_srv_rate
diff_srv_rate srv_diff_host_rate dst_host_count dst_host_srv_count dst_host_same_srv_rate dst_host_diff_srv_rate
dst_host_same_src_port_rate dst_host_srv_diff_host_rate dst_host_serror_rate dst_host_srv_serror_rate
dst_host_rerror_rate dst_host_srv_rerror_rate
"""
LAYOUT = Layout("KDD", tuple(_COLUMNS.split()), ("protocol_type", "service", "flag"), bare_widths=(41, 42, 43))

_MEMBERS = {
    "normal": "normal",
    "DoS": "apache2 back land mailbomb neptune pod processtable smurf teardrop udpstorm",
    "Probe": "ipsweep mscan nmap portsweep saint satan",
    "R2L": "ftp_write guess_passwd imap multihop named phf sendmail snmpgetattack snmpguess spy warezclient "
    "warezmaster worm xlock xsnoop",
    "U2R": "buffer_overflow httptunnel loadmodule perl ps rootkit sqlattack xterm",
}
_FAMILIES = {name: family for family, names in _MEMBERS.items() for name in names.split()}
_SUFFIXES = ("", ".txt", ".csv", ".gz", ".txt.gz", ".csv.gz", "_corrected")


def load_nsl_kdd(path: Path) -> Dataset:
    return _load(path, ("KDDTrain+", "KDDTrain"), ("KDDTest+", "KDDTest"))


def load_kdd99(path: Path) -> Dataset:
    return _load(path, ("kddcup.data_10_percent", "kddcup.data"), ("corrected",))


def _load(path: Path, training_names: tuple[str, ...], test_names: tuple[str, ...]) -> Dataset:
    """`path` is the folder, or the training file with the test file beside it."""
    folder = path if path.is_dir() else path.parent
    training = _find(folder, training_names) if path.is_dir() else path
    if training is None:
        raise TercetError(f"{path}: holds no {training_names[0]} file")
    test = _find(folder, test_names)
    if test is not None and test.samefile(training):
        raise TercetError(f"{path}: this is the test file: give {training_names[0]} or its folder")
    return load_flows([training], LAYOUT, _FAMILIES, other_family=lambda _: "other", test_file=test)


def _find(folder: Path, names: tuple[str, ...]) -> Path | None:
    candidates = (folder / f"{name}{suffix}" for name in names for suffix in _SUFFIXES)
    return next((path for path in candidates if path.is_file()), None)
