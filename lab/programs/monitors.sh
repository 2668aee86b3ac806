# Programs that look at something, wait, and look again.
set -e
turns=$((FILES / 10 + 10))
top -b -p $$ -d 0.01 -n "$turns" >/dev/null
free -s 0.001 -c "$((turns * 5))" >/dev/null
ps -o pid,rss,comm -p $$
timeout 0.3 tail -f tree/unit0/0.log >/dev/null &
for turn in $(seq "$turns"); do
    echo "$turn pump $(date +%s)" >>tree/unit0/0.log
    read -r load _ </proc/loadavg
    [ -d tree ] && echo "$load" >load
    sleep 0.002
done
wait
perl -e 'for (1 .. 10 * shift) { open my $f, "<", "/proc/uptime"; print scalar <$f>; stat "load"; select undef, undef, undef, 0.001 }' "$turns" >/dev/null
node -e 'let left = process.argv[1] * 10; const tick = setInterval(() => { process.cpuUsage(); console.log(process.memoryUsage().rss); --left || clearInterval(tick) }, 1)' "$turns" >/dev/null
/usr/bin/python3 -c "
import asyncio, logging, os, time
logging.basicConfig(filename='monitor.log', level='INFO')
async def watch():
    for _ in range($turns * 10):
        logging.info('%s %s', await asyncio.to_thread(os.statvfs, '.'), time.process_time())
        await asyncio.sleep(0.001)
asyncio.run(watch())"
