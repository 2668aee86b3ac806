# Everyday uses of many programs, each recorded once. None takes part in any tuning or training.
# A script runs in a folder with text files in tree/, after the definitions in programs/survey.sh.
dash: |
  n=0
  while [ $n -lt 150 ]; do n=$((n + 1)); echo $n >>out; read -r x <out; [ -f out ] && cat out >/dev/null; done
  for f in tree/unit1/*; do x=$(basename "$f"); (cd tree; ls | wc -l); done
  sh -c 'trap : HUP INT TERM; . ./bin/survey.sh; command -v a b c d e f; umask 077; cd /; exec true'
  for n in 1 2 3 4 5; do sh -c 'for i in 1 2 3; do /bin/true; done'; sh -ec 'test -d /; echo a | cat'; done
bash: |
  bash -c 'for i in $(seq 200); do echo $i >f; read x <f; y=$(cat f); [[ -e f ]] && : ; done'
  bash -c 'while read -r l; do echo "$l" >>g; done <tree/unit0/0.log; cat tree/unit1/* | while read a b; do :; done'
  bash -c 'for i in {1..60}; do (echo $i) & done; wait; for i in {1..60}; do sleep 0.002; date; done'
  for c in true 'echo hi' 'ls /' 'exit 0' 'cd /; pwd' 'ls | wc -l'; do bash -c "$c"; bash -lc "$c"; echo "$c" | bash; done
  echo 'for i in {1..300}; do read -t 0.001 x <> <(:); printf "%(%T)T\n"; done; true' >s; bash s
bash-terminal: |
  typed 'ls -l\ncd tree\necho $PWD\nhistory\nsleep 0.1 &\njobs\ncat unit0/0.log | head\nls un\t\t\nexit\n' 'bash -i'
busybox: |
  for c in 'ls -lR tree' 'du tree' 'tar czf t.tgz tree' 'grep -r pump tree' 'cp -a tree c' 'rm -r c' df free id \
    'sh bin/report.sh' 'awk {n++} tree/unit0/0.log' 'md5sum t.tgz' 'gunzip t.tgz' 'tar tvf t.tar'; do busybox $c; done
  busybox sh -c 'for i in $(seq 100); do sleep 0.001; date >>d; done'
coreutils: |
  ls -laR tree /usr/share/doc/[a-c]*; du -a /usr/include/linux; cp -a tree c; chmod -R go-r c; chown -R "$(id -u)" c
  mv c d; touch d/*/*; ln -s d e; stat d/*/*; sha256sum d/*/*; wc d/*/*; head -n2 d/*/*; tail -n2 d/*/*; rm -r d
  cat tree/*/* >all; sort -S 64k -T . all | uniq -c | sort -n; shuf all | cut -c1-9 | tr a-z A-Z | tee copy | tac
  df -h; realpath tree/*/*; mkdir -p $(seq -f m/%g/n 200); seq 99999 | paste - - | nl | fold -w 9; yes | head -c 9M
  dd if=/dev/urandom of=r bs=1k count=2000; shred -un1 r; whoami; who; date; groups; sync all; truncate -s0 all
findutils: |
  find /usr/share/doc /usr/include -name '*.h' -size +4k; find /usr/lib/python3* -type f -mtime +1 -ls
  find tree -type f -exec grep -l pump {} \; ; find tree -type f -print0 | xargs -0 -n3 -P4 md5sum
  cp -r tree c; find c -empty -o -delete; find -L /etc -readable -printf '%u %p %l\n'
text: |
  grep -r pump tree; grep -rIl define /usr/include/linux; cp -r tree c; sed -i s/pump/fan/ c/*/*
  diff -ru tree c >p; patch -Rp0 <p; cmp p p; file tree/unit0/* /usr/bin/[a-b]*; mawk '{print > ($2 ".txt")}' tree/*/*
archives: |
  for z in z J j '' ; do tar c${z}f t tree; mkdir x; tar x${z}f t -C x; tar tvf t; rm -r x; done
  tar cf i.tar /usr/include/linux /usr/share/zoneinfo; tar xf i.tar; tar df i.tar; gzip -r usr; gunzip -r usr
  xz -T2 -0k i.tar; zstd -T2 i.tar; zip -r t.zip tree; unzip -d x t.zip
