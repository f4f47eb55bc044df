#!/bin/bash
# guest.sh BINDIR TEST_SCRIPT
#
# Runs TEST_SCRIPT (with bash, as root) in a throwaway QEMU guest in which Linux's own NFS server
# and client talk over loopback. Prints the script's output and exits with its status; 125 means
# that the guest gave none (it failed to start, or ran out of time).
#
# Needs a Debian amd64 host with current apt lists, qemu-system-x86_64 and cpio. It needs no root
# and no KVM, and installs nothing: packages are unpacked into a cache. The guest runs from memory,
# with no network device, no disk and no shared folder, so it cannot touch the host.
#
# In the guest:
#   /opt/bin            BINDIR's programs (static ones); NOT on PATH, so rm and mv are GNU's
#   /opt/test           the files that lie beside TEST_SCRIPT; also the working directory
#   /srv/export         the server's own view: ext4, exported with root_squash
#   /mnt/v3a, /mnt/v3b  that export over NFSv3, twice, each with caches of its own
#   /mnt/v4a, /mnt/v4b  the same over NFSv4.2
#   /srv/home           a second export, not mounted: mount 127.0.0.1:/srv/home /home
#   filer, filer.lan    two more names of the server
#   nfs-server stop|start
#   accounts            ann (1001), bob (1002) and farm (1003) in artists (2000); eve (1004) not
#   tools               coreutils, findutils, util-linux, script, acl, busybox for the rest
#
# The mounts share one host name, one lock manager and one NFSv4 client id, so they are two clients
# for caching only.
#
# NFS_GUEST_TIMEOUT (seconds, default 900) and NFS_GUEST_CPUS (default 1) tune the run.
set -euo pipefail

die() { echo "nfs-guest: $*" >&2; exit 125; }
[[ $# == 2 && -d $1 && -f $2 ]] || die "usage: guest.sh BINDIR TEST_SCRIPT"
for tool in qemu-system-x86_64 cpio apt-get dpkg-deb flock timeout; do
	command -v $tool >/dev/null || die "$tool is missing"
done
bindir=$1 script=$2

packages=(bash coreutils findutils util-linux bsdutils mount libc-bin netbase e2fsprogs acl
	busybox-static rpcbind nfs-common nfs-kernel-server)
modules=(crc32c_generic ext4 loop nfsd nfsv3 nfsv4)

cache=${TMPDIR:-/tmp}/nfs-guest-$(id -u)
[[ -e $cache ]] || mkdir -m 700 "$cache"
[[ -O $cache && ! -L $cache ]] || die "$cache is not yours"
base=$cache/$(echo "${packages[*]} ${modules[*]}" | cksum | cut -d' ' -f1)
work=$(mktemp -d "$cache/run.XXXXXX")
trap 'command -p rm -rf "$work"' EXIT

pack() { (cd "$1" && find . | cpio --quiet -o -H newc -R 0:0); }
depends() { apt-cache depends --important "$@" | awk '$1 ~ /Depends:/ && $2 !~ /^</ {print $2}'; }

# Makes $base.kernel and $base.cpio, once.
build_base() {
	local root=$work/base kernel all=() more deb version dir module
	kernel=$(depends linux-image-cloud-amd64 | grep '^linux-image') || die "run apt-get update"

	# Follow library dependencies only: the others would bring Python and an init system.
	more=("${packages[@]}")
	while ((${#more[@]} != ${#all[@]})); do
		all=("${more[@]}")
		mapfile -t more < <({ printf '%s\n' "${all[@]}"; depends "${all[@]}" | grep -E '^z?lib'; } | sort -u)
	done
	mkdir -p "$work/debs" "$work/kernel" "$root"/usr/{bin,sbin,lib,lib64}
	(cd "$work/debs" && apt-get -qq download "$kernel" "${all[@]}" 2>"$work/apt.log") ||
		die "download failed: $(cat "$work/apt.log")"

	for dir in bin sbin lib lib64; do ln -s usr/$dir "$root/$dir"; done
	for deb in "$work"/debs/*.deb; do
		case ${deb##*/} in
		linux-image-*) dpkg-deb -x "$deb" "$work/kernel" ;;
		*) dpkg-deb --fsys-tarfile "$deb" | tar -x -C "$root" --keep-directory-symlink \
			--exclude=./usr/share --exclude='*/gconv' ;;
		esac
	done

	# Keep only the modules that are needed, with those that they depend on.
	[[ -e $work/kernel/lib ]] || ln -s usr/lib "$work/kernel/lib"
	version=$(ls "$work/kernel/lib/modules")
	dir=lib/modules/$version
	"$root/bin/busybox" depmod -b "$work/kernel" "$version"
	mkdir -p "$root/$dir"
	for module in "${modules[@]}"; do
		grep -E "^[^:]*/$module\.ko[^:]*:" "$work/kernel/$dir/modules.dep" || true
	done | tr -s ': ' '\n' | sort -u | (cd "$work/kernel/$dir" && cpio --quiet -pd "$root/$dir")
	"$root/bin/busybox" depmod -b "$root" "$version"

	cp "$work/kernel/boot/vmlinuz-$version" "$base.kernel"
	pack "$root" >"$work/base.cpio"
	command -p mv "$work/base.cpio" "$base.cpio"
}
{ flock 9; [[ -f $base.cpio ]] || build_base; } 9>"$cache/lock"

# What changes from run to run goes in a second archive, which the kernel unpacks over the first.
top=$work/top
mkdir -p "$top"/{etc,opt/bin,opt/test,usr/sbin}
cp -a "$bindir/." "$top/opt/bin"
find "$(dirname "$script")" -maxdepth 1 -type f -size -4096k -exec cp -t "$top/opt/test" {} +
cp "$script" "$top/opt/test-script"

cat >"$top/etc/passwd" <<'END'
root:x:0:0::/root:/bin/bash
_rpc:x:100:65534::/run/rpcbind:/bin/false
statd:x:101:65534::/var/lib/nfs:/bin/false
ann:x:1001:1001::/home/ann:/bin/bash
bob:x:1002:1002::/home/bob:/bin/bash
farm:x:1003:1003::/home/farm:/bin/bash
eve:x:1004:1004::/home/eve:/bin/bash
nobody:x:65534:65534::/nonexistent:/bin/false
END
printf '%s\n' root:x:0: ann:x:1001: bob:x:1002: farm:x:1003: eve:x:1004: \
	artists:x:2000:ann,bob,farm nogroup:x:65534: >"$top/etc/group"
echo '127.0.0.1 localhost guest filer filer.lan' >"$top/etc/hosts"
# The root of an initramfs cannot be exported, so /srv is a tmpfs and NFSv4's root is made of it.
cat >"$top/etc/exports" <<'END'
/srv/export 127.0.0.1(rw,async,root_squash,no_subtree_check,fsid=1)
/srv/home   127.0.0.1(rw,async,root_squash,no_subtree_check,fsid=2)
END

cat >"$top/usr/sbin/nfs-server" <<'END'
#!/bin/bash
# While the server is stopped, calls on its hard mounts block. The shortest grace period is 10 s.
case $1 in
start) exportfs -r && rpc.nfsd --grace-time 10 --lease-time 10 4 ;;
stop) rpc.nfsd 0 ;;
*) echo "usage: nfs-server start|stop" >&2; exit 2 ;;
esac
END

