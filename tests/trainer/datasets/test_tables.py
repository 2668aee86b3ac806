import gzip

import pandas as pd
import pytest

from tercet.errors import TercetError
from tercet_trainer.datasets.tables import Layout, read_table

LAYOUT = Layout("test", ("Flow Rate", "service", "bytes"), ("service",), bare_widths=(3, 4))


def read(tmp_path, content, name="flows.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return pd.concat(read_table(tmp_path / name, LAYOUT, labelled=False)).to_numpy().tolist()


@pytest.mark.parametrize(
    "content",
    [
        "Flow Rate,service,bytes\n0.5,http,1200\n2,ftp,7",
        "0.5,http,1200,normal\n2,ftp,7,back\n",
        "\ufeffFlow Rate,service,bytes\r\n0.5,http,1200\r\n2,ftp,7\r\n",
        "Flow Rate,service,bytes\r0.5,http,1200\r2,ftp,7\r",
        "sep=;\nFlow Rate;service;bytes\n0,5;http;1,2E+03\n2;ftp;7\n",
        'Flow Rate,service,bytes\n0.5,http,"1,200"\n2,ftp,7\n',
        "Flow Rate;service;bytes\n0,5;http;1.200,00\n2;ftp;7\n",
        "Flow Rate;service;bytes\n0,5;http;1\xa0200\n2;ftp;7\n",
        "Flow Rate\tservice\tbytes\n0.5\thttp\t1200\n2\tftp\t7\n",
        '"Flow Rate","service","bytes"\n"0,5","http","1200"\n"2","ftp","7"\n',
        "Flows of May,,\n,,\nFlow Rate,service,bytes,,\n0.5,http,1200,,\n,,,,\n\n2,ftp,7,,\n,,,,\n",
        ",BYTES, flow_rate ,note,Service\n1, 1200 ,0.5,x, http \n2,7,2,,ftp\n",
        "Flow Rate,service,bytes\n0.5,http,1200\nFlow Rate,service,bytes\n2,ftp,7\n",
        b"Flow Rate,service,bytes,note\n0.5,http,1200,caf\xe9\n2,ftp,7,\n",
    ],
)
def test_as_spreadsheets_save_it(tmp_path, content):
    assert read(tmp_path, content) == [[0.5, "http", 1200], [2, "ftp", 7]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("Flow Rate,service\n1,http\n", "missing column 'bytes'"),
        ("Flow Rate,service,bytes,bytes\n1,http,2,3\n", "'bytes' occurs twice"),
        ("Flow Rate,service,bytes\n1,http,2\n1,http,many\n", r"flows\.csv:3: column 'bytes': 'many' is not a plain"),
        ('Flow Rate,service,bytes\n1,http,"1,200"\n', "'1,200' is not a plain number"),
        ("Flow Rate;service;bytes\n0,5;http;1.25\n", "'1.25' is not a plain number such as 1234,5"),
        ("Flow Rate,service,bytes\n1,http,1,200\n", r"flows\.csv:2: more than 3 cells"),
        ("Flow Rate,service,bytes\n1,http,2\n1,ht", r"flows\.csv:3: the record ends before column 3"),
        ("1,2,3,4,5\n", r"3 to 4 columns without one \(found 5\)"),
        ("Flow Rate,service,bytes\n".encode("utf-16"), "save it as CSV UTF-8"),
    ],
)
def test_a_fault_is_named(tmp_path, content, message):
    with pytest.raises(TercetError, match=message):
        read(tmp_path, content)


def test_the_minus_sign_of_nordic_spreadsheets(tmp_path):
    assert read(tmp_path, "Flow Rate;service;bytes\n\u22120,5;http;\u22121\n") == [[-0.5, "http", -1]]


def test_a_truncated_archive_is_named(tmp_path):
    with pytest.raises(TercetError, match=r"flows\.csv\.gz: unreadable"):
        read(tmp_path, gzip.compress(b"1,http,2\n" * 100)[:-12], "flows.csv.gz")
