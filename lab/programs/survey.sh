# What the scripts of survey.yaml share. $PORT is free on loopback.
export TERM=xterm SHELL=/bin/sh

await() { for _ in $(seq 600); do "$@" && return; sleep 0.05; done; exit 1; }
serve() { "$@" & server=$!; await busybox nc 127.0.0.1 "$PORT" -e true; }
stop() { kill "$server"; wait "$server"; }
fetch() { curl -s "http://127.0.0.1:$PORT$1?[1-$2]"; }
unroot() { if [ "$(id -u)" = 0 ]; then setpriv --reuid nobody --regid nogroup --clear-groups "$@"; else "$@"; fi; }

# Type the keys $1, one by one, at the command $2 on a terminal.
typed() {
    printf "$1" | perl -e '$| = 1; sleep 1; while (read STDIN, $_, 1) { print; select undef, undef, undef, 0.02 } sleep 1' |
        timeout 20 script -qc "$2" /dev/null
}

sources() {
    for n in 1 2 3 4; do printf '#include <math.h>\n#include <stdlib.h>\nint f%s(void) { return rand(); }\n' $n >$n.c; done
    printf '#include <stdio.h>\nint main(void) { return puts("lab") < 0; }\n' >main.c
}
