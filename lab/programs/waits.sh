# Programs that do nothing but wait, each in its own way.
set -e
turns=$((300 + FILES))
for way in sleep poll select epoll lock child signal timer pipe socket yield; do
    /usr/bin/python3 -S bin/waits.py "$way" "$turns"
done
for _ in $(seq 40); do sleep 0.001; done
bash -c 'for _ in {1..40}; do sleep 0.001 & wait; done'
timeout 0.3 tail -f -s 0.001 ---disable-inotify tree/unit0/0.log >/dev/null || true
