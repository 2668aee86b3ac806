# Keep the tree under version control.
set -e
export GIT_AUTHOR_NAME=lab GIT_AUTHOR_EMAIL=lab@example.org GIT_COMMITTER_NAME=lab GIT_COMMITTER_EMAIL=lab@example.org
rm -rf tree/.git clone
echo "$SEED" >>tree/unit0/0.log
git -C tree init -q -b main
git -C tree add .
git -C tree commit -qm readings
git -C tree gc -q
git clone -q "file://$PWD/tree" clone
git -C clone status --short
git -C clone log --stat >/dev/null