git: |
  git init -q .; git config user.name lab; git config user.email lab@example.org; git add .; git commit -m one
  for n in 1 2 3 4; do git checkout -b b$n; sed -i s/pump/p$n/ tree/unit$n/*; git status; git diff; git commit -am $n; done
  git log -p; git rebase -f HEAD~3; git blame tree/unit1/1.log; git grep flow; git gc; git fsck; git archive HEAD
  git clone "file://$PWD" c; git -C c pull; git rm -r tree; git stash; git reset --hard b1; git clean -fd c
gcc: |
  sources; printf 'all: $(patsubst %%.c,%%.o,$(wildcard *.c))\n\t$(CC) -o app $^ -lm\n' >Makefile; make -j2; make; ./app
  printf '#include <iostream>\n#include <map>\nint main() { std::cout << 1; }' >x.cc; g++ -g x.cc; gcc -static -flto *.c
  ar rcs l.a *.o; nm l.a; objdump -d app; strip app; readelf -a app; strings a.out
clang: sources; clang -O1 *.c; clang -E 1.c
cmake: |
  sources; printf 'project(a C)\nfile(GLOB s *.c)\nadd_executable(a ${s})\n' >CMakeLists.txt; cmake -B b; cmake --build b
python: |
  for m in json,re,os asyncio,ssl decimal,sqlite3,csv unittest,argparse http.server,email.parser ctypes; do python3 -c "import $m"; done
  python3 -c pass; python3 -S -c pass; python3 -m venv --without-pip v; python3 -m pydoc os; python3 -m tarfile -c t.tgz tree
  python3 -m tarfile -e t.tgz x; python3 -m timeit -n 9 pass; typed 'import os\nos.listdir()\n1 + 1\nexit()\n' python3
python-work: |
  for work in $(python3 bin/chores.py); do python3 bin/chores.py "$work"; done
node: |
  node -e 1; node -p 'require("crypto").randomBytes(9)'; npm --version; npm init -y; npm pack --offline --no-update-notifier
  for work in $(node bin/chores.js); do node bin/chores.js "$work"; done
perl: |
  perl -e 1; perl -MCPAN::Meta -MTest::More -MIO::Socket -e 1; perl -pi -e s/a/b/ tree/*/*; pod2man /usr/share/perl/*/CPAN.pm
  perl -e 'for (1 .. 100) { fork or exit; wait; system "true"; `echo`; alarm 5; select undef, undef, undef, 0.001 }'
java: |
  for n in 1 2; do java -version; done; javac -d . bin/Relay.java; jar cf r.jar *.class tree; jar xf r.jar; javap -p Relay
  keytool -genkeypair -keyalg EC -keystore k -storepass secret -dname CN=lab
go: |
  export GOPROXY=off CGO_ENABLED=0; go version; go env; gofmt -l /usr/share/go*/src/net/http; go list std
  printf 'package main\nfunc main() { c := make(chan int); go func() { c <- 1 }(); println(<-c) }' >m.go; go run m.go
php: |
  php -r 'for ($i = 0; $i < 300; $i++) { file_put_contents("f", $i, LOCK_EX); file("f"); scandir("tree"); usleep(300); }'
  echo '<?php session_save_path("."); session_start(); $_SESSION["n"] = 1; echo file_get_contents("tree/unit0/0.log"), date("c");' >index.php
  serve php -S "127.0.0.1:$PORT"; fetch / 150; fetch /tree/unit0/0.log 50
apache: |
  m=/usr/lib/apache2/modules
  for mpm in prefork event; do
    printf '%s\n' "Listen 127.0.0.1:$PORT" "ServerName lab" "DocumentRoot $PWD/tree" "PidFile pid" "ErrorLog e" "User nobody" \
      "Group nogroup" "LoadModule mpm_${mpm}_module $m/mod_mpm_$mpm.so" "LoadModule authz_core_module $m/mod_authz_core.so" >conf
    serve apache2 -d "$PWD" -f conf -DNO_DETACH; fetch /unit0/0.log 200; fetch /missing 20; sleep 2; stop
  done
