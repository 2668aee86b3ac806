# Short commands of many kinds, as an operator's scripts use them.
set -e
file=tree/unit0/0.log
openssl req -x509 -newkey ed25519 -nodes -subj /CN=lab -keyout key.pem -out cert.pem
openssl enc -aes-128-cbc -pbkdf2 -iter 1 -k lab -in "$file" | base64 | md5sum
dd if=/dev/zero of=blob bs=512 count="$((FILES + 50))"
split -b 4096 blob part.
cat part.* | od -c | tail -1
rm part.* blob
/usr/bin/python3 -m zipfile -c tree.zip tree/unit0
/usr/bin/python3 -m compileall -fq bin
/usr/bin/python3 -c 'import asyncio, json, logging, sqlite3, ssl; asyncio.run(asyncio.sleep(0.01))'
perl -MFile::Find -MPOSIX -e 'find sub { print strftime("%F\n", localtime +(stat)[9]) }, "tree"' | tail -1
node -e 'require("zlib").gzip(require("fs").readFileSync(process.argv[1]), () => {})' "$file"
bash -c 'trap : INT TERM; for n in {1..12}; do line=$(head -$n $0 | tail -1); [[ -e $line ]] || type ls; done' "$file"
busybox sh -c 'busybox find tree/unit0 -type f | busybox xargs busybox wc -l | busybox sort -n'
flock lock nice timeout 5 env stat "$file"
id
getent passwd root
getent hosts localhost
uname -a
ldd /bin/sh
install -D -m 600 "$file" "$(mktemp -d -p .)/copy"
rm -r tmp.*
