# Archive the tree, verify the archive, and restore it.
set -e
rm -rf restored
mkdir restored
tar -cf backup.tar tree
tar -df backup.tar
for packer in gzip zstd "xz -0"; do
    tar -I "$packer" -cf backup.packed tree/unit0
    tar -I "$packer" -tf backup.packed >/dev/null
done
tar -xf backup.tar -C restored
sha256sum backup.tar