# Stage one leaves the initramfs for a tmpfs, since NFSv4 has to export / to reach what is below.
cat >"$top/init" <<'END'
#!/bin/busybox sh
busybox mkdir /new && busybox mount -t tmpfs -o mode=755 root /new
busybox cp -a /bin /sbin /lib /lib64 /usr /etc /opt /var /stage2 /new
exec busybox switch_root /new /stage2
END

# The console (ttyS0) takes boot messages, ttyS1 the test's output and ttyS2 its status.
cat >"$top/stage2" <<END
#!/bin/bash
modules="${modules[*]}"
END
cat >>"$top/stage2" <<'END'
export PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8
trap 'busybox poweroff -f' EXIT
set -ex
mkdir -p /proc /sys /dev /root /run/rpcbind /run/rpc_pipefs /var/lib/nfs/{sm,sm.bak,v4recovery}
mkdir -m 1777 -p /tmp /var/tmp
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mkdir /dev/pts && mount -t devpts pts /dev/pts
ln -sfT /run /var/run
ln -s /proc/self/fd /dev/fd
ln -s /proc/self/mounts /etc/mtab
ln -sf bash /usr/bin/sh # busybox's would run its own rm and mv
busybox --install -s /usr/bin 2>/dev/null || true # only the names that are still free
hostname guest
ip link set lo up
for module in $modules; do modprobe $module || true; done # some may be built in

for name in export home; do
	mkdir -p /srv/$name
	truncate -s 256M /var/$name.img
	mke2fs -q -t ext4 -b 4096 -N 65536 -O ^has_journal /var/$name.img
	mount -o loop /var/$name.img /srv/$name
done
for name in ann bob farm eve; do install -d -m 700 -o $name -g $name /home/$name /srv/home/$name; done

mount -t nfsd nfsd /proc/fs/nfsd
touch /var/lib/nfs/{etab,rmtab}
rpcbind
rpc.statd --no-notify
exportfs -r
rpc.mountd
nfs-server start
echo Y >/proc/fs/nfsd/v4_end_grace || true
for side in a b; do
	mkdir -p /mnt/v3$side /mnt/v4$side
	mount -t nfs -o vers=3,nosharecache 127.0.0.1:/srv/export /mnt/v3$side
	mount -t nfs -o vers=4.2,nosharecache 127.0.0.1:/srv/export /mnt/v4$side
done

set +ex
stty -F /dev/ttyS1 raw
cd /opt/test
setsid -w bash /opt/test-script </dev/null >/dev/ttyS1 2>&1
echo $? >/dev/ttyS2
stty -F /dev/ttyS1 raw # waits until the output has drained
END
chmod -R a+rX "$top"
chmod +x "$top/init" "$top/stage2" "$top/usr/sbin/nfs-server"
{ cat "$base.cpio"; pack "$top"; } >"$work/initrd"

# norandmaps lets QEMU reuse translated code from one process to the next.
timeout "${NFS_GUEST_TIMEOUT:-900}" qemu-system-x86_64 -accel tcg -smp "${NFS_GUEST_CPUS:-1}" -m 2G \
	-nodefaults -nic none -display none -no-reboot -kernel "$base.kernel" -initrd "$work/initrd" \
	-append 'console=ttyS0 quiet panic=-1 mitigations=off norandmaps' \
	-serial "file:$work/console" -serial stdio -serial "file:$work/status" </dev/null || true

status=$(tr -dc 0-9 <"$work/status")
if [[ -z $status ]]; then
	tail -n 40 "$work/console" >&2
	die "the guest gave no status; its console ended as above"
fi
exit "$status"
