# Rotate every log of the tree; compress those of one unit.
set -e
cat >rotate.conf <<END
rotate 3
missingok
$PWD/tree/unit0/0.log {
    copy
    compress
}
$PWD/tree/unit[1-3]/*.log {
    copy
}
$PWD/tree/unit[4-6]/*.log {
    create
}
END
logrotate --force --state rotate.state rotate.conf