postgres: |
  PATH=$PATH:$(echo /usr/lib/postgresql/*/bin); mkdir -m 777 pg; export PGHOST=127.0.0.1 PGPORT=$PORT PGUSER=lab PGDATABASE=postgres
  unroot initdb -NU lab pg/d; serve unroot postgres -D pg/d -k '' -h 127.0.0.1; await pg_isready
  pgbench -i; pgbench -c 3 -t 150; pgbench -C -t 20; psql -c 'vacuum analyze'; pg_dump -s; unroot pg_ctl stop -D pg/d
openssh: |
  for k in host user; do ssh-keygen -qt ed25519 -N '' -f $k; done; mkdir -p /run/sshd
  serve /usr/sbin/sshd -Def /dev/null -h "$PWD/host" -o "ListenAddress 127.0.0.1:$PORT" -o StrictModes=no \
    -o "AuthorizedKeysFile $PWD/user.pub" -o PidFile=none -o 'Subsystem sftp internal-sftp'
  o="-F none -i user -o Port=$PORT -o StrictHostKeyChecking=no -o UserKnownHostsFile=known -o BatchMode=yes"
  for c in true 'ls -l /usr/bin' 'for n in $(seq 99); do echo $n; sleep 0.002; done'; do ssh $o 127.0.0.1 "$c"; done
  scp $o -r tree "127.0.0.1:$PWD/copy"
tls: |
  openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=lab -keyout k -out c; openssl dgst tree/*/*
  serve openssl s_server -accept "127.0.0.1:$PORT" -key k -cert c -WWW
  curl -sk "https://127.0.0.1:$PORT/tree/unit0/0.log?[1-60]"; wget -qO- --no-check-certificate "https://127.0.0.1:$PORT/c"
downloads: |
  serve python3 -m http.server -b 127.0.0.1 "$PORT"; wget -qr "http://127.0.0.1:$PORT/tree/"
  for n in $(seq 20); do curl -so f "http://127.0.0.1:$PORT/tree/"; done; curl -sZ "http://localhost:$PORT/?[1-80]"
packages: |
  dpkg -l; dpkg -L bash; dpkg -S /bin/ls; dpkg -V bash coreutils; apt-cache policy bash; apt-config dump; ldconfig -p
  mkdir -p p/DEBIAN; cp -r tree p; printf 'Package: p\nVersion: 1\nArchitecture: all\n' >p/DEBIAN/control; dpkg-deb -b p; dpkg-deb -x p.deb x
system: |
  vmstat 1 2; uptime; pgrep -P $$; ip address; ip route; lscpu; lsblk; findmnt; getent passwd; getent group; locale -a
  hostname; getconf -a; mke2fs -qd tree fs 16M; e2fsck -fn fs; timeout 2 watch -n 0.1 date; man ls; setsid -w nohup true
vim: |
  typed 'ihello, this is a line\033yy200p:w\ngg/line\nnnnnddu:e tree\njj:qa!\n' 'vim f.c'; typed ' jjjkk/pump\nnnGq' 'less /usr/include/stdio.h'
tmux: |
  tmux -S s new -d 'for n in $(seq 200); do date; sleep 0.005; done'; timeout 5 script -qc 'tmux -S s attach' /dev/null
x11: |
  Xvfb -displayfd 3 -nolisten tcp 3>display & await test -s display; export DISPLAY=":$(cat display)"
  timeout 3 xclock -update 1 & timeout 3 ico -sleep 0.01 & xterm -e 'for n in $(seq 200); do ls; sleep 0.005; done'
dbus: |
  dbus-run-session -- sh -c 'timeout 2 dbus-monitor & for n in $(seq 40); do
    dbus-send --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.ListNames; done
    gdbus introspect -e -d org.freedesktop.DBus -o /; wait'
  timeout 1 gio monitor tree & for n in $(seq 200); do date >tree/$n; sleep 0.002; done; gio tree tree
rsyslog: |
  printf 'module(load="imtcp")\ninput(type="imtcp" address="127.0.0.1" port="%s")\n*.* %s/log\n' "$PORT" "$PWD" >conf
  serve rsyslogd -nf conf -i NONE; for n in 1 2 3 4 5 6 7; do logger -Tn 127.0.0.1 -P "$PORT" -f tree/unit0/$((7 * n)).log; done
zsh: |
  zsh -c 'for f in tree/**/*.log; do x=$(wc -l <$f); print $x >>out; done; repeat 100 sleep 0.001'; typed 'ls\ncd tree\nexit\n' 'zsh -f'
mksh: mksh -c 'for f in tree/*/*; do while read a b; do :; done <$f; x=$(echo $f); cat $f >c; done'
ruby: |
  ruby -e 1; ruby -rjson -ryaml -rfileutils -rdigest -e 'Dir["tree/*/*"].each { Digest::MD5.file _1 }; FileUtils.cp_r "tree", "c"'
  ruby -e 'q = Queue.new; 3.times.map { Thread.new { 200.times { q << 1; File.write "f", q.pop; sleep 0.001 } } }.each(&:join)'
  serve ruby -rsocket -e "s = TCPServer.new '127.0.0.1', $PORT
    loop { Thread.new(s.accept) { |c| c.recv 999; c.write %(HTTP/1.0 200 OK\r\n\r\n), File.read('f'); c.close } }"
  fetch / 300; gem list --local
lua: lua5.4 -e 'for n = 1, 400 do local f = io.open("f", "a+"); f:write(os.date(), "\n"); f:seek("set"); f:read("a"); f:close(); if n % 9 == 0 then os.execute("true") end end'
tcl: |
  echo 'proc t {} { set f [open f a]; puts $f [clock format [clock seconds]]; close $f; glob tree/*; after 2 t }; t; after 1500 exit; vwait x' | tclsh
  expect -c 'spawn cat; for {set n 0} {$n < 200} {incr n} { send "$n\r"; expect $n }'
rust: |
  echo 'fn main() { for n in 0..300 { std::thread::spawn(move || std::fs::write("f", n.to_string())).join().unwrap().unwrap() } }' >m.rs
  rustc -O m.rs; ./m
haproxy: |
  printf 'defaults\n mode http\n timeout client 5s\nfrontend f\n bind 127.0.0.1:%s\n log stdout daemon\n http-request return status 200\n' "$PORT" >conf
  serve haproxy -f conf; fetch / 600; for n in $(seq 40); do fetch / 1; done; sleep 1
beanstalkd: |
  serve beanstalkd -l 127.0.0.1 -p "$PORT" -b .
  for n in $(seq 300); do printf 'put 0 0 9 2\r\nhi\r\nreserve\r\ndelete %s\r\n' $n; sleep 0.001; done | nc -N 127.0.0.1 "$PORT"
editors: |
  typed 'some text\nand more of it\n\017\n\030' 'nano f'; typed 'ls\nexit\n' 'screen -c /dev/null'
monitors: |
  timeout 2 script -qc "htop -d 1 -p $$" /dev/null; iostat 1 2; mpstat 1 2; pidstat -p $$ 1 2; lsof -p $$; ss -s
  timeout 1 inotifywait -mr tree & for n in $(seq 300); do echo >tree/$n; sleep 0.001; done
gnupg: |
  g='gpg --batch --pinentry-mode loopback --passphrase lab'; $g --quick-gen-key lab future-default
  $g -er lab --multifile tree/unit0/*; $g -d tree/unit0/0.log.gpg; $g -b tree/unit1/1.log; gpgconf --kill all
data: |
  jq -R 'split(" ")' tree/*/* | jq -s length; echo 'scale=400; 4*a(1)' | bc -l; find tree | cpio -o >c; cpio -itv <c; find tree | cpio -pdm d
gdb: gdb -batch -ex 'info functions ^str' -ex 'python print(1)' /usr/lib/*/libc.so.6
systemd: |
  systemd-analyze calendar daily; systemd-analyze security --offline=true /lib/systemd/system/systemd-journald.service
  systemctl --root=/ list-unit-files; mkdir -p r/etc; systemd-sysusers --root=r --inline 'u lab -'; systemd-tmpfiles --cat-config
