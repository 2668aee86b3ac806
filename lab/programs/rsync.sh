# Mirror the tree, change a little, and mirror it again.
set -e
rm -rf mirror
rsync -a tree/ mirror/
echo "$SEED" >>tree/unit0/0.log
rsync -a --checksum --no-whole-file --delete tree/ mirror/
rsync -az --ignore-times tree/ mirror/
