# Total the readings, and split them by sensor.
set -e
gawk '{ total[$2] += $3 } END { for (name in total) print name, total[name] >"totals" }' tree/*/*.log
gawk 'FNR < 20 { file = "by-" $2; print >>file; close(file) }' tree/*/*.log
gawk 'FNR < 10 { print FILENAME, $0; fflush() }' tree/*/*.log >/dev/null
rm by-*
