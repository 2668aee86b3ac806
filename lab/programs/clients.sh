# The client's side of several protocols, against servers that this job starts on loopback.
set -e
port=$(/usr/bin/python3 -Sc 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
turns=$((FILES + 20))
await() { until "$@"; do kill -0 $!; sleep 0.05; done; }

busybox httpd -f -p "127.0.0.1:$port" -h tree &
await curl -so /dev/null "http://127.0.0.1:$port/"
curl -s "http://127.0.0.1:$port/unit0/[0-$((turns / 8))].log" >/dev/null
busybox wget -qO /dev/null "http://127.0.0.1:$port/unit0/0.log"
/usr/bin/python3 -c "
import urllib.request
for _ in range($turns // 8): urllib.request.urlopen('http://127.0.0.1:$port/unit0/0.log').read()"
kill $!
wait

redis-server --bind 127.0.0.1 --port "$port" --save '' &
await redis-cli -p "$port" ping
redis-cli -p "$port" -r "$turns" -i 0.001 incr count >/dev/null
redis-benchmark -q -p "$port" -c 3 -n "$turns" -t set,get
/usr/bin/python3 -c "
import socket
database = socket.create_connection(('127.0.0.1', $port), timeout=9)
for turn in range($turns):
    database.sendall(b'GET count\r\n')
    database.recv(99)
    if turn % 7 == 0: open('config', 'a').write('.')"
kill $!
wait

printf 'listener %s 127.0.0.1\nallow_anonymous true\n' "$port" >broker.conf
mosquitto -c broker.conf &
await mosquitto_pub -h 127.0.0.1 -p "$port" -t lab -m up
timeout 1 mosquitto_sub -h 127.0.0.1 -p "$port" -t lab -C "$turns" >/dev/null | {
    sleep 0.1
    seq "$turns" | mosquitto_pub -h 127.0.0.1 -p "$port" -t lab -q 1 -l
}
kill $!
wait
