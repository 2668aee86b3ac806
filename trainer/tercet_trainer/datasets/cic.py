"""CSE-CIC-IDS2018: one CICFlowMeter file a day."""

from pathlib import Path

from tercet.errors import TercetError
from tercet_trainer.datasets.flows import load_flows
from tercet_trainer.datasets.labelled import Dataset
from tercet_trainer.datasets.tables import Layout

# Timestamp is left out, and so are the flow id, addresses and source port that one day's file adds: they tell a model
# when and where the attacks were staged, not what an attack looks like.
_COLUMNS = """
Dst Port, Protocol, Flow Duration, Tot Fwd Pkts, Tot Bwd Pkts, TotLen Fwd Pkts, TotLen Bwd Pkts, Fwd Pkt Len Max,
Fwd Pkt Len Min, Fwd Pkt Len Mean, Fwd Pkt Len Std, Bwd Pkt Len Max, Bwd Pkt Len Min, Bwd Pkt Len Mean,
Bwd Pkt Len Std, Flow Byts/s, Flow Pkts/s, Flow IAT Mean, Flow IAT Std, Flow IAT Max, Flow IAT Min, Fwd IAT Tot,
Fwd IAT Mean, Fwd IAT Std, Fwd IAT Max, Fwd IAT Min, Bwd IAT Tot, Bwd IAT Mean, Bwd IAT Std, Bwd IAT Max, Bwd IAT Min,
Fwd PSH Flags, Bwd PSH Flags, Fwd URG Flags, Bwd URG Flags, Fwd Header Len, Bwd Header Len, Fwd Pkts/s, Bwd Pkts/s,
Pkt Len Min, Pkt Len Max, Pkt Len Mean, Pkt Len Std, Pkt Len Var, FIN Flag Cnt, SYN Flag Cnt, RST Flag Cnt,
PSH Flag Cnt, ACK Flag Cnt, URG Flag Cnt, CWE Flag Count, ECE Flag Cnt, Down/Up Ratio, Pkt Size Avg, Fwd Seg Size Avg,
Bwd Seg Size Avg, Fwd Byts/b Avg, Fwd Pkts/b Avg, Fwd Blk Rate Avg, Bwd Byts/b Avg, Bwd Pkts/b Avg, Bwd Blk Rate Avg,
Subflow Fwd Pkts, Subflow Fwd Byts, Subflow Bwd Pkts, Subflow Bwd Byts, Init Fwd Win Byts, Init Bwd Win Byts,
Fwd Act Data Pkts, Fwd Seg Size Min, Active Mean, Active Std, Active Max, Active Min, Idle Mean, Idle Std, Idle Max,
Idle Min
"""
LAYOUT = Layout("CSE-CIC-IDS2018", tuple(column.strip() for column in _COLUMNS.split(",")))

_MEMBERS = {
    "Benign": ("Benign",),
    "Brute-force": ("FTP-BruteForce", "SSH-Bruteforce"),
    "Botnet": ("Bot",),
    "DoS": ("DoS attacks-GoldenEye", "DoS attacks-Hulk", "DoS attacks-SlowHTTPTest", "DoS attacks-Slowloris"),
    "DDoS": ("DDOS attack-HOIC", "DDOS attack-LOIC-UDP", "DDoS attacks-LOIC-HTTP"),
    "Infiltration": ("Infilteration",),
    "Web": ("Brute Force -Web", "Brute Force -XSS", "SQL Injection"),
}
_FAMILIES = {name: family for family, names in _MEMBERS.items() for name in names}
_ENDINGS = (".csv", ".csv.gz", ".csv.xz", ".csv.zip")


def load_cic_ids2018(path: Path) -> Dataset:
    """`path` is one file, or a folder with the files at any depth."""
    files = [path]
    if path.is_dir():
        files = sorted(file for file in path.rglob("[!.]*") if file.name.lower().endswith(_ENDINGS) and file.is_file())
    if not files:
        raise TercetError(f"{path}: holds no CSV file")
    return load_flows(files, LAYOUT, _FAMILIES, drop_incomplete=True)
