# Build two versions of a package, then let dpkg install one and upgrade to the other, all under this folder.
set -e
mkdir -p root/admin/updates root/admin/info package/DEBIAN package/opt
touch root/admin/status
cp -r tree package/opt/data
printf '#!/bin/sh\nset -e\nmkdir -p "$DPKG_ROOT/state"\ndate >"$DPKG_ROOT/state/$1"\nln -sf opt/data "$DPKG_ROOT/current"\n' >package/DEBIAN/postinst
chmod 755 package/DEBIAN/postinst
cp package/DEBIAN/postinst package/DEBIAN/prerm
for version in 1 2; do
    printf 'Package: lab\nVersion: %s\nArchitecture: all\nMaintainer: lab <lab@example.org>\nDescription: lab\n' "$version" >package/DEBIAN/control
    dpkg-deb -Zgzip --build package lab.deb
    dpkg --instdir="$PWD/root" --admindir="$PWD/root/admin" --log="$PWD/dpkg.log" --force-not-root --force-script-chrootless --install lab.deb
done
